#include "record/sources/heap/backlog.h"

#include "base/rowmap.h"

enum item_kind { ITEM_TOUCH, ITEM_MAPPING, ITEM_FORK, ITEM_EXEC, ITEM_EVENT, ITEM_END_ALL };

struct item {
	uint64_t time;
	enum item_kind kind;
	union {
		struct heap_mapping place; /* of a touch or a mapping */
		struct heap_event event;   /* of a task, only `pid` and the parent as `old` */
	};
};

/* Where a process's events come from. */
enum { HAS_SHIM = 1, HAS_OTHER_EVENTS = 2 };

struct backlog {
	struct heap_tracker *tracker;
	const struct clock_map *clock;
	VEC(struct item) items;
	size_t applied;
	bool is_sorted;
	struct rowmap senders; /* pid -> HAS_*, and how many programs it has had */
	struct rowmap stacks;  /* ID -> frames */
	struct rowmap told;    /* pid, its program, a stack that the tracker has heard of */
};

enum { SENDER_HAS, SENDER_PROGRAM, SENDER_WORDS };

struct backlog *backlog_create(struct heap_tracker *tracker, const struct clock_map *clock)
{
	struct backlog *backlog = xcalloc(1, sizeof(*backlog));
	backlog->tracker = tracker;
	backlog->clock = clock;
	rowmap_init(&backlog->senders, 1, SENDER_WORDS);
	rowmap_init(&backlog->stacks, 1, HEAP_STACK_DEPTH);
	rowmap_init(&backlog->told, 3, 0);
	return backlog;
}

void backlog_destroy(struct backlog *backlog)
{
	if (!backlog)
		return;
	vec_deinit(&backlog->items);
	rowmap_deinit(&backlog->senders);
	rowmap_deinit(&backlog->stacks);
	rowmap_deinit(&backlog->told);
	free(backlog);
}

static void push(struct backlog *backlog, struct item item)
{
	vec_push(&backlog->items, item);
	backlog->is_sorted = false;
}

void backlog_touch(struct backlog *backlog, uint64_t time, uint64_t pid, uint64_t addr)
{
	push(backlog, (struct item){ time, ITEM_TOUCH, .place = { .pid = pid, .start = addr } });
}

static void see_samples(void *backlog, const struct batch *batch, size_t first)
{
	for (size_t row = first; batch->col[COL_ADDR] && row < batch->rows; row++)
		backlog_touch(backlog, batch_value(batch, COL_TIME, row, 0),
			      batch_value(batch, COL_PID, row, 0), batch->col[COL_ADDR][row]);
}

static void see_mapping(void *backlog, const struct mapping *mapping)
{
	const char *path = mapping->path ?: "";
	struct heap_mapping place = { mapping->time,
				      mapping->pid,
				      mapping->start,
				      mapping->size,
				      .anonymous = *path != '/' || str_starts(path, "//anon"),
				      .writable = mapping->flags & MAPPING_WRITE };
	if (mapping->size)
		push(backlog, (struct item){ mapping->time, ITEM_MAPPING, .place = place });
}

static void see_task(void *backlog, const struct task *task)
{
	struct heap_event event = { .pid = task->pid, .time = task->time, .old = task->parent_pid };
	if (task->change == TASK_EXEC)
		push(backlog, (struct item){ task->time, ITEM_EXEC, .event = event });
	else if (task->change == TASK_FORK && task->pid != task->parent_pid)
		push(backlog, (struct item){ task->time, ITEM_FORK, .event = event });
}

void backlog_watch(struct backlog *backlog, struct sink *sink)
{
	sink_watch(sink, (struct sink_watcher){ see_samples, see_mapping, backlog, see_task });
}

void backlog_add(struct backlog *backlog, struct heap_event event, const uint64_t *frames,
		 size_t depth)
{
	depth = MIN(depth, HEAP_STACK_DEPTH);
	if (depth) {
		event.stack = heap_stack_id(0, frames, depth);
		memcpy(rowmap_at(&backlog->stacks, &event.stack), frames, depth * sizeof(*frames));
	}
	event.time = backlog_time(backlog, event.time);
	push(backlog, (struct item){ event.time, ITEM_EVENT, .event = event });
}

void backlog_end_all(struct backlog *backlog, uint64_t monotonic)
{
	push(backlog, (struct item){ backlog_time(backlog, monotonic), .kind = ITEM_END_ALL });
}

uint64_t backlog_time(const struct backlog *backlog, uint64_t monotonic)
{
	return clock_map_convert(backlog->clock, monotonic);
}

static uint64_t *sender_of(struct backlog *backlog, uint64_t pid)
{
	return rowmap_at(&backlog->senders, &pid);
}

static uint64_t sender_has(const struct backlog *backlog, uint64_t pid)
{
	const uint64_t *sender = rowmap_get(&backlog->senders, &pid);
	return sender ? sender[SENDER_HAS] : 0;
}

/* The tracker then knows none of the process's stacks. */
static void begin_program(struct backlog *backlog, uint64_t pid, uint64_t has)
{
	if (!has && !sender_has(backlog, pid))
		return;
	uint64_t *sender = sender_of(backlog, pid);
	sender[SENDER_HAS] = has;
	sender[SENDER_PROGRAM]++;
}

static void apply_event(struct backlog *backlog, const struct heap_event *event,
			struct sideband *out)
{
	uint64_t *sender = sender_of(backlog, event->pid);
	sender[SENDER_HAS] |= HAS_OTHER_EVENTS;
	if (event->change == HEAP_ALLOC)
		heap_tracker_excuse_own_malloc(backlog->tracker);
	uint64_t key[] = { event->pid, sender[SENDER_PROGRAM], event->stack };
	size_t known = backlog->told.len;
	const uint64_t *frames = event->stack && rowmap_intern(&backlog->told, key) == known
					 ? rowmap_get(&backlog->stacks, &event->stack)
					 : NULL;
	for (size_t i = 0; frames && i < HEAP_STACK_DEPTH && frames[i]; i++)
		heap_tracker_apply(backlog->tracker,
				   &(struct heap_event){ HEAP_FRAME, event->pid, .start = frames[i],
							 .size = i, .old = *frames == event->pool,
							 .stack = event->stack },
				   out);
	heap_tracker_apply(backlog->tracker, event, out);
}

static void end_all(struct backlog *backlog, uint64_t time, struct sideband *out)
{
	struct heap_event event = { HEAP_UNMAP, .time = time, .size = INT64_MAX };
	for (size_t i = 0; i < backlog->senders.len; i++) {
		event.pid = *rowmap_key(&backlog->senders, i);
		if (sender_has(backlog, event.pid) & HAS_OTHER_EVENTS)
			heap_tracker_apply(backlog->tracker, &event, out);
	}
}

static void apply_fork(struct backlog *backlog, struct heap_event event, struct sideband *out)
{
	uint64_t has = sender_has(backlog, event.old);
	begin_program(backlog, event.pid, has);
	if (has & HAS_SHIM)
		return;
	heap_tracker_forget(backlog->tracker, event.pid);
	if (!has)
		return;
	heap_tracker_apply(backlog->tracker,
			   &(struct heap_event){ HEAP_FORKING, event.old, .time = event.time },
			   out);
	event.change = HEAP_FORKED;
	heap_tracker_apply(backlog->tracker, &event, out);
}

static void apply_item(struct backlog *backlog, const struct item *item, struct sideband *out)
{
	switch (item->kind) {
	case ITEM_TOUCH:
		heap_tracker_touch(backlog->tracker, item->place.pid, item->place.start, out);
		break;
	case ITEM_MAPPING:
		heap_tracker_map(backlog->tracker, &item->place, out);
		break;
	case ITEM_FORK:
		apply_fork(backlog, item->event, out);
		break;
	case ITEM_EXEC:
		begin_program(backlog, item->event.pid, 0);
		heap_tracker_forget(backlog->tracker, item->event.pid);
		break;
	case ITEM_EVENT:
		apply_event(backlog, &item->event, out);
		break;
	case ITEM_END_ALL:
		end_all(backlog, item->time, out);
		break;
	}
}

void backlog_apply(struct backlog *backlog, uint64_t until, struct sideband *out)
{
	if (!backlog->is_sorted) {
		vec_drop_first(&backlog->items, backlog->applied);
		backlog->applied = 0;
		vec_radix_sort(&backlog->items);
		backlog->is_sorted = true;
	}
	while (backlog->applied < backlog->items.len &&
	       backlog->items.at[backlog->applied].time <= until)
		apply_item(backlog, &backlog->items.at[backlog->applied++], out);
}

void backlog_apply_shim(struct backlog *backlog, struct heap_event event, struct sideband *out)
{
	event.time = backlog_time(backlog, event.time);
	backlog_apply(backlog, event.time, out);
	if (event.change == HEAP_START || event.change == HEAP_FORKED)
		begin_program(backlog, event.pid, sender_has(backlog, event.pid) | HAS_SHIM);
	heap_tracker_apply(backlog->tracker, &event, out);
}

bool backlog_has_shim(const struct backlog *backlog, uint64_t pid)
{
	return sender_has(backlog, pid) & HAS_SHIM;
}
