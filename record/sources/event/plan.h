/* Events as they will be opened, whether to sample or to count. */
#pragma once

#include <linux/perf_event.h>

#include "base/arena.h"
#include "base/error.h"
#include "base/notes.h"
#include "fmt/perf_abi/abi.h"
#include "fmt/perf_abi/record.h"

#define NO_LEADER SIZE_MAX

/* Initializes the attributes of an event that counts nothing, and that any user may open. */
#define DUMMY_ATTR                                                          \
	.type = PERF_TYPE_SOFTWARE, .size = sizeof(struct perf_event_attr), \
	.config = PERF_COUNT_SW_DUMMY, .exclude_kernel = 1, .exclude_hv = 1

/* What the records of every event have, so that events can share a ring. */
#define COMMON_SAMPLE_FIELDS                                                            \
	(PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | \
	 PERF_SAMPLE_CPU)

struct planned_event {
	const char *name, *pmu; /* static, or in the plan's arena */
	enum provenance provenance;
	struct perf_event_attr attr;
	u64_vec cpus;
	size_t leader; /* an earlier event on the same CPUs, or NO_LEADER */
	/* The user chose between user and kernel mode, so a refusal must not change that. */
	bool modes_chosen;
	bool precise_ladder; /* a refusal may lower precise_ip, down to least_precise */
	unsigned least_precise;
	/* Sample fields that the event is still of use without: a refusal may drop them, with a
	 * note. WEIGHT_STRUCT gives way to WEIGHT instead. */
	uint64_t optional_fields;
	bool aux; /* Arm SPE: it writes packets to an AUX area, and no samples to its ring */
	/* It takes no samples: it leads a group, or reports what processes do. */
	bool silent;
	bool undelayed;	 /* enabled from the start in spite of -D, so that no mapping is missed */
	bool power;	 /* perf_layout.power */
	bool counted;	 /* it is read rather than sampled */
	bool whole_core; /* Intel's any=1: it counts the other thread too, whoever runs there */
	uint64_t min_latency;
	uint64_t known_events; /* those that SPE's packets can tell of; 0 if not known */
};

/* The zero value is an empty plan. */
struct plan {
	VEC(struct planned_event) events;
	u64_vec cpus;	    /* those online */
	struct notes notes; /* where the plan gives less than the user would expect */
	struct arena arena;
};

void plan_deinit(struct plan *plan);
/* Fails if -C names a CPU that is not online. */
struct error *plan_check_cpus(const u64_vec *asked, const u64_vec *online);

/* Makes it an event that only runs, so that others can be in its group: it takes no samples. */
void planned_silence(struct planned_event *event);

/* Call it whenever exclude_kernel changes. Recent kernels ask for the right to sample the kernel
 * unless the call chain leaves it out too. */
void plan_limit_call_chain(struct perf_event_attr *attr);

/* How the event's records are laid out. */
struct perf_layout planned_layout(const struct planned_event *event);
/* The event as the trace lists it. Borrows its strings. */
struct event planned_description(const struct planned_event *event);

/* Asks for a record of each new cgroup, or no longer. Built with older headers than Linux 5.13's,
 * memrec has only the cgroup file system for their names. */
static inline void plan_track_cgroups(struct perf_event_attr *attr UNUSED, bool on UNUSED)
{
#ifdef PERF_ATTR_SIZE_VER7
	attr->cgroup = on;
#endif
}
