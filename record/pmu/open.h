/* Opens a negotiated plan's events: one descriptor for each event, task and CPU, because the kernel
 * gives no ring to an inherited event that follows its task across CPUs. */
#pragma once

#include "record/pmu/negotiate.h"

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

/* Raises this process's limit as far as it goes. A command that is already forked keeps its own. */
void descriptors_raise_limit(void);
/* Whether a new descriptor may stay open, and leave enough for what the recording cannot do
 * without.
 */
bool descriptors_to_spare(int newest);
/* How many the plan takes for one task. */
size_t descriptors_needed(const struct plan *plan);
