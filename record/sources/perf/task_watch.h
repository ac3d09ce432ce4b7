/* Dummy events that only report what tasks do, with a ring for each CPU. The recording can do
 * without them, so they take only descriptors that it can spare. The zero value has none. */
#pragma once

#include "record/os/descriptors.h"
#include "record/sources/perf/event_open.h"
#include "record/sources/perf/ring.h"

struct watched_cpu {
	uint64_t cpu;
	int fd; /* the one that the ring is mapped through */
	struct ring ring;
};

struct task_watch {
	VEC(struct watched_cpu) cpus;
	fd_vec fds;
	bool is_blind; /* an event or a ring was refused, so it may miss some */
};

/* Opens `attr` for the task on each CPU. A `ring_size` of 0 is for rings that are never read, and
 * only make `epoll` ready. */
void task_watch_add(struct task_watch *watch, struct perf_event_attr attr, pid_t task,
		    const u64_vec *cpus, size_t ring_size, int epoll);
void task_watch_deinit(struct task_watch *watch);
