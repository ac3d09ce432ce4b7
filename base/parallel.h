/* Spreads numbered items of work over threads. */
#pragma once

#include "base/error.h"

/* The number of CPUs that this process may run on. */
size_t parallel_cpus(void);

/* Calls work() for items 0 to count - 1, in no fixed order, on at most `jobs` threads of which the
 * caller's is one. `worker` is below `jobs`, and no two calls with the same one overlap. The first
 * failure stops the rest, and is returned. */
struct error *parallel_for(size_t jobs, size_t count,
			   struct error *(*work)(void *context, size_t worker, size_t item),
			   void *context);
