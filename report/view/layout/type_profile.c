#include "report/view/layout/type_profile.h"

#include "decode/level/data_src.h"

/* A sample without a type may have been in any field, unless its variable or block is much too
 * small for the struct. Where the struct was seen only in other objects, some samples are cleared
 * too: the loader's, the C library's on its own data, a function's on its own frame, and those of a
 * member's type. A sample of an enclosing struct counts only in the member that holds this one. */

/* Its values mean nothing outside memrep, so it is not among the keys that users can sort by. */
static const struct key hint_key = {
	.name = "type", .needs = TYPE_COLUMNS, .two_words = true, .fill = fill_type_hint
};

/* Samples of time also land on instructions that are known to access no memory. It goes with the
 * key `op`, which brings data_src. */
static void fill_no_access(const struct key *key UNUSED, struct slice *slice, struct key_out out)
{
	for (size_t i = 0; i < slice->rows; i++)
		out.at[i * out.stride] = slice_is_only_work(slice, i) ||
					 (slice->capabilities & CAP_STALLS &&
					  slice_ip_is_exact(slice, i) && !slice_address(slice, i) &&
					  !data_src_aspect(slice_data_src(slice)[i], ASPECT_OP));
}

static const struct key no_access_key = { .name = "type",
					  .needs = TYPE_COLUMNS,
					  .fill = fill_no_access };

enum { BY_PLACE, BY_OP, BY_OBJECT, BY_HINT, BY_NO_ACCESS };
enum { BY_INSTRUCTION = BY_OP + 1 };

void access_sum_add(struct access_sum *sum, struct access_sum more)
{
	sum->samples += more.samples;
	sum->loads += more.loads;
	sum->stores += more.stores;
	sum->undirected += more.undirected;
	sum->cost += more.cost;
	sum->stall += more.stall;
	sum->modelled += more.modelled;
	sum->events += more.events;
}

static struct access_sum sum_of(const struct type_profile *profile, const struct result *result,
				size_t row)
{
	const struct event *event = &result->dataset->events.at[result_event(result, row)];
	struct tally tally = result_tally(result, row);
	uint64_t op = *result_key(result, row, BY_OP);
	op = op == VALUE_UNKNOWN ? 0 : op & (OP_LOAD | OP_STORE);
	/* A decoded instruction does both. A PMU that says both does not know which. */
	if (op == (OP_LOAD | OP_STORE) && !event_has(event, CAP_STALLS))
		op = 0;
	uint64_t cost = profile->has_latency ? tally_cycles(tally) : tally_events(tally);
	if (!dataset_counts_time(result->dataset, event))
		tally.time = tally.stall = tally.modelled = 0;
	if (profile->has_time)
		cost = tally.time;
	uint64_t step = profile->step ?: 1;
	return (struct access_sum){ tally.samples,
				    op & OP_LOAD ? tally.samples : 0,
				    op & OP_STORE ? tally.samples : 0,
				    op ? 0 : tally.samples,
				    (double)(step * cost),
				    step * tally.stall,
				    step * tally.modelled,
				    event_has(event, CAP_STALLS) ? 0 : step * tally_events(tally) };
}

struct struct_use *type_profile_struct(struct type_profile *profile, const struct type *type)
{
	vec_for_each(use, &profile->structs)
		if (use->type->shape == type->shape)
			return use;
	vec_push(&profile->structs, (struct struct_use){ .type = type });
	return vec_last(&profile->structs);
}

static int compare_uses(const void *left, const void *right)
{
	const struct struct_use *a = left, *b = right;
	int order = COMPARE(b->sum.cost, a->sum.cost);
	order = order ?: COMPARE(b->sum.samples, a->sum.samples);
	order = order ?: strcmp(a->type->name, b->type->name);
	return order ?: COMPARE(a->type->shape, b->type->shape);
}

static void add_access(struct type_profile *profile, struct type_access access)
{
	const struct type *type = access.place.type;
	vec_push(&profile->accesses, access);
	access_sum_add(&profile->all, access.sum);
	if (!type || type->kind != TYPE_STRUCT) {
		access_sum_add(type ? &profile->scalar : &profile->unknown, access.sum);
		return;
	}
	struct struct_use *use = type_profile_struct(profile, type);
	access_sum_add(&use->sum, access.sum);
	vec_push(&use->accesses, access);
}

struct query type_profile_query(const struct dataset *dataset)
{
	struct query query = { .keys = { &place_key, &keys[KEY_OP], &keys[KEY_OBJECT], &hint_key },
			       .key_count = BY_HINT + 1,
			       .times = dataset_has_time(dataset) };
	if (dataset_has(dataset, CAP_STALLS) || dataset_has(dataset, CAP_MODELLED_TIME))
		query_add_key(&query, &no_access_key);
	return query;
}

static void type_profile_read(const struct result *result, struct type_profile *profile)
{
	bool samples_time = result->query.key_count > BY_NO_ACCESS;
	profile->has_latency = result_total(result).weight > 0;
	profile->has_time = result_total(result).time > 0;
	for (size_t row = 0; row < result_rows(result); row++)
		if (!samples_time || !*result_key(result, row, BY_NO_ACCESS))
			add_access(profile, (struct type_access){
						    .place = place_of_value(
							    result_key(result, row, BY_PLACE)),
						    .object = *result_key(result, row, BY_OBJECT),
						    .hint = *result_key(result, row, BY_HINT),
						    .room = result_key(result, row, BY_HINT)[1],
						    .sum = sum_of(profile, result, row) });
	uint64_t unseen = ((profile->step ?: 1) - 1) * result_total(result).time;
	profile->whole =
		profile->has_time ? (double)(result_run_time(result) + unseen) : profile->all.cost;
	vec_sort(&profile->structs, compare_uses);
}

struct error *type_profile_make(struct dataset *dataset, struct type_profile *profile,
				struct result **result)
{
	struct query query = type_profile_query(dataset);
	TRY(aggregate(dataset, &query, result));
	type_profile_read(*result, profile);
	return NULL;
}

void type_profile_deinit(struct type_profile *profile)
{
	vec_for_each(use, &profile->structs)
		vec_deinit(&use->accesses);
	vec_deinit(&profile->structs);
	vec_deinit(&profile->accesses);
}

struct query type_instructions_query(const struct dataset *dataset)
{
	return (struct query){ .keys = { &place_key, &keys[KEY_OP], &keys[KEY_SYMOFF] },
			       .key_count = BY_INSTRUCTION + 1,
			       .times = dataset_has_time(dataset) };
}

void type_instructions_read(const struct type_profile *profile, const struct result *result,
			    type_accesses *out)
{
	for (size_t row = 0; row < result_rows(result); row++) {
		const uint64_t *instruction = result_key(result, row, BY_INSTRUCTION);
		struct type_access access = { .place = place_of_value(
						      result_key(result, row, BY_PLACE)),
					      .sum = sum_of(profile, result, row),
					      .instruction = { instruction[0], instruction[1] },
					      .rank = row };
		if (access.place.type && access.place.type->kind == TYPE_STRUCT)
			vec_push(out, access);
	}
}

void type_profile_read_both(const struct result *result, uint64_t step,
			    struct type_profile *profile, type_accesses *by_instruction)
{
	size_t last = result->query.key_count - 1;
	SCOPED(result_release) struct result *places = result_coarsen(result, 0, last);
	profile->step = step;
	type_profile_read(places, profile);
	SCOPED(result_release)
	struct result *instructions = result_begin(result, BY_INSTRUCTION, &keys[KEY_SYMOFF]);
	size_t shared = instructions->key_offsets[BY_INSTRUCTION];
	for (size_t row = 0; row < result_rows(result); row++) {
		uint64_t words[1 + (BY_INSTRUCTION + 1) * KEY_MOST_WORDS];
		memcpy(words, result_words(result, row), shared * sizeof(*words));
		memcpy(words + shared, result_key(result, row, last),
		       KEY_MOST_WORDS * sizeof(*words));
		result_add(instructions, result_group(instructions, words), result, row);
	}
	result_end(instructions, result);
	type_instructions_read(profile, instructions, by_instruction);
}

static void add_if_within(struct doubts *doubts, struct type_access access, struct place place,
			  const struct member *parts, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		if (parts[i].type->shape != doubts->type->shape ||
		    !member_covers(&parts[i], place.offset))
			continue;
		access.place = (struct place){ doubts->type, place.offset - parts[i].offset };
		vec_push(&doubts->outer, access);
	}
}

/* For an access of a type that may have the struct as a member, an element or a base. */
static void add_outer(struct doubts *doubts, struct type_access access)
{
	struct place place = access.place;
	do {
		const struct type *type = place.type;
		add_if_within(doubts, access, place, type->bases, type->base_count);
		add_if_within(doubts, access, place, type->members, type->member_count);
		if (type->element)
			add_if_within(doubts, access, place,
				      &(struct member){ .type = type->element }, 1);
	} while (place_descend(&place));
}

void doubts_init(struct doubts *doubts, const struct type_profile *profile,
		 const struct struct_use *use)
{
	*doubts = (struct doubts){ .type = use->type };
	SCOPED(rowmap_deinit) struct rowmap homes; /* the objects in which the type was seen */
	rowmap_init(&homes, 1, 0);
	vec_for_each(access, &use->accesses)
		rowmap_intern(&homes, &access->object);
	vec_for_each(access, &profile->accesses) {
		const struct type *type = access->place.type;
		if (access->room < use->type->size)
			continue;
		bool near = !homes.len || rowmap_find(&homes, &access->object) != ROWMAP_ABSENT;
		if (!type && (near || access->hint == HINT_NONE))
			access_sum_add(&doubts->anywhere, access->sum);
		if (!type || type->shape == use->type->shape)
			continue;
		add_outer(doubts, *access);
		if (near && access->hint != HINT_ADDRESS)
			vec_push(&doubts->inner, *access);
	}
}

void doubts_deinit(struct doubts *doubts)
{
	vec_deinit(&doubts->inner);
	vec_deinit(&doubts->outer);
}

/* Whether the member at `offset` may be that place: its type starts there, or so far before. */
static bool may_be(const struct type *type, uint64_t offset, struct place place)
{
	return place_holds((struct place){ type, offset }, place.type) ||
	       (place.offset <= offset &&
		place_holds((struct place){ type, offset - place.offset }, place.type));
}

struct access_sum doubts_about(const struct doubts *doubts, uint64_t offset, uint64_t end)
{
	struct access_sum sum = doubts->anywhere;
	vec_for_each(access, &doubts->outer)
		if (access->place.offset >= offset && access->place.offset < end)
			access_sum_add(&sum, access->sum);
	vec_for_each(access, &doubts->inner)
		if (may_be(doubts->type, offset, access->place))
			access_sum_add(&sum, access->sum);
	return sum;
}
