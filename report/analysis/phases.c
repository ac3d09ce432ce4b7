#include "report/analysis/phases.h"

#include <math.h>

#include "decode/level/data_src.h"
#include "report/query/field.h"

enum { MOST_DRAWN = 1 << 15, USUAL_EVENTS = 4, SHORTEST_RUN_NS = 20 * 1000 * 1000 };
/* The heaviest values of a trait have a category each, and the rest share the others. */
enum { OWN_CATEGORIES = CATEGORIES * 3 / 4 };

/* Those of TRAIT_FUNCTION are the key's, or this plus a binary's ID. */
#define UNNAMED_CODE (UINT64_MAX << 32)
/* The values of TRAIT_BEHAVIOUR. */
enum { DOES_WORK, DOES_ACCESS, DOES_FAULT, DOES_SYSTEM_CALL, DOES_KERNEL, DOES_FIRST_TIER };

struct drawn {
	uint64_t order; /* what they are being sorted by */
	uint64_t time, values[FEATURES];
	double priority, weight;
	float stalled;	/* the part of the weight that is modelled stall */
	uint32_t stall; /* the behaviour of that part */
};

/* Priority sampling: a sample's priority is its weight over a random number up to 1, and those
 * above a rising threshold are kept. A lighter one stands for as much as the threshold. */
struct draw {
	_Atomic double threshold;
	VEC(struct drawn) drawn;
	const struct input *input;
	bool has_several_inputs;
};

struct phase_finder {
	struct key chosen; /* first, so that its fill function finds the rest */
	struct filter filter;
	struct sweep sweep;
	struct dataset *dataset;
	bool by_time;
	size_t most;
	pthread_mutex_t lock;
	struct draw *draws; /* by event; by time there is only the first */
};

static struct draw *draw_of(const struct phase_finder *finder, size_t event)
{
	return &finder->draws[finder->by_time ? 0 : event];
}

/* The columns whose product is a sample's weight. */
struct weighing {
	const uint64_t *amount, *factor;
	uint64_t least;
};

static struct weighing weighing_of(const struct phase_finder *finder, struct slice *slice)
{
	const struct dataset *dataset = finder->dataset;
	if (!finder->by_time)
		return (struct weighing){ slice->batch->col[COL_PERIOD],
					  slice->batch->col[COL_WEIGHT1], 1 };
	bool counts = dataset_counts_time(dataset, &dataset->events.at[slice->event]);
	return (struct weighing){ .amount = counts ? slice_time(slice) : NULL };
}

static inline double at_least(const uint64_t *column, size_t row, uint64_t least)
{
	int64_t value = column ? (int64_t)column[row] : 0; /* unknown is negative */
	return (double)MAX(value, (int64_t)least);
}

static inline double weight_of(struct weighing weighing, size_t row)
{
	return at_least(weighing.amount, row, weighing.least) * at_least(weighing.factor, row, 1);
}

static inline double random_of(const struct batch *batch, size_t row)
{
	uint64_t hash = hash_fold(batch->col[COL_TIME][row], batch_value(batch, COL_IP, row, 0));
	return (double)(int64_t)((hash_mix(0, hash_mix(0, hash)) >> 11) + 1) * 0x1p-53;
}

static void fill_chosen(const struct key *key, struct slice *slice, struct key_out out)
{
	const struct phase_finder *finder = (const struct phase_finder *)key;
	struct weighing weighing = weighing_of(finder, slice);
	/* A little less, lest rounding here decide what take() would decide otherwise. */
	double threshold = 0.999 * draw_of(finder, slice->event)->threshold;
	const uint64_t *times = slice->batch->col[COL_TIME];
	for (size_t i = 0; i < slice->rows; i++)
		out.at[i * out.stride] =
			times && times[i] != VALUE_UNKNOWN &&
			weight_of(weighing, i) > threshold * random_of(slice->batch, i);
}

static void thin_out(struct draw *draw, size_t most)
{
	if (draw->drawn.len <= most)
		return;
	/* A positive double's bits are in its own order. */
	vec_for_each(drawn, &draw->drawn) {
		memcpy(&drawn->order, &drawn->priority, sizeof(drawn->order));
		drawn->order = ~drawn->order;
	}
	vec_radix_sort(&draw->drawn);
	draw->threshold = draw->drawn.at[most].priority;
	while (draw->drawn.len && vec_last(&draw->drawn)->priority <= draw->threshold)
		draw->drawn.len--;
}

static uint64_t tier_of(struct slice *slice, size_t row)
{
	enum tier tier = place_tier(data_src_place(slice_data_src(slice)[row]));
	return tier == TIER_UNKNOWN ? VALUE_UNKNOWN : DOES_FIRST_TIER + tier;
}

static uint64_t behaviour_of(const struct phase_finder *finder, struct slice *slice, size_t row)
{
	if (!finder->by_time)
		return tier_of(slice, row);
	uint64_t activity = batch_value(slice->batch, COL_ACTIVITY, row, VALUE_UNKNOWN);
	if (activity != ACTIVITY_USER)
		return activity < ACTIVITIES ? DOES_FAULT + activity - ACTIVITY_PAGE_FAULT
					     : VALUE_UNKNOWN;
	if (!(slice->capabilities & (CAP_STALLS | CAP_MODELLED_TIME)))
		return VALUE_UNKNOWN;
	return slice_measures_access(slice, row) ? DOES_ACCESS : DOES_WORK;
}

static struct error *take(void *context, size_t worker UNUSED, struct slice *slice)
{
	struct phase_finder *finder = context;
	struct weighing weighing = weighing_of(finder, slice);
	uint64_t functions[SCAN_ROWS], objects[SCAN_ROWS];
	keys[KEY_SYM].fill(&keys[KEY_SYM], slice, (struct key_out){ functions, 1 });
	keys[KEY_DATA].fill(&keys[KEY_DATA], slice, (struct key_out){ objects, 1 });
	const uint64_t *stalls = dataset_models_time(finder->dataset) ? slice_stall(slice) : NULL;
	struct drawn rows[SCAN_ROWS];
	for (size_t i = 0; i < slice->rows; i++) {
		uint32_t binary = slice_code(slice)[i].binary;
		if (functions[i] == VALUE_UNKNOWN && binary != SITE_NONE)
			functions[i] = UNNAMED_CODE + binary;
		double weight = weight_of(weighing, i);
		uint64_t stall = stalls ? tier_of(slice, i) : VALUE_UNKNOWN;
		rows[i] = (struct drawn){
			.time = slice->batch->col[COL_TIME][i],
			.values = { functions[i], objects[i], behaviour_of(finder, slice, i) },
			.priority = weight / random_of(slice->batch, i),
			.weight = weight,
			.stalled = stall == VALUE_UNKNOWN
					   ? 0
					   : (float)fmin(at_least(stalls, i, 0) / weight, 1),
			.stall = stall,
		};
	}
	struct draw *draw = draw_of(finder, slice->event);
	pthread_mutex_lock(&finder->lock);
	draw->has_several_inputs |= draw->input && draw->input != slice->input;
	draw->input = slice->input;
	for (size_t i = 0; i < slice->rows; i++)
		if (rows[i].priority > draw->threshold)
			vec_push(&draw->drawn, rows[i]);
	if (draw->drawn.len >= 2 * finder->most)
		thin_out(draw, finder->most);
	pthread_mutex_unlock(&finder->lock);
	return NULL;
}

struct phase_finder *phase_finder_create(struct dataset *dataset)
{
	struct phase_finder *finder = xcalloc(1, sizeof(*finder));
	finder->chosen = (struct key){ "chosen",
				       .needs = BIT(COL_TIME) | BIT(COL_IP) | BIT(COL_WEIGHT1) |
						slice_time_columns(dataset),
				       .fill = fill_chosen };
	struct condition *condition = filter_add(&finder->filter, &finder->chosen);
	vec_push(&condition->ranges, (struct value_range){ 1, 1 });
	finder->sweep = (struct sweep){ .columns = keys[KEY_DATA].needs | JOIN_COLUMNS,
					.filter = &finder->filter,
					.finds_times = true,
					.visit = take,
					.context = finder };
	finder->dataset = dataset;
	finder->by_time = dataset_has_time(dataset);
	finder->most =
		1 + (size_t)MOST_DRAWN * USUAL_EVENTS / MAX(dataset->events.len, USUAL_EVENTS);
	pthread_mutex_init(&finder->lock, NULL);
	finder->draws = xcalloc(dataset->events.len + 1, sizeof(*finder->draws));
	return finder;
}

void phase_finder_release(struct phase_finder **guarded)
{
	struct phase_finder *finder = *guarded;
	for (size_t i = 0; i <= finder->dataset->events.len; i++)
		vec_deinit(&finder->draws[i].drawn);
	free(finder->draws);
	filter_deinit(&finder->filter);
	pthread_mutex_destroy(&finder->lock);
	free(finder);
}

const struct sweep *phase_finder_sweep(const struct phase_finder *finder)
{
	return &finder->sweep;
}

/* Puts them in order of time, each with the weight that it stands for and one behaviour. */
static void settle(struct draw *draw, size_t most)
{
	thin_out(draw, most);
	for (size_t i = 0, count = draw->drawn.len; i < count; i++) {
		struct drawn *drawn = &draw->drawn.at[i];
		drawn->weight = fmax(drawn->weight, draw->threshold);
		struct drawn stall = *drawn;
		stall.values[TRAIT_BEHAVIOUR] = drawn->stall;
		stall.weight *= drawn->stalled;
		drawn->weight -= stall.weight;
		if (drawn->weight <= 0)
			*drawn = stall;
		else if (stall.weight > 0)
			vec_push(&draw->drawn, stall);
	}
	/* So that ties do not depend on how threads ran. */
	vec_for_each(drawn, &draw->drawn)
		memcpy(&drawn->order, &drawn->priority, sizeof(drawn->order));
	vec_radix_sort(&draw->drawn);
	vec_for_each(drawn, &draw->drawn)
		drawn->order = drawn->time;
	vec_radix_sort(&draw->drawn);
}

struct ranked {
	double weight;
	size_t arrival;
	uint64_t value;
};

typedef VEC(struct ranked) ranking;

static int compare_ranked(const void *left, const void *right)
{
	const struct ranked *a = left, *b = right;
	return COMPARE(b->weight, a->weight) ?: COMPARE(a->arrival, b->arrival);
}

/* The trait's values by falling weight. */
static ranking rank(const struct drawn *drawn, size_t count, enum trait trait)
{
	SCOPED(rowmap_deinit) struct rowmap seen;
	rowmap_init(&seen, 1, 0);
	ranking values = { 0 };
	for (size_t i = 0; i < count; i++) {
		size_t index = rowmap_intern(&seen, &drawn[i].values[trait]);
		if (index >= values.len)
			vec_push(&values, (struct ranked){ 0, index, drawn[i].values[trait] });
		values.at[index].weight += drawn[i].weight;
	}
	vec_sort(&values, compare_ranked);
	return values;
}

static struct change_points find_changes(const struct draw *draw)
{
	size_t count = draw->drawn.len;
	SCOPED(free_ptr)
	struct observation *observations = xcalloc(count + 1, sizeof(*observations));
	for (enum trait trait = 0; (int)trait < FEATURES; trait++) {
		SCOPED(vec_release) ranking values = rank(draw->drawn.at, count, trait);
		SCOPED(rowmap_deinit) struct rowmap places;
		rowmap_init(&places, 1, 0);
		vec_for_each(value, &values)
			rowmap_intern(&places, &value->value);
		for (size_t i = 0; i < count; i++) {
			const struct drawn *drawn = &draw->drawn.at[i];
			size_t place = rowmap_find(&places, &drawn->values[trait]);
			observations[i].time = drawn->time;
			observations[i].weight = drawn->weight;
			observations[i].categories[trait] =
				place < OWN_CATEGORIES
					? place
					: OWN_CATEGORIES + place % (CATEGORIES - OWN_CATEGORIES);
		}
	}
	return change_points_find(observations, count);
}

static const char *name_of(const struct phase_finder *finder, enum trait trait, uint64_t value,
			   struct arena *arena)
{
	static const char *const behaviours[] = { "work", "loads and stores", "page faults",
						  "system calls", "the kernel" };
	if (trait == TRAIT_FUNCTION && value >= UNNAMED_CODE)
		return arena_printf(arena, "code in %s",
				    key_keep_label(&keys[KEY_DSO], finder->dataset,
						   &(uint64_t){ value - UNNAMED_CODE }, arena));
	if (trait != TRAIT_BEHAVIOUR)
		return key_keep_label(&keys[trait == TRAIT_DATA ? KEY_DATA : KEY_SYM],
				      finder->dataset, &value, arena);
	if (value < DOES_FIRST_TIER)
		return behaviours[value];
	return arena_printf(arena, "%s%s", field_of_tier(value - DOES_FIRST_TIER)->heading,
			    finder->by_time ? " stalls" : "");
}

static double sum_weights(const struct drawn *drawn, size_t count)
{
	double sum = 0;
	for (size_t i = 0; i < count; i++)
		sum += drawn[i].weight;
	return sum;
}

/* From the samples that its --time selects. */
static void describe(const struct phase_finder *finder, const struct draw *draw,
		     struct arena *arena, struct phase *phase)
{
	uint64_t start = draw->input->start + phase->start;
	size_t first = start ? vec_count_up_to(&draw->drawn, start - 1) : 0;
	size_t count = vec_count_up_to(&draw->drawn, draw->input->start + phase->stop - 1);
	count -= MIN(first, count);
	double weight = sum_weights(draw->drawn.at + first, count);
	phase->share = 100 * weight / sum_weights(draw->drawn.at, draw->drawn.len);
	for (enum trait trait = 0; (int)trait < FEATURES; trait++) {
		SCOPED(vec_release) ranking values = rank(draw->drawn.at + first, count, trait);
		struct leader *leader = phase->leaders[trait];
		vec_for_each(value, &values)
			if (value->value != VALUE_UNKNOWN && leader < phase->leaders[trait] + 2)
				*leader++ = (struct leader){ name_of(finder, trait, value->value,
								     arena),
							     100 * value->weight / weight };
	}
}

/* Milliseconds, or less if the shortest phase needs it. */
static uint64_t choose_unit(const struct draw *draw, const struct change_points *changes,
			    unsigned *decimals)
{
	enum { LEAST_STEPS = 20 };
	uint64_t unit = 1000000;
	*decimals = 3;
	for (size_t i = 0, first = 0; i < changes->count; first = changes->ends[i++]) {
		uint64_t length =
			draw->drawn.at[changes->ends[i] - 1].time - draw->drawn.at[first].time;
		for (; unit > 1 && unit * LEAST_STEPS > length; unit /= 10)
			++*decimals;
	}
	return unit;
}

/* Phases meet, unless a long pause lies between them. Samples that were not drawn may lie in it. */
static void place_cut(const struct draw *draw, size_t cut, uint64_t unit, struct phase *before)
{
	enum { LONG_PAUSE = 20 }; /* of which so many make the run */
	const struct input *input = draw->input;
	uint64_t last = draw->drawn.at[cut - 1].time - input->start;
	uint64_t next = draw->drawn.at[cut].time - input->start;
	uint64_t stop = last - last % unit + unit, start = next - next % unit;
	if (stop > start)
		stop = start = stop - next < last - MIN(start, last) ? stop : start;
	else if (draw->threshold || next - last < (input->times.last - input->start) / LONG_PAUSE)
		stop = start;
	before->stop = stop;
	before[1].start = start;
}

/* Its phases would be the loader's and the first touches of memory, and nobody waits for them. */
static bool is_brief(const struct phase_finder *finder, const struct draw *draw)
{
	if (!draw->drawn.len)
		return true;
	return finder->by_time
		       ? sum_weights(draw->drawn.at, draw->drawn.len) < SHORTEST_RUN_NS
		       : vec_last(&draw->drawn)->time - draw->drawn.at[0].time < SHORTEST_RUN_NS;
}

void phases_find(struct phase_finder *finder, size_t event, struct arena *arena, struct phases *out)
{
	struct dataset *dataset = finder->dataset;
	struct draw *draw = draw_of(finder, MIN(event, dataset->events.len));
	*out = (struct phases){ 0 };
	if (!draw->input || draw->has_several_inputs)
		return;
	settle(draw, finder->most);
	if (is_brief(finder, draw))
		return;
	struct change_points changes = find_changes(draw);
	out->rounds = changes.rounds;
	if (changes.count < 2)
		return;
	const struct event *own = &dataset->events.at[event];
	if (!finder->by_time && dataset_is_rerun(dataset, own))
		return;
	out->count = changes.count;
	out->is_simulated =
		finder->by_time ? dataset_models_time(dataset) : own->provenance == FROM_SIMULATOR;
	uint64_t unit = choose_unit(draw, &changes, &out->decimals);
	struct value_range all = draw->input->times;
	if (dataset->filter)
		all = (struct value_range){ draw->drawn.at[0].time, vec_last(&draw->drawn)->time };
	out->at[0].start = (all.first - draw->input->start) / unit * unit;
	out->at[out->count - 1].stop = (all.last - draw->input->start) / unit * unit + unit;
	for (size_t i = 0; i + 1 < out->count; i++)
		place_cut(draw, changes.ends[i], unit, &out->at[i]);
	for (size_t i = 0; i < out->count; i++)
		describe(finder, draw, arena, &out->at[i]);
}
