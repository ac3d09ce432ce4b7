/* Opens a negotiated plan's events: one descriptor for each event, task and CPU, because the kernel
 * gives no ring to an inherited event that follows its task across CPUs. */
#pragma once

#include "record/sources/perf/negotiate.h"

/* In a task's place: whatever runs on the CPU. */
#define ANY_TASK ((pid_t)-1)

struct descriptor {
	int fd;
	size_t event;
	uint64_t cpu;
};

typedef VEC(struct descriptor) descriptor_vec;

struct opener {
	struct plan *plan;
	const struct host *host;
	event_open_fn *open_event;
	descriptor_vec *descriptors; /* appended to, each task's in the order of the plan */
	size_t tasks;		     /* how many there will be, for a message */
	bool late; /* the tasks are so new that they may have inherited the events */
};

/* Opens all events for a task, or only the undelayed, which tell what it maps. A task that has
 * ended gets none, and that is no error. A CPU that has gone is passed over, with a note. */
struct error *opener_add_task(const struct opener *opener, pid_t tid, bool sampled);
void descriptors_close(descriptor_vec *descriptors);

/* How many the plan takes for one task. */
size_t descriptors_needed(const struct plan *plan);
/* The one to map the CPU's ring through: the first AUX event's, or else the first. Unmapping an AUX
 * area, to try a smaller one, cuts any other descriptor off from the ring. */
int descriptors_ring_owner(const descriptor_vec *descriptors, const struct plan *plan,
			   uint64_t cpu);
