/* The binaries that samples needed and that are not to be had, folded into one warning for each
 * kind of absence.
 *
 * Any thread may add. The warnings depend only on what was added, not on the order. */
#pragma once

#include <pthread.h>

#include "base/error.h"
#include "base/rowmap.h"
#include "decode/symbol/binary.h"

enum absence_kind { ABSENT_FILE, ABSENT_BUILD, ABSENT_DWARF, ABSENCE_KIND_COUNT };

struct absences {
	struct notes *notes;
	pthread_mutex_t lock;
	struct absence_list {
		struct rowmap binaries; /* their IDs; the rows' indices are those of `items` */
		VEC(struct absence) items;
		size_t count;  /* of those that have been added */
		u64_vec named; /* the items that the warning names, in its order */
		char *warning;
	} lists[ABSENCE_KIND_COUNT];
};

void absences_init(struct absences *absences, struct notes *notes);
void absences_deinit(struct absences *absences);
/* Add a binary only once for each kind. */
void absences_add(struct absences *absences, enum absence_kind kind, const struct binary *binary,
		  const char *reason);
/* Counts samples that needed what the binary may lack, before or after it is added. The warning
 * names those with the most. */
void absences_count(struct absences *absences, enum absence_kind kind, const struct binary *binary,
		    uint64_t samples);
