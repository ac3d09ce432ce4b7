#include "report/analysis/evidence/walks.h"

#include "report/analysis/evidence/address_draw.h"

/* In percent: of all cost or events, for a function to be looked at; and of all cost, for an
 * instruction's address to be traced to its origin. */
#define LEAST_FUNCTION 0.3
#define LEAST_TRACED 0.05
/* Instructions. In a larger function only those that matter get their loops, and in a larger loop
 * only those that also range over so many bytes get their strides. */
enum { LARGE_FUNCTION = 3000, LARGE_LOOP = 500, LARGE_DATA = 256 << 10 };
/* A hash table's chain has at most so many accesses, or so much time, for each of its bucket's. */
enum { SHORT_CHAIN = 4, SLOW_CHAIN = 8 };

void walks_deinit(struct walks *walks)
{
	vec_for_each(walk, &walks->list)
		vec_deinit(&walk->references);
	vec_for_each(reference, &walks->references) {
		vec_deinit(&reference->addresses);
		vec_deinit(&reference->parts);
	}
	vec_deinit(&walks->list);
	vec_deinit(&walks->references);
	arena_deinit(&walks->arena);
	vec_deinit(&walks->rows);
	vec_deinit(&walks->ends);
	address_draw_destroy(walks->draw);
}

static int compare_rows(const void *left, const void *right, void *context)
{
	const struct result *evidence = context;
	size_t a = *(const uint64_t *)left, b = *(const uint64_t *)right;
	const uint64_t *here = result_key(evidence, a, REFERENCE_SYMOFF);
	const uint64_t *there = result_key(evidence, b, REFERENCE_SYMOFF);
	return compare_symbol_values(evidence->dataset, here[0], there[0])
		       ?: COMPARE(here[0], there[0]) ?: COMPARE(here[1], there[1]) ?: COMPARE(a, b);
}

/* Keeps the rows of the functions that cost enough, in order, and notes where each function ends.
 * All code without symbols has one `sym`, and is told apart by its unwind tables. */
static void choose_rows(const struct walks *walks, const struct result *evidence, u64_vec *rows,
			u64_vec *ends)
{
	size_t count = result_rows(evidence);
	for (size_t row = 0; row < count; row++)
		vec_push(rows, row);
	if (count)
		qsort_r(rows->at, count, sizeof(*rows->at), compare_rows, (void *)evidence);
	rows->len = 0;
	for (size_t first = 0, end = 0; first < count; first = end) {
		const uint64_t *start = result_key(evidence, rows->at[first], REFERENCE_SYMOFF);
		uint64_t last =
			*result_key(evidence, rows->at[first], REFERENCE_SYM) == VALUE_UNKNOWN
				? unnamed_function_end(walks->dataset, start)
				: UINT64_MAX;
		struct tally all = { 0 };
		for (; end < count; end++) {
			const uint64_t *symoff =
				result_key(evidence, rows->at[end], REFERENCE_SYMOFF);
			if (symoff[0] != start[0] || symoff[1] > last)
				break;
			tally_add(&all, result_tally(evidence, rows->at[end]));
		}
		if (cost_share(all, walks->total) < LEAST_FUNCTION &&
		    100 * (double)all.period <= LEAST_FUNCTION * (double)walks->total.period)
			continue;
		memmove(rows->at + rows->len, rows->at + first, (end - first) * sizeof(*rows->at));
		rows->len += end - first;
		vec_push(ends, rows->len);
	}
}

static struct reference reference_at(const struct walks *walks, const struct result *evidence,
				     size_t row, struct contention_known contention)
{
	const struct event *event = &walks->dataset->events.at[result_event(evidence, row)];
	const uint64_t *symoff = result_key(evidence, row, REFERENCE_SYMOFF);
	uint64_t object = *result_key(evidence, row, REFERENCE_OBJECT);
	bool shared = object != VALUE_UNKNOWN &&
		      strset_find(contention.objects, dataset_name(walks->dataset, object)) !=
			      STRSET_ABSENT;
	struct accesses accesses = evidence_of_row(walks->dataset, evidence, row, shared);
	/* SPE says `peer` of all that comes from another chip. */
	bool marked = accesses_part(&accesses, SUBSET_UNCONTENDED, SUBSET_ALL) < STEADY &&
		      accesses_part(&accesses, SUBSET_OTHER_CHIP, SUBSET_ALL) <= 1 - STEADY;
	/* A timer's samples, and an update's other half, bear no mark of their contention. */
	const uint64_t *lost =
		rowmap_get(contention.costs, (uint64_t[]){ symoff[0], symoff[1], object });
	return (struct reference){
		.symoff = symoff,
		.sym = *result_key(evidence, row, REFERENCE_SYM),
		.object = object,
		.accesses = accesses,
		.places = result_facet(evidence, row, &place_key),
		.line_size = *result_key(evidence, row, REFERENCE_LINE_SIZE),
		.model = event->model ?: "",
		.measured = event_has(event, CAP_STALLS),
		.counted = event_has(event, CAP_STRIDES),
		.stores = accesses_part(&accesses, SUBSET_STORES, SUBSET_ALL) >= STEADY,
		.contended =
			(marked && accesses.of[SUBSET_ALL].samples) ||
			(walks->total.time && lost && *lost > accesses.of[SUBSET_ALL].time / 3),
	};
}

typedef VEC(struct loop *) loop_vec;

static struct loop *loop_of(struct walks *walks, loop_vec *loops, const struct flow *flow)
{
	struct loop_shape shape =
		flow ? loop_shape_of(flow, flow->loops) : (struct loop_shape){ 0 };
	vec_for_each(loop, loops)
		if ((*loop)->shape.id == shape.id)
			return *loop;
	struct loop *loop = arena_alloc(&walks->arena, sizeof(*loop));
	loop->shape = shape;
	if (shape.id)
		loop->outer = loop_shape_of(flow, flow->loops - 1);
	vec_push(loops, loop);
	return loop;
}

static void examine(struct walks *walks, const struct disassembly *code, loop_vec *loops,
		    struct reference *reference)
{
	const struct tally *of = reference->accesses.of;
	uint64_t cost = of[SUBSET_ALL].modelled ? of[SUBSET_ALL].stall
						: cost_of(of[SUBSET_ALL], walks->total);
	bool matters = cost_percent((double)cost, walks->total) >= LEAST_TRACED &&
		       reference->addresses.len > 1;
	const struct insn *instruction = disassembly_find(code, reference->symoff[1]);
	if (!instruction || (!matters && code->instructions.len > LARGE_FUNCTION)) {
		reference->loop = loop_of(walks, loops, NULL);
		reference_find_motion(reference, NULL, 0, false);
	} else {
		size_t focus = instruction - code->instructions.at;
		SCOPED(flow_deinit) struct flow flow;
		flow_init(&flow, code, focus);
		reference->loop = loop_of(walks, loops, &flow);
		bool follows =
			insn_memory(instruction) &&
			(reference->loop->shape.instructions <= LARGE_LOOP ||
			 (matters &&
			  addresses_extent(&reference->addresses, reference->line_size).footprint >
				  LARGE_DATA));
		reference_find_motion(reference, follows ? &flow : NULL, focus, matters);
		if (follows && matters && reference->motion == MOTION_STEPS &&
		    !reference->loop->examined) {
			reference->loop->examined = true;
			reference->loop->has_parameter = loop_has_parameter(&flow);
		}
	}
	if (matters)
		reference->line = user_line_of(walks->dataset, reference->symoff, &walks->arena);
	reference->loop->time += cost_of(of[SUBSET_USER], walks->total);
	reference->loop->stall += of[SUBSET_ALL].stall;
}

/* A long chain is a chase, wherever it starts. A short one is as its start is. */
static enum lead lead_of_chain(const struct reference *chain, const struct reference *references,
			       size_t count)
{
	struct tally starts = { 0 }, own = chain->accesses.of[SUBSET_ALL];
	bool in_order = false;
	for (const struct reference *start = references; start < references + count; start++) {
		if (start->symoff[1] != chain->bucket || start->measured != chain->measured)
			continue;
		tally_add(&starts, start->accesses.of[SUBSET_ALL]);
		in_order |=
			start->motion == MOTION_STEPS && magnitude(start->step) < start->line_size;
	}
	return tally_events(own) >
			       (chain->counted ? SHORT_CHAIN : SLOW_CHAIN) * tally_events(starts)
		       ? LEAD_CHASED
	       : in_order ? LEAD_POINTERS
			  : LEAD_BUCKET;
}

/* A timer's run has no allocations of its own, but the simulator's beside it may have. */
static void borrow_object(struct reference *timed, const struct reference *references, size_t count)
{
	uint64_t most = 0;
	for (size_t i = 0; i < count; i++) {
		const struct tally *of = references[i].accesses.of;
		uint64_t samples = of[SUBSET_ALL].samples + of[SUBSET_FAULTS].samples;
		if (references[i].counted && references[i].symoff[1] == timed->symoff[1] &&
		    samples > most) {
			timed->named_after = references[i].object;
			most = samples;
		}
	}
}

static void add_function(struct walks *walks, struct reference *references, size_t count)
{
	SCOPED(disassembly_deinit) struct disassembly code = { 0 };
	SCOPED(vec_release) loop_vec loops = { 0 };
	decode_function_of(walks->dataset, references->symoff, &code);
	for (size_t i = 0; i < count; i++)
		examine(walks, &code, &loops, &references[i]);
	vec_for_each(loop, &loops)
		(*loop)->function = references;
	for (struct reference *reference = references; reference < references + count;
	     reference++) {
		if (reference->lead == LEAD_BUCKET)
			reference->lead = lead_of_chain(reference, references, count);
		reference->named_after = reference->object;
		if (reference->measured)
			borrow_object(reference, references, count);
	}
	SCOPED(vec_release) VEC(const struct reference *) members = { 0 };
	vec_for_each(loop, &loops) {
		members.len = 0;
		for (size_t i = 0; i < count; i++)
			if (references[i].loop == *loop)
				vec_push(&members, &references[i]);
		walks_add_loop(walks, members.at, members.len);
	}
}

const struct sweep *walks_begin(struct dataset *dataset, const struct result *evidence,
				struct walks *walks)
{
	*walks = (struct walks){ dataset, .total = evidence_total(dataset, evidence) };
	choose_rows(walks, evidence, &walks->rows, &walks->ends);
	walks->draw = address_draw_create(dataset, evidence, &walks->rows, LEAST_TRACED);
	return address_draw_sweep(walks->draw);
}

struct error *walks_find(const struct result *evidence, struct contention_known contention,
			 struct walks *walks)
{
	TRY(address_draw_finish(walks->draw));
	for (size_t i = 0; i < walks->rows.len; i++) {
		vec_push(&walks->references,
			 reference_at(walks, evidence, walks->rows.at[i], contention));
		vec_last(&walks->references)->addresses = address_draw_take(walks->draw, i);
	}
	for (size_t i = 0; i < walks->ends.len; i++) {
		size_t first = i ? walks->ends.at[i - 1] : 0;
		add_function(walks, walks->references.at + first, walks->ends.at[i] - first);
	}
	return NULL;
}
