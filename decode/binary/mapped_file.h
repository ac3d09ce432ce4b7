/* Finding the very file that a process mapped a moment ago.
 *
 * Its path may mean another file to us, or by now. So each way to it is tried, and a file counts
 * only if it has the mapping's device and inode, and has not been written since. */
#pragma once

#include <sys/stat.h>

#include "fmt/trace/sideband.h"

enum { MAX_ROOTS = 16 };

struct root {
	uint64_t identity[3]; /* the namespace's inode; the directory's device and inode */
	int directory;
	int mounts; /* the namespace: without it, what is mounted below the directory would go */
};

/* The file systems as recorded processes see them, where that differs from our own view: in a mount
 * namespace, or after chroot().
 *
 * A short process is gone before its mappings reach us, and a namespace goes with its last process.
 * So the most recently seen roots are kept open. The zero value has none. One thread at a time. */
struct mount_roots {
	struct root at[MAX_ROOTS]; /* the most recently seen first */
	size_t len;
	struct root own; /* only its identity */
};

void mount_roots_deinit(struct mount_roots *roots);
/* Keeps the process's root, if it still runs and has one of its own. */
void mount_roots_visit(struct mount_roots *roots, uint64_t pid);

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
