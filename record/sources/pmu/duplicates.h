/* Keeps a thread that has an event twice, inherited and its own, from being counted twice.
 *
 * Each copy samples all that the thread does on its CPU, and signs with the ID of the descriptor
 * that it descends from. So the first ID seen for a thread, event and CPU is kept, and the others
 * are dropped, until the thread ends and its number is free for another. */
#pragma once

#include "base/rowmap.h"

struct duplicate_filter {
	struct rowmap chosen; /* thread, event, CPU -> ID, time */
	struct rowmap exits;  /* thread -> time */
};

struct sample_copy {
	uint64_t tid, event, cpu, id, time;
};

void duplicate_filter_init(struct duplicate_filter *duplicates);
void duplicate_filter_deinit(struct duplicate_filter *duplicates);

bool duplicate_filter_admit(struct duplicate_filter *duplicates, const struct sample_copy *sample);
void duplicate_filter_note_exit(struct duplicate_filter *duplicates, uint64_t tid, uint64_t time);
