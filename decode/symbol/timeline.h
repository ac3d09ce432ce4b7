/* A trace's processes over time: their address spaces and the names of their threads.
 *
 * It is built once from side-band rows in any order, and is then immutable, so threads share it. It
 * borrows the side-band and the set. Samples without a time are looked up at VALUE_UNKNOWN, which
 * is after everything. */
#pragma once

#include "decode/symbol/binary.h"

struct timeline;

/* Adds the trace's binaries, and the symbols saved in it, to `set`. */
struct timeline *timeline_create(const struct sideband *sideband, struct binary_set *set);
void timeline_destroy(struct timeline *timeline);

/* The thread's name at that time, or NULL. The string is the side-band's. */
const char *timeline_comm(const struct timeline *timeline, uint64_t pid, uint64_t tid,
			  uint64_t time);
