/* Gives file mappings the build IDs that their source did not know.
 *
 * The file is read a moment after it was mapped. If it has been replaced in between, its ID would
 * vouch for the wrong program, so the mapping is marked " (deleted)" instead, as the kernel marks
 * those of unlinked files. One thread at a time. */
#pragma once

#include "base/rowmap.h"
#include "fmt/sideband.h"

struct build_ids {
	struct rowmap by_file; /* device, inode, time of last change -> 1 + ID in `texts` */
	struct strset texts;
	uint64_t since; /* CLOCK_MONOTONIC */
};

void build_ids_init(struct build_ids *ids);
void build_ids_deinit(struct build_ids *ids);
void build_ids_fill(struct build_ids *ids, struct sideband *sideband);
