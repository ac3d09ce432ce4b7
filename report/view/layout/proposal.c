#include "report/view/layout/proposal.h"

enum {
	LEAST_STALL = 20,	   /* percent: code that waits less gains little from fewer lines */
	LEAST_SHARING = 1,	   /* percent */
	LEAST_SAVED = 32,	   /* one part in so many of the size */
	SMALL_VARIABLE = 32 << 10, /* it stays in L1 in any layout */
	COLD_RANK = 2 * MOST_LOOPS,
};

static uint64_t loops_of(const struct proposal *proposal, const struct movable *field)
{
	for (size_t i = 0; i < proposal->old.fields.len; i++)
		if (proposal->old.fields.at[i].members == field->members)
			return proposal->uses[i].loops;
	return 0;
}

uint64_t proposal_lines(const struct proposal *proposal, const struct packing *packing,
			uint64_t loops)
{
	uint64_t lines = 0, next = 0;
	vec_for_each(field, &packing->fields) {
		if (!(loops_of(proposal, field) & loops))
			continue;
		uint64_t end = (MAX(field->end, field->offset + 1) - 1) / proposal->line_size + 1;
		lines += end - MAX(next, field->offset / proposal->line_size);
		next = end;
	}
	return lines;
}

/* What one pass of each costly loop fetches. */
static uint64_t lines_fetched(const struct proposal *proposal, const struct packing *packing)
{
	uint64_t lines = 0;
	for (unsigned loop = 0; loop < MOST_LOOPS; loop++)
		lines += proposal_lines(proposal, packing, BIT(loop));
	return lines;
}

static void drop_parts(struct proposal *proposal)
{
	while (proposal->part_count)
		packing_deinit(&proposal->parts[--proposal->part_count].packing);
}

/* The first keeps the bases and the alignment. */
static struct packing *add_part(struct proposal *proposal, const char *suffix)
{
	struct struct_part *part = &proposal->parts[proposal->part_count++];
	*part = (struct struct_part){ suffix,
				      *suffix ? (struct packing){ .align = 1 } : proposal->old };
	memset(&part->packing.fields, 0, sizeof(part->packing.fields));
	return &part->packing;
}

/* Puts each loop's fields side by side, unless that only adds holes. */
static bool arrange(const struct proposal *proposal, struct packing *packing)
{
	if (!packing_arrange(packing))
		return false;
	uint64_t size = packing->size, lines = lines_fetched(proposal, packing);
	vec_for_each(field, &packing->fields) {
		uint64_t loops = loops_of(proposal, field);
		bool large = field->end - field->offset > proposal->line_size;
		field->rank = loops ? __builtin_ctzll(loops) + (large ? MOST_LOOPS : 0) : COLD_RANK;
	}
	if (packing_arrange(packing)) {
		uint64_t fetched = lines_fetched(proposal, packing);
		if (fetched < lines || (fetched == lines && packing->size <= size))
			return true;
	}
	vec_for_each(field, &packing->fields)
		field->rank = 0;
	return packing_arrange(packing);
}

static bool reorder(struct proposal *proposal, bool waits)
{
	drop_parts(proposal);
	struct packing *packing = add_part(proposal, ""), *old = &proposal->old;
	vec_append(&packing->fields, &old->fields);
	if (!arrange(proposal, packing) || packing->size > old->size + old->size / LEAST_SAVED)
		return false;
	uint64_t before = lines_fetched(proposal, old), after = lines_fetched(proposal, packing);
	return (waits && after < before) ||
	       (packing->size < old->size &&
		(old->size - packing->size) * LEAST_SAVED >= old->size && after <= before);
}

/* The loops that are tied to this one by the fields that they share. */
static uint64_t group_of(const struct proposal *proposal, uint64_t loops)
{
	for (uint64_t before = 0; loops != before;) {
		before = loops;
		for (size_t i = 0; i < proposal->old.fields.len; i++)
			loops |= proposal->uses[i].loops & loops ? proposal->uses[i].loops : 0;
	}
	return loops;
}

static void add_pointer(struct proposal *proposal, uint64_t size)
{
	const char *name = "cold";
	vec_for_each(field, &proposal->old.fields)
		if (str_eq(field->members->name ?: "", name))
			name = "cold_fields";
	proposal->pointer_type = (struct type){ .kind = TYPE_POINTER, .size = size };
	proposal->pointer =
		(struct declared){ .name = name, .type = &proposal->pointer_type, .align = size };
	vec_push(&proposal->parts[0].packing.fields,
		 (struct movable){ .members = &proposal->pointer, .count = 1 });
}

/* It is worth the edits if it halves the struct, and does much better than another order. */
static bool split(struct proposal *proposal, uint64_t pointer_size)
{
	const struct packing *old = &proposal->old;
	uint64_t left = 0;
	for (size_t i = 0; i < old->fields.len; i++)
		left |= proposal->uses[i].loops;
	if (!left || !pointer_size)
		return false;
	SCOPED(packing_deinit) struct packing cold = { .align = 1 };
	while (left) {
		uint64_t group = proposal->by_pointer ? left : group_of(proposal, left & -left);
		size_t index = proposal->part_count;
		struct packing *hot = add_part(
			proposal, index ? arena_printf(&proposal->arena, "_%zu", index + 1) : "");
		for (size_t i = 0; i < old->fields.len; i++) {
			const struct movable *field = &old->fields.at[i];
			if (proposal->uses[i].loops & group || (field->last && !index))
				vec_push(&hot->fields, *field);
			else if (!proposal->uses[i].loops && !index)
				vec_push(&cold.fields, *field);
		}
		left &= ~group;
	}
	size_t hot_count = proposal->part_count;
	proposal->has_cold = cold.fields.len;
	if (proposal->has_cold) {
		struct packing *part = add_part(proposal, "_cold");
		vec_append(&part->fields, &cold.fields);
	}
	if (proposal->by_pointer)
		add_pointer(proposal, pointer_size);
	for (size_t i = 0; i < proposal->part_count; i++)
		if (!arrange(proposal, &proposal->parts[i].packing))
			return false;
	uint64_t size = proposal->parts[0].packing.size;
	return (hot_count > 1 || proposal->has_cold) && 2 * size <= old->size &&
	       3 * size <= 2 * type_reordered_size(proposal->type) &&
	       (!proposal->by_pointer || old->size > proposal->line_size);
}

/* Gives the fields of each set of writers their own lines. The others stay with their neighbours.
 */
static bool separate(struct proposal *proposal)
{
	struct packing *packing = add_part(proposal, "");
	SCOPED(u64_vec_deinit) u64_vec owners = { 0 };
	unsigned rank = 0;
	for (size_t i = 0; i < proposal->old.fields.len; i++) {
		struct movable field = proposal->old.fields.at[i];
		const struct field_use *use = &proposal->uses[i];
		/* The threads may be fighting within the field. */
		if (use->writers & (use->writers - 1) &&
		    (field.last || field.end - field.offset > 8))
			return false;
		if (use->contended) {
			for (rank = 0; rank < owners.len && owners.at[rank] != use->writers;)
				rank++;
			if (rank == owners.len) {
				vec_push(&owners, use->writers);
				field.align = proposal->line_size;
			}
		}
		field.rank = rank;
		vec_push(&packing->fields, field);
	}
	return packing_arrange(packing) &&
	       (owners.len > 1 || proposal->type->align < proposal->line_size);
}

/* Such an object cannot be found by an index. */
static bool stands_alone(const struct proposal *proposal, const struct struct_use *use)
{
	double alone = 0;
	vec_for_each(access, &use->accesses)
		alone += access->room / 2 < use->type->size ? access->sum.cost : 0;
	return 2 * alone > use->sum.cost || vec_last(&proposal->old.fields)->last ||
	       type_is_linked(use->type);
}

static bool stalls(struct access_sum sum)
{
	return 100 * sum.stall >= LEAST_STALL * sum.modelled;
}

/* The loads are also judged alone, because the page faults of the first stores are no stalls. */
static bool waits_for_memory(const struct struct_use *use)
{
	double small = 0;
	struct access_sum loads = { 0 };
	vec_for_each(access, &use->accesses) {
		if (access->hint == HINT_ADDRESS &&
		    access->room < MAX(SMALL_VARIABLE, 2 * use->type->size))
			small += access->sum.cost;
		if (access->sum.loads)
			access_sum_add(&loads, access->sum);
	}
	return 2 * small < use->sum.cost && (stalls(use->sum) || (loads.stall && stalls(loads)));
}

static enum proposal_kind choose(struct proposal *proposal, const struct field_evidence *evidence,
				 const struct struct_use *use)
{
	struct type_source source = type_source(use->type);
	if (source.of_system || field_use_is_runtimes(evidence, use->type) ||
	    !packing_init(&proposal->old, use->type))
		return PROPOSAL_NONE;
	proposal->uses =
		arena_alloc(&proposal->arena, proposal->old.fields.len * sizeof(*proposal->uses));
	field_use_find_loops(evidence, use, &proposal->old, proposal->uses);
	if (field_use_find_sharing(evidence, use->type, &proposal->old, proposal->uses) >=
	    LEAST_SHARING)
		return separate(proposal) ? PROPOSAL_SEPARATE : PROPOSAL_NONE;
	/* A member that has its line by request was put there to be apart. */
	for (size_t i = 0; i < proposal->old.fields.len; i++)
		if (proposal->uses[i].contended ||
		    proposal->old.fields.at[i].members->align >= proposal->line_size)
			return PROPOSAL_NONE;
	bool waits = waits_for_memory(use);
	proposal->by_pointer = stands_alone(proposal, use);
	if (waits && split(proposal, source.pointer_size))
		return PROPOSAL_SPLIT;
	return reorder(proposal, waits) ? PROPOSAL_REORDER : PROPOSAL_NONE;
}

void proposal_init(struct proposal *proposal, const struct field_evidence *evidence,
		   const struct struct_use *use, uint64_t line_size)
{
	*proposal = (struct proposal){ .type = use->type, .line_size = line_size };
	proposal->kind = choose(proposal, evidence, use);
}

void proposal_deinit(struct proposal *proposal)
{
	drop_parts(proposal);
	packing_deinit(&proposal->old);
	arena_deinit(&proposal->arena);
}
