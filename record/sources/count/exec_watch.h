/* Tells whether counters that follow tasks have lost one to a privileged program.
 *
 * A counter reports nothing but its number. So each task also gets a dummy event on each CPU, whose
 * records of execs, mappings and exits go to record/sources/perf/privileged_execs.h. */
#pragma once

#include "record/sources/perf/privileged_execs.h"
#include "record/sources/perf/task_watch.h"

struct exec_watch {
	struct task_watch tasks;
	struct perf_decoder decoder;
	struct privileged_execs privileged;
};

void exec_watch_init(struct exec_watch *watch);
void exec_watch_deinit(struct exec_watch *watch);

/* With `inherit`, also watches the task's descendants. Makes `epoll` ready when a ring fills. */
void exec_watch_add(struct exec_watch *watch, pid_t tid, bool inherit, const u64_vec *cpus,
		    int epoll);
/* Reads the rings, after which `privileged` knows all that happened before the call. */
struct error *exec_watch_drain(struct exec_watch *watch);
