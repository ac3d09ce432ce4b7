/* The names that a program has given to ranges of its memory, with MEMREC_NAME().
 *
 * A name lies over earlier ones. It ends with the innermost block that held its whole range, or
 * when something else is mapped there, and then uncovers the larger name that was around it. So
 * does an empty name. A forked child inherits them. Once made, threads may share them. */
#pragma once

#include "decode/heap/heap.h"
#include "decode/process/timeline.h"

struct range_names;

/* Borrows both, and the heap must be indexed. `timeline` may be NULL. NULL if there are none. */
struct range_names *range_names_create(const struct heap *heap, const struct timeline *timeline);
void range_names_destroy(struct range_names *names);

/* One of the side-band's rows, or NULL. */
const struct range_name *range_names_find(const struct range_names *names, uint64_t pid,
					  uint64_t time, uint64_t addr);
/* Adds rows that stand for all the process's earlier ones. */
void range_names_save_state(const struct range_names *names, uint64_t pid, uint64_t time,
			    struct sideband *out);
