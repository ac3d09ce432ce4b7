/* The binaries that a running trace has mapped, held open.
 *
 * memrec saves names only at the end. Until then they must come from the files, which may be in
 * another mount namespace, or be deleted or replaced meanwhile. */
#pragma once

#include "decode/binary/mapped_file.h"

struct held_file {
	int fd;		   /* -1 if it was not to be had */
	uint64_t tried_at; /* then, the time of the latest mapping by which it was sought */
};

/* Starts as zeros. */
struct held_files {
	struct strset names;	     /* "BUILD-ID PATH" */
	VEC(struct held_file) files; /* by ID in `names` */
	struct mount_roots roots;
};

void held_files_deinit(struct held_files *held);
/* Makes them those of this side-band. Returns whether it has found one that it missed before. */
bool held_files_update(struct held_files *held, const struct sideband *sideband);
/* A binary_search's `stand_in`. It may be called while they are updated. */
char *held_files_stand_in(void *context, const char *path, const char *build_id);
