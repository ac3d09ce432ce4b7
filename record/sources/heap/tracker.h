/* The live blocks of every process, from which those that samples touch go into the trace.
 *
 * It is given each process's heap events and samples in the order of their times. A block is
 * written, without an end, when the first sample touches it, and its end follows as a row of its
 * own. Other blocks leave no trace, except at a fork: the child may touch whatever it inherits,
 * so all live blocks are written then. Of what it inherits, a child keeps track only of pools'
 * blocks and of the heap blocks around them. Rows go to the side-band `out`. */
#pragma once

#include "base/notes.h"
#include "record/sources/heap/process.h"

struct heap_tracker;

struct heap_tracker *heap_tracker_create(void);
void heap_tracker_destroy(struct heap_tracker *tracker);
/* Call it first if another tracker has written to the trace, so that their stacks' IDs differ. */
void heap_tracker_follow_another(struct heap_tracker *tracker);

void heap_tracker_apply(struct heap_tracker *tracker, const struct heap_event *event,
			struct sideband *out);
void heap_tracker_touch(struct heap_tracker *tracker, uint64_t pid, uint64_t addr,
			struct sideband *out);

/* Ends the blocks that a call round the shim may have replaced. The kernel records a new mapping
 * together with the neighbours that it has joined, so their blocks end too. */
void heap_tracker_map(struct heap_tracker *tracker, const struct heap_mapping *mapping,
		      struct sideband *out);

/* For a process that has ended, or begun another program. */
void heap_tracker_forget(struct heap_tracker *tracker, uint64_t pid);
/* Appends the processes that have ended, and are not yet forgotten. */
void heap_tracker_list_ended(const struct heap_tracker *tracker, u64_vec *pids);
/* Says that uprobes see a malloc() that hides the shim's. */
void heap_tracker_excuse_own_malloc(struct heap_tracker *tracker);
/* Adds a note if the process `command` never loaded the shim, or malloc() escaped it in any. */
void heap_tracker_explain(const struct heap_tracker *tracker, uint64_t command,
			  struct notes *notes);
/* Says which events come next, so that their cache misses overlap. It changes nothing. */
void heap_tracker_expect(const struct heap_tracker *tracker, const struct heap_event *events,
			 size_t count);
