/* The parts of a perf.data file as bytes, for the writer. All are appended to `out`. */
#pragma once

#include "base/buffer.h"
#include "fmt/trace/sideband.h"

struct perf_encoder {
	const struct sideband *sideband;
	size_t attr_size; /* the smallest that holds every event's fields */
	size_t carrier;	  /* the event that side-band records belong to */
	uint64_t cpu_count;
	/* Build IDs go in the file's table, which leaves mappings room for their inodes. A path
	 * that had several is not listed, and its mappings carry their own. */
	struct strset paths;
	VEC(struct listed_binary {
		const char *build_id; /* "" if not listed */
		bool kernel;
	}) binaries; /* by ID in `paths` */
};

/* Borrows the side-band, which has at least one event. */
void perf_encoder_init(struct perf_encoder *encoder, const struct sideband *sideband);
void perf_encoder_deinit(struct perf_encoder *encoder);

static inline uint64_t perf_event_id(size_t event)
{
	return event + 1;
}

/* Returns where the record starts, which perf_end_record() needs to fill in its size. */
size_t perf_begin_record(struct buffer *out, uint32_t type, uint16_t misc);
/* False, with the record taken back, if it is too long for the format. */
bool perf_end_record(struct buffer *out, size_t start);

void perf_encode_attr(const struct perf_encoder *encoder, size_t index, struct buffer *out);
void perf_encode_build_ids(const struct perf_encoder *encoder, struct buffer *out);
/* Cgroups, tasks, mappings and losses, in the order of time. */
void perf_encode_sideband(const struct perf_encoder *encoder, struct buffer *out);
void perf_encode_samples(const struct perf_encoder *encoder, const struct batch *batch,
			 struct buffer *out);
/* Appends nothing for a feature that we do not write, or know nothing about. */
void perf_encode_feature(const struct perf_encoder *encoder, unsigned feature, struct buffer *out);
