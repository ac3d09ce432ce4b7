/* The binaries that samples needed and that are not to be had, folded into one warning for each
 * kind of absence.
 *
 * Any thread may add. The warnings depend only on what was added, not on the order. */
#pragma once

#include <pthread.h>

#include "base/error.h"
#include "base/rowmap.h"
#include "decode/binary/binary.h"

enum missing_kind { MISSING_FILE, MISSING_BUILD, MISSING_DWARF, MISSING_KIND_COUNT };

struct missing_binaries {
	struct notes *notes;
	pthread_mutex_t lock;
	struct missing_list {
		struct rowmap binaries; /* their IDs; the rows' indices are those of `items` */
		VEC(struct missing_binary) items;
		size_t count;  /* of those that have been added */
		u64_vec named; /* the items that the warning names, in its order */
		char *warning;
	} lists[MISSING_KIND_COUNT];
};

void missing_init(struct missing_binaries *missing, struct notes *notes);
void missing_deinit(struct missing_binaries *missing);
/* A `reason` adds the binary, and is given only once for each kind. `samples` needed what it may
 * lack, and count before or after it is added. The warning names those with the most. */
void missing_update(struct missing_binaries *missing, enum missing_kind kind,
		    const struct binary *binary, const char *reason, uint64_t samples);
