/* One process's live blocks and their stacks: what each heap event does to them, and the rows that
 * they leave in the trace. tracker.h has the rules, and keeps one of these for each process. */
#pragma once

#include "fmt/trace/sideband.h"
#include "record/sources/heap/event.h"

struct heap_process;

/* The kernel's record of a mapping. */
struct heap_mapping {
	uint64_t time, pid, start, size;
	bool anonymous, writable;
};

/* All processes of a trace share `stacks_written`, which numbers their stacks. */
struct heap_process *heap_process_create(uint64_t pid, uint64_t *stacks_written);
void heap_process_destroy(struct heap_process *process);

/* These four are as the tracker's. */
void heap_process_apply(struct heap_process *process, const struct heap_event *event,
			struct sideband *out);
void heap_process_touch(struct heap_process *process, uint64_t addr, struct sideband *out);
void heap_process_map(struct heap_process *process, const struct heap_mapping *mapping,
		      struct sideband *out);
void heap_process_expect(const struct heap_process *process, const struct heap_event *events,
			 size_t count);

bool heap_process_has_pools(const struct heap_process *process);
/* Does nothing if the child has pools already. */
void heap_process_inherit_pools(struct heap_process *child, struct heap_process *parent,
				struct sideband *out);
