/* Keeps two recorders on one machine from writing the same name at once.
 *
 * The file may not exist yet, and is replaced rather than opened, so the lock is on its folder, at
 * an offset that the name gives. It goes with the descriptor, so nothing is left to clean up. */
#pragma once

#include "base/destination.h"

#define NAME_LOCK_REMEDY \
	"give each its own name with -o, where %r is the MPI rank and %p the process ID"

/* Fails if another process holds the name. Closing `*fd` gives it up. That is -1, with nothing
 * claimed, where the folder may not be read or has no locks. */
struct error *name_lock_take(const struct destination *to, int *fd);
