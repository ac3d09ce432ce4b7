/* The binaries that samples needed and that are not to be had, folded into two warnings: one for
 * those that are missing and one for those that have changed.
 *
 * Any thread may add. The warnings depend only on which binaries were added, not on the order. */
#pragma once

#include <pthread.h>

#include "base/error.h"
#include "decode/symbol/binary.h"

struct absences {
	struct notes *notes;
	pthread_mutex_t lock;
	struct absence_list {
		VEC(struct absence) items;
		char *warning;
	} missing, changed;
};

void absences_init(struct absences *absences, struct notes *notes);
void absences_deinit(struct absences *absences);
/* `why` is what locate_binary() said, and stays the caller's. Add a binary only once. */
void absences_add(struct absences *absences, const struct binary *binary, const struct error *why);
