/* Undoes perf's scaling of a task's counts on a hybrid CPU, which fmt/perf_abi/hybrid.h explains.
 */
#pragma once

#include "base/notes.h"
#include "fmt/trace/counts.h"

/* Scales the counts of each kind of core to the time that the tasks spent there, before
 * counts_finish(). Counts of whole CPUs stay as they are. `header` is what the plain form says was
 * counted, or NULL. */
void stat_unscale_hybrid(struct counts *counts, const char *header, const char *path,
			 struct notes *notes);
