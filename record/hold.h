/* Keeps hold of the files that recorded processes run, until their symbols have been saved.
 *
 * Each file is opened when its mapping is first seen, and the mapping gets its build ID. One that
 * cannot be had is marked " (deleted)", as the kernel marks unlinked files, so that no reader takes
 * another file at that path for it. One thread at a time. */
#pragma once

#include "fmt/trace/sideband.h"

struct hold;

struct hold *hold_create(void);
void hold_destroy(struct hold *hold);

/* Deals with the mappings from row `first` on. The sooner, the more files are still there. */
void hold_mappings(struct hold *hold, struct sideband *sideband, size_t first);
/* Takes the JIT maps, and adds a remark if files could not be had. */
void hold_finish(struct hold *hold, struct sideband *sideband);

/* A binary_search.stand_in, whose context is the hold. */
char *hold_stand_in(void *context, const char *path, const char *build_id);
