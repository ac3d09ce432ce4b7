#include "report/view/layout/field_use.h"

#include "decode/name/heap_wrapper.h"
#include "decode/type/type_set.h"

enum {
	FEWEST_IN_STRUCT = 20,
	/* A loop or a field matters if it has one part in so many of what the first has. */
	LESSER = 4,
	/* Further loops matter until all but one part in so many of the cost is explained. */
	UNEXPLAINED = 4,
	MOST_EXAMINED = 256, /* loops of one struct */
};

struct loop {
	uint64_t function; /* the first word of `symoff` */
	struct disassembly code;
	bool *has; /* by instruction; NULL for all that lies outside the function's loops */
	struct access_sum sum;
	type_accesses accesses;
};
typedef VEC(struct loop) loop_vec;

struct error *field_evidence_read(struct field_evidence *evidence)
{
	struct query queries[] = { type_instructions_query(evidence->dataset),
				   sharing_query(evidence->dataset, &evidence->sharing) };
	struct result *results[ARRAY_LEN(queries)];
	TRY(aggregate_all(evidence->dataset, queries, ARRAY_LEN(queries), results));
	type_instructions_read(evidence->profile, results[0], &evidence->by_instruction);
	result_destroy(results[0]);
	return sharing_find(evidence->dataset, results[1], &evidence->sharing);
}

void field_evidence_deinit(struct field_evidence *evidence)
{
	vec_deinit(&evidence->by_instruction);
	sharing_deinit(&evidence->sharing);
}

bool field_use_is_runtimes(const struct field_evidence *evidence, const struct type *type)
{
	bool seen = false;
	vec_for_each(access, &evidence->by_instruction) {
		if (access->place.type->shape != type->shape)
			continue;
		uint32_t binary = site_of_instruction(access->instruction).binary;
		seen = binary != SITE_NONE && wrapper_binary(binary_path(binary_set_get(
						      evidence->dataset->binaries, binary)));
		if (!seen)
			break;
	}
	return seen;
}

/* Makes it a place of that type, which may be a member or a base. */
static bool place_enter(struct place *place, const struct type *type)
{
	while (place->type && place->type->shape != type->shape) {
		for (size_t i = 0; i < place->type->base_count; i++) {
			const struct member *base = &place->type->bases[i];
			if (base->type->shape == type->shape &&
			    member_covers(base, place->offset)) {
				*place = (struct place){ type, place->offset - base->offset };
				return true;
			}
		}
		if (!place_descend(place))
			return false;
	}
	return place->type;
}

static bool overlaps(const struct movable *field, uint64_t offset, uint64_t size)
{
	return field->offset < offset + size && (field->last || offset < field->end);
}

/* Marks the instructions on some cycle through `start`, or gives NULL if there is none. */
static bool *find_loop(const struct disassembly *code, size_t start)
{
	size_t count = code->instructions.len;
	SCOPED(free_ptr) bool *reached = xcalloc(count, sizeof(*reached));
	bool *returns = xcalloc(count, sizeof(*returns));
	SCOPED(u64_vec_deinit) u64_vec order = { 0 };
	vec_push(&order, start);
	for (size_t i = 0; i < order.len; i++) {
		const struct insn *from = &code->instructions.at[order.at[i]];
		for (size_t k = 0; k < from->successors.len; k++) {
			if (!reached[from->successors.at[k]])
				vec_push(&order, from->successors.at[k]);
			reached[from->successors.at[k]] = true;
		}
	}
	returns[start] = reached[start];
	for (bool changed = reached[start]; changed;) {
		changed = false;
		for (size_t i = order.len; i--;) {
			const struct insn *from = &code->instructions.at[order.at[i]];
			for (size_t k = 0; k < from->successors.len && !returns[order.at[i]]; k++)
				if (returns[from->successors.at[k]])
					changed = returns[order.at[i]] = true;
		}
	}
	if (reached[start])
		return returns;
	free(returns);
	return NULL;
}

/* NULL once there are too many. The costliest accesses come first, so those are cheap. */
static struct loop *loop_of(struct dataset *dataset, loop_vec *loops, const uint64_t *instruction)
{
	struct loop *rest = NULL;
	vec_for_each(loop, loops) {
		if (loop->function != instruction[0])
			continue;
		const struct insn *found = disassembly_find(&loop->code, instruction[1]);
		if (!loop->has)
			rest = loop;
		else if (found && loop->has[found - loop->code.instructions.at])
			return loop;
	}
	if (loops->len == MOST_EXAMINED)
		return rest;
	struct loop made = { .function = instruction[0] };
	if (!rest)
		decode_function_of(dataset, instruction, &made.code);
	const struct disassembly *code = rest ? &rest->code : &made.code;
	const struct insn *found = disassembly_find(code, instruction[1]);
	made.has = found ? find_loop(code, found - code->instructions.at) : NULL;
	if (rest && !made.has)
		return rest;
	decode_function_of(dataset, instruction, &made.code);
	vec_push(loops, made);
	return vec_last(loops);
}

static void loops_deinit(loop_vec *loops)
{
	vec_for_each(loop, loops) {
		disassembly_deinit(&loop->code);
		free(loop->has);
		vec_deinit(&loop->accesses);
	}
	vec_deinit(loops);
}

static int compare_loops(const void *left, const void *right)
{
	const struct loop *a = left, *b = right;
	return COMPARE(b->sum.cost, a->sum.cost)
		       ?: COMPARE(a->accesses.at->rank, b->accesses.at->rank);
}

/* One wide instruction may touch several fields. */
static void mark(const struct packing *packing, struct place place, const struct insn *instruction,
		 uint64_t bit, struct field_use *uses)
{
	const struct operand *memory = instruction ? insn_access(instruction) : NULL;
	uint64_t size = !memory ? 1 : instruction->repeats ? packing->size : MAX(memory->size, 1);
	for (size_t i = 0; i < packing->fields.len; i++)
		if (overlaps(&packing->fields.at[i], place.offset, size))
			uses[i].loops |= bit;
}

static void mark_loop(struct dataset *dataset, const struct loop *loop, const struct type *type,
		      const struct packing *packing, uint64_t bit, struct field_use *uses)
{
	vec_for_each(access, &loop->accesses)
		mark(packing, access->place, disassembly_find(&loop->code, access->instruction[1]),
		     bit, uses);
	for (size_t i = 0; i < loop->code.instructions.len; i++) {
		const struct insn *instruction = &loop->code.instructions.at[i];
		if (loop->has && !loop->has[i])
			continue;
		struct place place = type_set_accessed(
			dataset->types,
			site_of_instruction((uint64_t[]){ loop->function, instruction->vaddr }));
		if (place_enter(&place, type))
			mark(packing, place, instruction, bit, uses);
	}
}

/* How often each word of the field is accessed. */
static double frequency_of(const type_accesses *accesses, const struct movable *field)
{
	double events = 0;
	vec_for_each(access, accesses)
		events += overlaps(field, access->place.offset, 1) ? (double)access->sum.events : 0;
	return events * 8 / (double)MAX(field->end - field->offset, 8);
}

/* What a costly loop leaves to a function that it calls is cheap only while it shares a line with
 * the rest. It shows by being as frequent, or by the cost that counts for the member's own struct.
 */
static void mark_callees(const struct field_evidence *evidence, const struct struct_use *use,
			 const type_accesses *accesses, double cost, const struct packing *packing,
			 struct field_use *uses)
{
	SCOPED(doubts_deinit) struct doubts doubts;
	doubts_init(&doubts, evidence->profile, use);
	double most = 0;
	vec_for_each(field, &packing->fields)
		most = MAX(most, frequency_of(accesses, field));
	for (size_t i = 0; i < packing->fields.len; i++) {
		const struct movable *field = &packing->fields.at[i];
		if (uses[i].loops)
			continue;
		const struct type *type = field->members->type;
		while (type->element)
			type = type->element;
		struct access_sum doubt = doubts_about(&doubts, field->offset, field->end);
		if (frequency_of(accesses, field) * LESSER > most ||
		    (type->kind == TYPE_STRUCT &&
		     (doubt.cost - doubts.anywhere.cost) * LESSER > cost))
			uses[i].loops = 1;
		else
			uses[i].in_doubt = doubt.samples;
	}
}

/* It only stores, and seldom. Its cost is that of page faults, whatever the layout is. */
static bool is_set_up(struct access_sum loop, struct access_sum all)
{
	return !loop.loads && !loop.undirected && all.loads &&
	       (all.events ? loop.events * LESSER < all.events
			   : loop.cost * LESSER < all.cost * (LESSER - 1));
}

void field_use_find_loops(const struct field_evidence *evidence, const struct struct_use *use,
			  const struct packing *packing, struct field_use *uses)
{
	SCOPED(loops_deinit) loop_vec loops = { 0 };
	SCOPED(vec_release) type_accesses accesses = { 0 };
	struct access_sum all = { 0 };
	vec_for_each(each, &evidence->by_instruction) {
		struct type_access access = *each;
		if (!place_enter(&access.place, use->type))
			continue;
		vec_push(&accesses, access);
		access_sum_add(&all, access.sum);
		struct loop *loop = loop_of(evidence->dataset, &loops, access.instruction);
		if (loop) {
			vec_push(&loop->accesses, access);
			access_sum_add(&loop->sum, access.sum);
		}
	}
	if (all.samples < FEWEST_IN_STRUCT || !all.cost)
		return;
	vec_sort(&loops, compare_loops);
	double left = all.cost, first = 0;
	unsigned count = 0;
	vec_for_each(loop, &loops) {
		if (loop->sum.cost * LESSER < first && left * UNEXPLAINED < all.cost)
			break;
		left -= loop->sum.cost;
		if (is_set_up(loop->sum, all))
			continue;
		first = MAX(first, loop->sum.cost);
		mark_loop(evidence->dataset, loop, use->type, packing,
			  BIT(MIN(count, MOST_LOOPS - 1)), uses);
		count++;
	}
	if (count)
		mark_callees(evidence, use, &accesses, all.cost, packing, uses);
}

double field_use_find_sharing(const struct field_evidence *evidence, const struct type *type,
			      const struct packing *packing, struct field_use *uses)
{
	if (!evidence->sharing.lines.len)
		return 0;
	SCOPED(rowmap_deinit) struct rowmap offsets; /* by value of the key `field` */
	rowmap_init(&offsets, KEY_MOST_WORDS, 1);
	vec_for_each(access, &evidence->profile->accesses) {
		struct place place = access->place;
		SCOPED(buffer_deinit) struct buffer name = { 0 };
		if (place_enter(&place, type) && place_put_field(access->place, &name))
			*rowmap_at(
				&offsets,
				(uint64_t[]){ dataset_name_id(evidence->dataset, buffer_str(&name)),
					      access->place.type->shape }) = place.offset;
	}
	double share = 0;
	vec_for_each(line, &evidence->sharing.lines) {
		bool is_ours = false;
		for (const struct line_access *at = line->at; at < line->at + line->len; at++) {
			const uint64_t *offset = rowmap_get(&offsets, at->field);
			if (!offset || !(line->verdict & at->shares & VERDICT_FALSE))
				continue;
			for (size_t i = 0; i < packing->fields.len; i++) {
				if (overlaps(&packing->fields.at[i], *offset, 1)) {
					is_ours = uses[i].contended = true;
					uses[i].writers |= at->writes ? BIT(at->tid % 64) : 0;
				}
			}
		}
		share += is_ours ? sharing_share(&evidence->sharing, line) : 0;
	}
	return share;
}
