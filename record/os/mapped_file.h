/* Finding the very file that a process mapped a moment ago.
 *
 * Its path may mean another file to us, or by now. So each way to it is tried, and a file counts
 * only if it has the mapping's device and inode, and has not been written since. */
#pragma once

#include <sys/stat.h>

#include "fmt/trace/sideband.h"
#include "record/os/mount_roots.h"

/* Returns a descriptor for reading, or -1. `since` is when the recording began, on CLOCK_MONOTONIC.
 */
int mapped_file_open(const struct mount_roots *roots, const struct mapping *mapping, uint64_t since,
		     struct stat *status);

static inline int64_t nanoseconds(struct timespec time)
{
	return (int64_t)((uint64_t)time.tv_sec * 1000000000 + time.tv_nsec);
}
/* The file's device, as mappings give it. */
uint64_t mapped_file_device(const struct stat *file);
