/* Tasks that already run, as /proc shows them. The kernel reports only changes, so what they are
 * called and what they have mapped goes into the trace from here, at time 0. Any task may end
 * while it is being read. */
#pragma once

#include "fmt/trace/sideband.h"

struct proc_task {
	uint64_t pid, tid, parent;
	uint64_t started; /* ticks since boot, which tell it from a later task of its number */
	uint64_t threads; /* in its process; a leader counts until the last has ended */
	bool ended;
};

/* False if there is no such task. */
bool proc_task_read(uint64_t tid, struct proc_task *task);

void proc_list_processes(u64_vec *pids);
void proc_list_threads(uint64_t pid, u64_vec *tids);

/* Adds the process's names and mappings. False if we may not read the mappings. */
bool proc_describe(uint64_t pid, struct sideband *sideband);
/* Adds the mappings in the text of a `maps` file. */
void proc_add_mappings(uint64_t pid, const char *maps, struct sideband *sideband);
