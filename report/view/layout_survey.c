#include "report/view/layout_survey.h"

#include "decode/level/data_src.h"

/* Their values mean nothing outside memrep, so they are not among the keys that users can sort by.
 */
static const struct key place_key = { .name = "type",
				      .needs = TYPE_COLUMNS,
				      .two_words = true,
				      .param = TYPE_PART_PLACE,
				      .fill = fill_type };
static const struct key evidence_key = {
	.name = "type", .needs = TYPE_COLUMNS, .two_words = true, .fill = fill_evidence
};

enum { BY_PLACE, BY_OP, BY_OBJECT, BY_EVIDENCE };

void heat_add(struct heat *sum, struct heat more)
{
	sum->samples += more.samples;
	sum->loads += more.loads;
	sum->stores += more.stores;
	sum->undirected += more.undirected;
	sum->cost += more.cost;
}

static struct heat heat_of(const struct result *result, size_t row, bool has_latency)
{
	struct tally tally = result_tally(result, row);
	uint64_t op = *result_key(result, row, BY_OP);
	op = op == VALUE_UNKNOWN ? 0 : op & (OP_LOAD | OP_STORE);
	return (struct heat){ tally.samples, op == OP_LOAD ? tally.samples : 0,
			      op == OP_STORE ? tally.samples : 0,
			      op == OP_LOAD || op == OP_STORE ? 0 : tally.samples,
			      (double)(has_latency ? tally_cycles(tally) : tally_events(tally)) };
}

struct drawing *survey_drawing(struct survey *survey, const struct type *type)
{
	vec_for_each(drawing, &survey->drawings)
		if (drawing->type->shape == type->shape)
			return drawing;
	vec_push(&survey->drawings, (struct drawing){ .type = type });
	return vec_last(&survey->drawings);
}

static int compare_drawings(const void *left, const void *right)
{
	const struct drawing *a = left, *b = right;
	int order = COMPARE(b->heat.cost, a->heat.cost);
	order = order ?: COMPARE(b->heat.samples, a->heat.samples);
	order = order ?: strcmp(a->type->name, b->type->name);
	return order ?: COMPARE(a->type->shape, b->type->shape);
}

static void add_spot(struct survey *survey, struct spot spot)
{
	const struct type *type = spot.place.type;
	vec_push(&survey->spots, spot);
	heat_add(&survey->all, spot.heat);
	if (!type || type->kind != TYPE_STRUCT) {
		heat_add(type ? &survey->scalar : &survey->unknown, spot.heat);
		return;
	}
	struct drawing *drawing = survey_drawing(survey, type);
	heat_add(&drawing->heat, spot.heat);
	vec_push(&drawing->spots, spot);
}

struct error *survey_take(struct dataset *dataset, struct survey *survey, struct result **result)
{
	struct query query = { 0 };
	query_add_key(&query, &place_key);
	query_add_key(&query, &keys[KEY_OP]);
	query_add_key(&query, &keys[KEY_OBJECT]);
	query_add_key(&query, &evidence_key);
	TRY(aggregate(dataset, &query, result));
	for (size_t i = 0; i < dataset->events.len; i++)
		survey->has_latency |= result_span(*result, i).total.weight > 0;
	for (size_t row = 0; row < result_rows(*result); row++)
		add_spot(survey, (struct spot){ place_of_value(result_key(*result, row, BY_PLACE)),
						*result_key(*result, row, BY_OBJECT),
						*result_key(*result, row, BY_EVIDENCE),
						result_key(*result, row, BY_EVIDENCE)[1],
						heat_of(*result, row, survey->has_latency) });
	vec_sort(&survey->drawings, compare_drawings);
	return NULL;
}

void survey_deinit(struct survey *survey)
{
	vec_for_each(drawing, &survey->drawings)
		vec_deinit(&drawing->spots);
	vec_deinit(&survey->drawings);
	vec_deinit(&survey->spots);
}

static void add_if_within(struct doubts *doubts, struct spot spot, struct place place,
			  const struct member *parts, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		if (parts[i].type->shape != doubts->type->shape ||
		    !member_covers(&parts[i], place.offset))
			continue;
		spot.place = (struct place){ doubts->type, place.offset - parts[i].offset };
		vec_push(&doubts->outer, spot);
	}
}

/* For a spot of a type that may have the drawing's as a member, an element or a base. */
static void add_outer(struct doubts *doubts, struct spot spot)
{
	struct place place = spot.place;
	do {
		const struct type *type = place.type;
		add_if_within(doubts, spot, place, type->bases, type->base_count);
		add_if_within(doubts, spot, place, type->members, type->member_count);
		if (type->element)
			add_if_within(doubts, spot, place,
				      &(struct member){ .type = type->element }, 1);
	} while (place_descend(&place));
}

void doubts_init(struct doubts *doubts, const struct survey *survey, const struct drawing *drawing)
{
	*doubts = (struct doubts){ .type = drawing->type };
	SCOPED(rowmap_deinit) struct rowmap homes; /* the objects in which the type was seen */
	rowmap_init(&homes, 1, 0);
	vec_for_each(spot, &drawing->spots)
		rowmap_intern(&homes, &spot->object);
	vec_for_each(spot, &survey->spots) {
		const struct type *type = spot->place.type;
		if (spot->room < drawing->type->size)
			continue;
		bool near = !homes.len || rowmap_find(&homes, &spot->object) != ROWMAP_ABSENT;
		if (!type && (near || spot->evidence == EVIDENCE_NONE))
			heat_add(&doubts->anywhere, spot->heat);
		if (!type || type->shape == drawing->type->shape)
			continue;
		add_outer(doubts, *spot);
		if (near && spot->evidence != EVIDENCE_ADDRESS)
			vec_push(&doubts->inner, *spot);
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

struct heat doubts_about(const struct doubts *doubts, uint64_t offset, uint64_t end)
{
	struct heat heat = doubts->anywhere;
	vec_for_each(spot, &doubts->outer)
		if (spot->place.offset >= offset && spot->place.offset < end)
			heat_add(&heat, spot->heat);
	vec_for_each(spot, &doubts->inner)
		if (may_be(doubts->type, offset, spot->place))
			heat_add(&heat, spot->heat);
	return heat;
}
