/* Keeps hold of the files that recorded processes run, until their symbols have been saved.
 *
 * Each file is opened when its mapping is first seen, and the mapping gets its build ID. One that
 * cannot be had is marked " (deleted)", as the kernel marks unlinked files, so that no reader takes
 * another file at that path for it. One thread at a time. */
#pragma once

#include "decode/binary/binary.h"
#include "fmt/trace/sideband.h"

struct kept_binaries;

struct kept_binaries *kept_binaries_create(bool with_jit_maps);
void kept_binaries_destroy(struct kept_binaries *kept);

/* Deals with the mappings from row `first` on. The sooner, the more files are still there. */
void kept_binaries_add(struct kept_binaries *kept, struct sideband *sideband, size_t first);
/* Takes the JIT maps, and adds a remark if files could not be had. */
void kept_binaries_finish(struct kept_binaries *kept, struct sideband *sideband);

/* One set that reads these files for the whole recording, so that their symbols are read once. */
struct binary_set *kept_binaries_set(const struct kept_binaries *kept);
