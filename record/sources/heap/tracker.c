#include "record/sources/heap/tracker.h"

#include <errno.h>
#include <signal.h>

#include "base/rowmap.h"

struct heap_tracker {
	struct rowmap processes; /* pid -> struct heap_process *, or 0 once it is forgotten */
	uint64_t stacks_written;
	bool met_own_malloc, met_escaping_frees, met_no_such_block;
	bool probes_malloc;
};

struct heap_tracker *heap_tracker_create(void)
{
	struct heap_tracker *tracker = xcalloc(1, sizeof(*tracker));
	rowmap_init(&tracker->processes, 1, 1);
	return tracker;
}

void heap_tracker_destroy(struct heap_tracker *tracker)
{
	if (!tracker)
		return;
	for (size_t i = 0; i < tracker->processes.len; i++)
		heap_tracker_forget(tracker, *rowmap_key(&tracker->processes, i));
	rowmap_deinit(&tracker->processes);
	free(tracker);
}

void heap_tracker_follow_another(struct heap_tracker *tracker)
{
	tracker->stacks_written = BIT(32);
}

static struct heap_process *find_process(const struct heap_tracker *tracker, uint64_t pid)
{
	const uint64_t *value = rowmap_get(&tracker->processes, &pid);
	return value ? (struct heap_process *)(uintptr_t)*value : NULL;
}

static struct heap_process *add_process(struct heap_tracker *tracker, uint64_t pid)
{
	struct heap_process *process = heap_process_create(pid, &tracker->stacks_written);
	*rowmap_at(&tracker->processes, &pid) = (uintptr_t)process;
	return process;
}

/* What a child will inherit waits as a process of its own, under a number that is no pid. */
static uint64_t unborn_pid(uint64_t parent, uint64_t fork)
{
	return heap_mix(heap_mix(0, parent), fork) | BIT(63);
}

void heap_tracker_forget(struct heap_tracker *tracker, uint64_t pid)
{
	struct heap_process *process = find_process(tracker, pid);
	if (!process)
		return;
	heap_process_destroy(process);
	*rowmap_at(&tracker->processes, &pid) = 0;
}

void heap_tracker_list_ended(const struct heap_tracker *tracker, u64_vec *pids)
{
	for (size_t i = 0; i < tracker->processes.len; i++) {
		uint64_t pid = *rowmap_key(&tracker->processes, i);
		if (*rowmap_values(&tracker->processes, i) && pid <= INT32_MAX &&
		    kill((pid_t)pid, 0) < 0 && errno == ESRCH)
			vec_push(pids, pid);
	}
}

void heap_tracker_excuse_own_malloc(struct heap_tracker *tracker)
{
	tracker->probes_malloc = true;
}

void heap_tracker_explain(const struct heap_tracker *tracker, uint64_t command, struct notes *notes)
{
	if (!rowmap_get(&tracker->processes, &command))
		notes_add(notes,
			  "the command's allocations were not recorded: it did not load the "
			  "shim, as static, setuid and most Go programs do not; the simulator "
			  "needs only the symbols of a static program's malloc");
	if (tracker->met_own_malloc && !tracker->probes_malloc)
		notes_add(notes, "a recorded program has a malloc of its own, whose blocks were "
				 "not recorded: use the simulator, or link its allocator as a "
				 "shared library");
	if (tracker->met_no_such_block)
		notes_add(notes, "a function of --alloc-fn gave blocks that do not fit in the "
				 "program's memory, and "
				 "were left out: check which of its arguments is the size");
	if (tracker->met_escaping_frees)
		notes_add(notes, "a recorded program can free blocks in a way that the shim cannot "
				 "follow, such as by an unknown function of its allocator, so its "
				 "blocks from malloc were not recorded");
}

static void before_fork(struct heap_tracker *tracker, struct heap_process *parent,
			const struct heap_event *event, struct sideband *out)
{
	uint64_t unborn = unborn_pid(event->pid, event->start);
	if (event->start && heap_process_has_pools(parent) && !find_process(tracker, unborn))
		heap_process_inherit_pools(add_process(tracker, unborn), parent, out);
}

static void after_fork(struct heap_tracker *tracker, struct heap_process *child,
		       const struct heap_event *event, struct sideband *out)
{
	uint64_t from = event->start ? unborn_pid(event->old, event->start) : event->old;
	struct heap_process *parent = find_process(tracker, from);
	if (parent)
		heap_process_inherit_pools(child, parent, out);
	if (event->start)
		heap_tracker_forget(tracker, from);
}

void heap_tracker_expect(const struct heap_tracker *tracker, const struct heap_event *events,
			 size_t count)
{
	const struct heap_process *process = count ? find_process(tracker, events->pid) : NULL;
	if (process)
		heap_process_expect(process, events, count);
}

void heap_tracker_apply(struct heap_tracker *tracker, const struct heap_event *event,
			struct sideband *out)
{
	if (event->change == HEAP_START || event->change == HEAP_FORKED)
		heap_tracker_forget(tracker, event->pid);
	struct heap_process *process =
		find_process(tracker, event->pid) ?: add_process(tracker, event->pid);
	heap_process_apply(process, event, out);
	switch (event->change) {
	case HEAP_FORKING:
		before_fork(tracker, process, event, out);
		break;
	case HEAP_FORKED:
		after_fork(tracker, process, event, out);
		break;
	case HEAP_OWN_MALLOC:
		tracker->met_own_malloc = true;
		break;
	case HEAP_FREES_ESCAPE:
		tracker->met_escaping_frees = true;
		break;
	case HEAP_NO_SUCH_BLOCK:
		tracker->met_no_such_block = true;
		break;
	default:
		break;
	}
}

void heap_tracker_map(struct heap_tracker *tracker, const struct heap_mapping *mapping,
		      struct sideband *out)
{
	struct heap_process *process = find_process(tracker, mapping->pid);
	if (process)
		heap_process_map(process, mapping, out);
}

void heap_tracker_touch(struct heap_tracker *tracker, uint64_t pid, uint64_t addr,
			struct sideband *out)
{
	struct heap_process *process = find_process(tracker, pid);
	if (process)
		heap_process_touch(process, addr, out);
}
