/* perf_event_open(2). */
#pragma once

#include <linux/perf_event.h>
#include <sys/types.h>

/* In a task's place: whatever runs on the CPU. */
#define ANY_TASK ((pid_t)-1)
/* Likewise, but only while it is in the cgroup with this open directory, or below that. */
#define ANY_TASK_IN(cgroup_fd) ((pid_t)(ANY_TASK - 1 - (cgroup_fd)))

/* The system call, or a test's stand-in. Returns a descriptor, or -1 with errno set. */
typedef int event_open_fn(struct perf_event_attr *attr, pid_t pid, int cpu, int group);
event_open_fn kernel_event_open;
