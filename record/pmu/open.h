/* Opens a plan's events, one descriptor for each event and CPU: the kernel gives no ring to an
 * inherited event that follows its task across CPUs. Where the kernel refuses an event, a table of
 * concessions is tried, and the plan is changed to what was really opened. */
#pragma once

#include <sys/types.h>

#include "base/notes.h"
#include "record/pmu/plan.h"

/* perf_event_open(2), or a test's stand-in. Returns a descriptor, or -1 with errno set. */
typedef int event_open_fn(struct perf_event_attr *attr, pid_t pid, int cpu, int group);
event_open_fn kernel_event_open;

struct descriptor {
	int fd;
	size_t event;
	uint64_t cpu;
};

typedef VEC(struct descriptor) descriptor_vec;

/* Appends descriptors in the order of the plan, also when it fails later. Concessions that change
 * what is measured are told to `notes`. */
struct error *plan_open(struct plan *plan, pid_t pid, event_open_fn *open_event,
			struct notes *notes, descriptor_vec *descriptors);
void descriptors_close(descriptor_vec *descriptors);
