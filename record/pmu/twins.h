/* Keeps a thread that has an event twice, inherited and its own, from being counted twice.
 *
 * Each copy samples all that the thread does on its CPU, and signs with the ID of the descriptor
 * that it descends from. So the first ID seen for a thread, event and CPU is kept, and the others
 * are dropped, until the thread ends and its number is free for another. */
#pragma once

#include "base/rowmap.h"

struct twins {
	struct rowmap claims; /* thread, event, CPU -> ID, time */
	struct rowmap exits;  /* thread -> time */
};

struct twin_sample {
	uint64_t tid, event, cpu, id, time;
};

void twins_init(struct twins *twins);
void twins_deinit(struct twins *twins);

bool twins_admit(struct twins *twins, const struct twin_sample *sample);
void twins_note_exit(struct twins *twins, uint64_t tid, uint64_t time);
