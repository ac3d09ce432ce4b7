/* When each thread existed. Threads that follow each other can use the same bytes without sharing
 * them. A main thread lasts as long as its process. */
#pragma once

#include "report/key/key.h"

struct lifetimes {
	struct rowmap threads;
};

/* Its value is the index of the sample's input. */
extern const struct key input_key;

void lifetimes_init(struct lifetimes *lifetimes, const struct dataset *dataset);
void lifetimes_deinit(struct lifetimes *lifetimes);

/* An end that the trace does not tell is the start or the end of time. */
struct value_range lifetime_of(const struct lifetimes *lifetimes, uint64_t input, uint64_t tid);
/* For more than a moment: a thread may still be exiting when its successor starts. */
bool lifetimes_overlap(struct value_range a, struct value_range b);
