/* The file systems as recorded processes see them, where that differs from our own view: in a mount
 * namespace, or after chroot().
 *
 * A short process is gone before its mappings reach us, and a namespace goes with its last process.
 * So the most recently seen roots are kept open. The zero value has none. One thread at a time. */
#pragma once

#include "base/util.h"

enum { MAX_ROOTS = 16 };

struct root {
	uint64_t identity[3]; /* the namespace's inode; the directory's device and inode */
	int directory;
	int mounts; /* the namespace: without it, what is mounted below the directory would go */
};

struct mount_roots {
	struct root at[MAX_ROOTS]; /* the most recently seen first */
	size_t len;
	struct root own; /* only its identity */
};

void mount_roots_deinit(struct mount_roots *roots);
/* Keeps the process's root, if it still runs and has one of its own. */
void mount_roots_visit(struct mount_roots *roots, uint64_t pid);
