/* For each process or thread, a value that changes over time. Any number of threads may look up
 * while none adds. */
#pragma once

#include "base/rowmap.h"
#include "base/vec.h"
#include "decode/range/extent.h"

struct history {
	struct rowmap ids;
	VEC(struct history_track) tracks;
};

void history_init(struct history *history);
void history_deinit(struct history *history);

/* Calls come in order of time. The value is borrowed. */
void history_add(struct history *history, uint64_t id, uint64_t time, const void *value);
/* The last value added up to that time; the first one before that; NULL for an unknown ID. Narrows
 * `valid`, if it is given. */
const void *history_find(const struct history *history, uint64_t id, uint64_t time,
			 struct span *valid);
