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

/* Fields of /proc/PID/stat, counted from the state, which follows the name. */
enum proc_stat_field {
	STAT_PARENT = 1,
	STAT_MINOR_FAULTS = 7,
	STAT_CHILDREN_MINOR_FAULTS,
	STAT_MAJOR_FAULTS,
	STAT_CHILDREN_MAJOR_FAULTS,
	STAT_UTIME,
	STAT_STIME,
	STAT_CHILDREN_UTIME,
	STAT_CHILDREN_STIME,
	STAT_THREADS = 17,
	STAT_STARTED = 19
};

uint64_t proc_stat_number(const char *stat, enum proc_stat_field field);
/* Where the value of the first "key : value" line starts, or "". `text` may be NULL. */
const char *proc_field(const char *text, const char *key);
/* False if there is no such task. */
bool proc_task_read(uint64_t tid, struct proc_task *task);

void proc_list_processes(u64_vec *pids);
void proc_list_threads(uint64_t pid, u64_vec *tids);

/* Adds the process's names and mappings. False if we may not read the mappings. */
bool proc_describe(uint64_t pid, struct sideband *sideband);
/* Adds the mappings in the text of a `maps` file. */
void proc_add_mappings(uint64_t pid, const char *maps, struct sideband *sideband);

/* Adds the running kernel and its modules as mappings, which no record announces. `sysfs` stands
 * for /sys, and `procfs` for /proc. */
void proc_describe_kernel(const char *sysfs, const char *procfs, struct sideband *sideband);
