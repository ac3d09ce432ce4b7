/* One CPU's AUX area: the second buffer behind a ring, which Arm SPE fills with packets.
 *
 * The packets seldom say which thread ran; the ring's switch records do. So a drain has three
 * steps: aux_mark() fixes how far the packets will be read, the ring is drained through
 * aux_observe(), and aux_drain() decodes up to the mark. Like a ring, an area is just a control
 * page and memory, so a test can play the kernel. */
#pragma once

#include "fmt/spe/sample.h"
#include "record/core/sink.h"
#include "record/sources/perf/ring.h"

enum { AUX_LARGEST_AREA = 4 << 20 };

/* The zero value is no area, for which every call but aux_map() and aux_init() does nothing. */
struct aux {
	struct perf_event_mmap_page *control; /* the ring's */
	const uint8_t *data;
	size_t size; /* a power of two */
	bool mapped;

	size_t event; /* in the sink */
	struct spe_setup spe;
	struct schedule schedule;
	struct spe_stream stream;
	uint64_t mark;
	uint64_t told_cuts; /* cut records that AUX records have counted, and we not yet met */
	bool stopped;	    /* the kernel may have stopped the event */
};

/* Whose packets an area holds. */
struct aux_owner {
	size_t event;
	uint64_t cpu, midr, period;
	uint64_t known_events; /* see struct spe_setup */
};

/* Maps `size` bytes, a power of two of at least two pages, behind the ring that the SPE event `fd`
 * writes to. Returns 0 or an errno. The area may not move afterwards. */
int aux_map(struct aux *aux, const struct ring *ring, int fd, size_t size, struct aux_owner owner);
/* The same over the caller's memory, whose size the control page gives. */
void aux_init(struct aux *aux, struct perf_event_mmap_page *control, const uint8_t *data,
	      struct aux_owner owner);
/* Call it before the ring is unmapped. */
void aux_deinit(struct aux *aux);

/* The time that a sample taken now would have, or VALUE_UNKNOWN. */
uint64_t aux_now(const struct aux *aux);

void aux_mark(struct aux *aux);
/* Takes any record of the ring. */
void aux_observe(struct aux *aux, const struct perf_decoder *decoder,
		 const struct perf_record *record);

/* What the area's events need before they surely write again. */
enum aux_need {
	AUX_NEEDS_NOTHING,
	/* A thread that met a full area is disabled when it next leaves the CPU, with no record. */
	AUX_NEEDS_ENABLE,
	/* The area has filled. Until the running thread leaves the CPU, its event may be stopped
	 * but count as enabled, so it has to be disabled first. */
	AUX_NEEDS_RESTART,
};

/* Frees the room of what it decodes. */
enum aux_need aux_drain(struct aux *aux, struct sink *sink);
/* Call it after the last drain. */
void aux_settle(struct aux *aux, struct sink *sink);
