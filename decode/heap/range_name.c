#include "decode/heap/range_name.h"

#include "decode/heap/heap_model.h"

/* Of names within names, and of forks, a lookup goes through no more than this. */
enum { MOST_DEPTH = 64 };

struct entry {
	uint64_t time;
	const struct range_name *row;
	struct life block;	   /* with which it ends, unless its size is 0 */
	enum allocation_kind kind; /* of that */
	const struct binary *mapped;
	const struct entry *around;
};

struct range_names {
	const struct heap *heap;
	const struct timeline *timeline;
	VEC(struct entry) entries; /* by time */
	struct layer *layers;	   /* by the process's ID */
};

/* Who asks, when and where. */
struct view {
	const struct process *process;
	uint64_t pid, time, addr;
};

static struct view view_of(const struct range_names *names, uint64_t pid, uint64_t time,
			   uint64_t addr)
{
	return (struct view){ history_find(&names->heap->by_pid, pid, time, NULL), pid, time,
			      addr };
}

static const struct entry *find_latest(const struct range_names *names, struct view view)
{
	const struct entry *entry = NULL;
	for (size_t depth = 0; view.process && !entry && depth < MOST_DEPTH; depth++) {
		entry = layer_find(&names->layers[view.process->id], view.time, view.addr,
				   &EXTENT_ALL);
		view.time = view.process->fork_time;
		view.process = view.process->parent;
	}
	return entry;
}

static const struct binary *find_mapped(const struct range_names *names, struct view view)
{
	const struct placement *place =
		names->timeline ? timeline_find(names->timeline, LAYER_MAPPINGS, view.pid,
						view.time, view.addr, &EXTENT_ALL)
				: NULL;
	return place ? place->binary : NULL;
}

/* The kernel records anonymous memory anew whenever it grows, and not always under one name. */
static bool is_replaced(const struct binary *before, const struct binary *now)
{
	return before && now && before != now &&
	       (binary_kind(before) != BINARY_ANONYMOUS || binary_kind(now) != BINARY_ANONYMOUS);
}

static bool lasts(const struct range_names *names, const struct entry *entry, struct view view)
{
	view.addr = entry->row->start;
	if (entry->block.size) {
		struct life now = heap_find_live(names->heap, view.process, entry->kind, view.time,
						 view.addr);
		return is_same_life(&now, &entry->block);
	}
	return !is_replaced(entry->mapped, find_mapped(names, view));
}

static bool holds(const struct range_name *outer, const struct range_name *inner)
{
	return outer->start <= inner->start &&
	       end_of(outer->start, outer->size) >= end_of(inner->start, inner->size);
}

static void find_surroundings(const struct range_names *names, struct entry *entry)
{
	const struct range_name *row = entry->row;
	struct view view = view_of(names, row->pid, row->time, row->start);
	entry->mapped = find_mapped(names, view);
	for (enum allocation_kind kind = 0; kind < ALLOCATION_KINDS; kind++) {
		struct life life =
			heap_find_live(names->heap, view.process, kind, view.time, view.addr);
		if (life.size && last_of(names->heap, &life) - row->start >= row->size - 1 &&
		    (!entry->block.size ||
		     size_of(names->heap, &life) <= size_of(names->heap, &entry->block))) {
			entry->block = life;
			entry->kind = kind;
		}
	}
	view.time--;
	const struct entry *around = row->time ? find_latest(names, view) : NULL;
	for (size_t depth = 0; around && depth < MOST_DEPTH; around = around->around, depth++) {
		if (holds(around->row, row) && around->row->size > row->size) {
			entry->around = around;
			return;
		}
	}
}

struct range_names *range_names_create(const struct heap *heap, const struct timeline *timeline)
{
	if (!heap->sideband->range_names.len)
		return NULL;
	struct range_names *names = xcalloc(1, sizeof(*names));
	*names = (struct range_names){ heap, timeline,
				       .layers =
					       xcalloc(heap->processes.len, sizeof(struct layer)) };
	vec_for_each(row, &heap->sideband->range_names)
		if (row->size)
			vec_push(&names->entries, (struct entry){ row->time, .row = row });
	vec_radix_sort(&names->entries);
	vec_for_each(entry, &names->entries) {
		const struct range_name *row = entry->row;
		vec_push(&names->layers[view_of(names, row->pid, row->time, 0).process->id].ranges,
			 (struct layer_range){ row->time, row->start, end_of(row->start, row->size),
					       entry });
	}
	for (size_t id = 0; id < heap->processes.len; id++)
		layer_index(&names->layers[id]);
	vec_for_each(entry, &names->entries)
		find_surroundings(names, entry);
	return names;
}

void range_names_destroy(struct range_names *names)
{
	if (!names)
		return;
	for (size_t id = 0; id < names->heap->processes.len; id++)
		layer_deinit(&names->layers[id]);
	free(names->layers);
	vec_deinit(&names->entries);
	free(names);
}

const struct range_name *range_names_find(const struct range_names *names, uint64_t pid,
					  uint64_t time, uint64_t addr)
{
	struct view view = view_of(names, pid, time, addr);
	const struct entry *entry = time == VALUE_UNKNOWN ? NULL : find_latest(names, view);
	for (size_t depth = 0; entry && depth < MOST_DEPTH; entry = entry->around, depth++)
		if (entry->row->name && *entry->row->name && lasts(names, entry, view))
			return entry->row;
	return NULL;
}

/* One that has ended stays as an empty name, as long as it covers up another. */
void range_names_save_state(const struct range_names *names, uint64_t pid, uint64_t time,
			    struct sideband *out)
{
	struct view view = view_of(names, pid, time, 0), at = view;
	SCOPED(u64_vec_deinit) u64_vec shown = { 0 };
	const struct process *owner = view.process;
	for (size_t forks = 0; owner && forks < MOST_DEPTH; owner = owner->parent, forks++) {
		vec_for_each(edge, &names->layers[owner->id].edges) {
			at.addr = *edge;
			const struct entry *entry = find_latest(names, at);
			for (size_t depth = 0; entry && depth < MOST_DEPTH;
			     entry = entry->around, depth++)
				vec_push(&shown, entry - names->entries.at);
		}
	}
	if (shown.len)
		u64_vec_sort_unique(&shown);
	vec_for_each(index, &shown) {
		const struct entry *entry = &names->entries.at[*index];
		struct range_name row = *entry->row;
		row.pid = pid;
		row.name = lasts(names, entry, view) ? row.name : "";
		vec_push(&out->range_names, row);
	}
}
