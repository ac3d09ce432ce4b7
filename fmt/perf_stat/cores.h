/* Undoes perf's scaling of a task's counts on a hybrid CPU, which fmt/perf_abi/hybrid.h explains.
 */
#pragma once

#include "base/notes.h"
#include "fmt/trace/counts.h"

/* What the plain form's header says was counted. */
enum stat_target { STAT_TARGET_UNKNOWN, STAT_TARGET_TASKS, STAT_TARGET_CPUS };

/* Scales the counts of each kind of core to the time that the tasks spent there, before
 * counts_finish(). Counts of whole CPUs stay as they are. `path` is for the note. */
void stat_divide_among_cores(struct counts *counts, enum stat_target target, const char *path,
			     struct notes *notes);
