#include "record/sources/uprobe/hit_queue.h"

#include "base/arena.h"
#include "decode/arch/insn.h"
#include "decode/unwind/unwind.h"
#include "record/core/kept_binaries.h"
#include "record/os/machine.h"
#include "record/sources/pmu/code_maps.h"
#include "record/sources/uprobe/pairing.h"

/* A sample's body, or with a size of 0 the start of a gap that lasts until `place`. */
struct waiting {
	uint64_t time, place;
	uint32_t size;
	uint16_t misc;
};

struct hit_queue {
	struct probe_events *events;
	VEC(const struct watch *) watches;
	struct arena arena;
	VEC(struct waiting) waiting;
	struct buffer bodies, spare;
	uint64_t gap_end;
	struct rowmap latest; /* a hash of a thread -> its last sample's event, and a hash of it */

	struct code_maps *maps;
	struct unwinder *unwinder;
	struct chain_cuts cuts;
	struct batch sample;
	struct pairing calls;
	struct backlog *backlog;
	struct hit_totals totals;
};

static void see_mapping(void *queue, const struct mapping *mapping)
{
	code_maps_add_mapping(((struct hit_queue *)queue)->maps, mapping);
}

static void see_task(void *queue, const struct task *task)
{
	code_maps_add_task(((struct hit_queue *)queue)->maps, task);
}

static struct code_place locate(void *maps, uint64_t pid, uint64_t time UNUSED, uint64_t ip)
{
	return code_maps_find(maps, pid, ip);
}

static void pass_on(void *context, struct heap_event event, const struct call_stack *stack)
{
	struct hit_queue *queue = context;
	backlog_add(queue->backlog, event, stack->frames, stack->depth);
}

struct hit_queue *hit_queue_create(struct probe_events *events, struct sink *sink)
{
	struct hit_queue *queue = xcalloc(1, sizeof(*queue));
	struct binary_set *binaries = kept_binaries_set(sink_kept_binaries(sink));
	queue->events = events;
	binary_set_add_saved(binaries, sink_sideband(sink));
	queue->maps = code_maps_create(binaries);
	queue->unwinder = unwinder_create(&sink_sideband(sink)->machine, locate, queue->maps);
	chain_cuts_init(&queue->cuts);
	batch_init(&queue->sample, false, UNWIND_COLUMNS | BIT(COL_TID), 1);
	rowmap_init(&queue->latest, 1, 2);
	queue->calls = (struct pairing){ pass_on, .context = queue };
	pairing_init(&queue->calls);
	sink_watch(sink, (struct sink_watcher){ NULL, see_mapping, queue, see_task });
	return queue;
}

void hit_queue_destroy(struct hit_queue *queue)
{
	if (!queue)
		return;
	pairing_deinit(&queue->calls);
	batch_deinit(&queue->sample);
	chain_cuts_deinit(&queue->cuts);
	unwinder_destroy(queue->unwinder);
	code_maps_destroy(queue->maps);
	rowmap_deinit(&queue->latest);
	buffer_deinit(&queue->bodies);
	buffer_deinit(&queue->spare);
	vec_deinit(&queue->waiting);
	vec_deinit(&queue->watches);
	arena_deinit(&queue->arena);
	free(queue);
}

size_t hit_queue_add_watches(struct hit_queue *queue, const watch_vec *watches)
{
	vec_for_each(watch, watches)
		vec_push(&queue->watches,
			 memcpy(arena_alloc(&queue->arena, sizeof(*watch)), watch, sizeof(*watch)));
	return queue->watches.len - watches->len;
}

static void add_sample(void *context, const struct perf_record *record)
{
	struct hit_queue *queue = context;
	vec_push(&queue->waiting,
		 (struct waiting){ load_u64(record->body.data + PROBE_SAMPLE_TIME, HOST_BIG_ENDIAN),
				   queue->bodies.len, record->body.size, record->misc });
	buffer_put(&queue->bodies, record->body.data, record->body.size);
}

/* The return address is certain, and the rest is what the copy of the stack reaches. */
static struct call_stack find_callers(struct hit_queue *queue, const struct perf_record *record,
				      const struct hit *hit)
{
	struct call_stack stack = { 1, { hit->return_address } };
	batch_clear(&queue->sample);
	if (!perf_decode_sample(&queue->events->layouts[PROBES_WITH_STACK], record, &queue->sample))
		return stack;
	code_maps_advance(queue->maps, hit->time);
	struct batch unwound = unwind_batch(queue->unwinder, &queue->sample, false, &queue->cuts);
	bool has_begun = false;
	vec_for_each(frame, &unwound.frames) {
		if (has_begun && *frame < CHAIN_CUT && stack.depth < HEAP_STACK_DEPTH)
			stack.frames[stack.depth++] = *frame;
		has_begun |= *frame == hit->return_address;
	}
	return stack;
}

/* A thread that has an event twice gives each hit twice. */
static bool is_repeat(struct hit_queue *queue, uint64_t tid, uint64_t event, const uint64_t *fields)
{
	enum { SLOTS = 1 << 16 };
	uint64_t *latest = rowmap_at(&queue->latest, &(uint64_t){ tid % SLOTS });
	uint64_t hash = heap_stack_id(tid, fields, PROBE_FIELDS);
	if (latest[0] != event && latest[1] == hash)
		return true;
	latest[0] = event;
	latest[1] = hash;
	return false;
}

static void take_sample(struct hit_queue *queue, const struct perf_record *record)
{
	struct cursor in = record->body;
	uint64_t event = cursor_u64(&in), fields[PROBE_FIELDS];
	struct hit hit = { .pid = cursor_u32(&in) };
	hit.tid = cursor_u32(&in);
	hit.time = cursor_u64(&in);
	cursor_take(&in, sizeof(uint32_t) + PROBE_HEADER_BYTES);
	for (size_t i = 0; i < PROBE_FIELDS; i++)
		fields[i] = cursor_u64(&in);
	uint64_t probe = fields[FIELD_PROBE];
	if (in.overrun || probe >= PROBE_FIRST_WATCH + queue->watches.len ||
	    is_repeat(queue, hit.tid, event, fields))
		return;
	queue->totals.hits++;
	hit.stack_pointer = fields[FIELD_STACK_POINTER];
	hit.return_address = fields[FIELD_RETURN_ADDRESS];
	memcpy(hit.values, fields + FIELD_VALUES, sizeof(hit.values));
	if (probe == PROBE_AFTER_CALL)
		hit.stack_pointer -= machine_instruction_set()->pushed_by_call;
	if (probe < PROBE_FIRST_WATCH) {
		pairing_return(&queue->calls, &hit);
		return;
	}
	const struct watch *watch = queue->watches.at[probe - PROBE_FIRST_WATCH];
	for (size_t role = 0; role < WATCH_ROLES; role++) {
		struct watch_operand operand = watch->operands[role];
		hit.values[role] = operand.mask ? hit.values[role] & operand.mask : operand.value;
	}
	struct call_stack stack = watch_needs_return(watch->action)
					  ? find_callers(queue, record, &hit)
					  : (struct call_stack){ 0 };
	pairing_enter(&queue->calls, &hit, watch, &stack);
}

static void take(struct hit_queue *queue, const struct waiting *next)
{
	if (!next->size) {
		queue->totals.gaps++;
		queue->gap_end = MAX(queue->gap_end, next->place);
		pairing_forget(&queue->calls);
		backlog_end_all(queue->backlog, next->time);
	} else if (next->time > queue->gap_end) {
		struct cursor body =
			cursor_make(queue->bodies.data + next->place, next->size, HOST_BIG_ENDIAN);
		take_sample(queue, &(struct perf_record){ PERF_RECORD_SAMPLE, next->misc, body });
	}
}

void hit_queue_drain(struct hit_queue *queue, uint64_t until, struct backlog *backlog)
{
	queue->backlog = backlog;
	struct span gap;
	if (probe_events_drain(queue->events, add_sample, queue, &gap))
		vec_push(&queue->waiting, (struct waiting){ gap.first, .place = gap.last });
	vec_radix_sort(&queue->waiting);
	size_t due = vec_count_up_to(&queue->waiting, until);
	for (size_t i = 0; i < due; i++)
		take(queue, &queue->waiting.at[i]);
	code_maps_advance(queue->maps, until);

	vec_drop_first(&queue->waiting, due);
	struct buffer kept = queue->spare;
	kept.len = 0;
	vec_for_each(later, &queue->waiting) {
		if (!later->size)
			continue;
		buffer_put(&kept, queue->bodies.data + later->place, later->size);
		later->place = kept.len - later->size;
	}
	queue->spare = queue->bodies;
	queue->bodies = kept;
}

struct hit_totals hit_queue_totals(const struct hit_queue *queue)
{
	struct hit_totals totals = queue->totals;
	totals.unfinished = queue->calls.unfinished;
	return totals;
}
