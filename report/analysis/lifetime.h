/* When each thread existed. Threads that follow each other can use the same bytes without sharing
 * them. A main thread lasts as long as its process. */
#pragma once

#include "report/key/key.h"

/* Its value is the index of the sample's input. */
extern const struct key input_key;

/* Makes a table for lifetime_of(), which rowmap_deinit() ends. */
void lifetimes_init(struct rowmap *lifetimes, const struct dataset *dataset);

/* An end that the trace does not tell is the start or the end of time. */
struct value_range lifetime_of(const struct rowmap *lifetimes, uint64_t input, uint64_t tid);
/* For more than a moment: a thread may still be exiting when its successor starts. */
bool lifetimes_overlap(struct value_range a, struct value_range b);
