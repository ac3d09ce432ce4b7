#include "fmt/trace/counts.h"

#include <math.h>

#include "base/rowmap.h"
#include "base/strset.h"

void counts_deinit(struct counts *counts)
{
	vec_for_each(set, &counts->sets)
		vec_deinit(&set->counts);
	vec_deinit(&counts->sets);
	vec_deinit(&counts->metrics);
	vec_deinit(&counts->parameters);
	vec_deinit(&counts->pmus);
	arena_deinit(&counts->arena);
	*counts = (struct counts){ 0 };
}

struct count count_unknown(const char *event)
{
	return (struct count){ .event = event,
			       .pmu = "",
			       .unit = "",
			       .state = COUNT_NOT_COUNTED,
			       .value = NAN,
			       .scale = NAN,
			       .coverage = NAN,
			       .noise = NAN,
			       .run_time = NAN,
			       .sources = NAN,
			       .events = NAN,
			       .samples = NAN,
			       .sum = NAN };
}

/* The whole run comes last. */
static int compare_times(double a, double b)
{
	return isnan(a) || isnan(b) ? !!isnan(a) - !!isnan(b) : (a > b) - (a < b);
}

/* CPU2 before CPU10, and all places last. */
static int compare_places(const char *a, const char *b)
{
	return !*a || !*b ? !*a - !*b : strverscmp(a, b);
}

static int by_time(const void *left, const void *right)
{
	const struct count_set *a = left, *b = right;
	return compare_times(a->time, b->time) ?: compare_places(a->place, b->place);
}

static int by_place(const void *left, const void *right)
{
	const struct count_set *a = left, *b = right;
	return compare_places(a->place, b->place) ?: compare_times(a->time, b->time);
}

enum axis { OVER_INTERVALS, OVER_PLACES };

struct total {
	struct count count;
	bool given;	/* the input has this sum already */
	size_t counted; /* parts with a value */
	size_t wanted;	/* those, and the parts that waited for a counter in vain */
	double value, by_events, by_samples, coverage; /* sums over the parts */
};

struct totals {
	struct strset names;
	struct rowmap repeats;	/* event and PMU -> the last set that had it, and how often */
	struct rowmap index;	/* event, PMU and occurrence in a set */
	VEC(struct total) list; /* parallel to `index` */
};

/* The n-th reading of an event in one set goes with the n-th in another. `visit` is not 0. */
static struct total *find_total(struct totals *totals, const struct count *count, uint64_t visit)
{
	uint64_t key[] = { strset_id(&totals->names, count->event, strlen(count->event)),
			   strset_id(&totals->names, count->pmu, strlen(count->pmu)), 0 };
	uint64_t *seen = rowmap_at(&totals->repeats, key);
	key[2] = seen[0] == visit ? seen[1] : 0;
	seen[0] = visit;
	seen[1] = key[2] + 1;
	size_t index = rowmap_intern(&totals->index, key);
	if (index == totals->list.len)
		vec_push(&totals->list, (struct total){ .count = *count });
	return &totals->list.at[index];
}

static void add_part(struct total *total, const struct count *part, enum axis axis)
{
	struct count *count = &total->count;
	if (part->state != COUNT_OK) {
		if (part->state == COUNT_NOT_COUNTED && !total->counted)
			count->state = COUNT_NOT_COUNTED;
		/* With full coverage, it was never enabled: its task did not run. */
		if (part->state == COUNT_NOT_COUNTED && !part->is_latency && part->coverage != 1)
			total->wanted++;
		return;
	}
	if (total->counted) {
		count->noise = NAN;
		count->run_time += part->run_time;
		count->events += part->events;
		count->samples += part->samples;
		count->sum += part->sum;
		count->sources = axis == OVER_PLACES ? count->sources + part->sources
						     : fmax(count->sources, part->sources);
	} else {
		*count = *part;
	}
	total->value += part->value;
	total->by_events += part->value * part->events;
	total->by_samples += part->value * part->samples;
	total->coverage += part->coverage;
	total->counted++;
	total->wanted++;
}

/* The same time passes in all places. */
static void keep_longest(struct total *total, const struct count *part)
{
	if (part->state == COUNT_OK && !(total->count.value >= part->value))
		total->count = *part;
}

static struct count total_count(const struct total *total)
{
	struct count count = total->count;
	if (!total->counted)
		return count;
	count.coverage = total->coverage / total->wanted;
	count.value = total->value;
	if (count.is_latency)
		count.value = count.events > 0	  ? total->by_events / count.events
			      : count.samples > 0 ? total->by_samples / count.samples
						  : total->value / total->counted;
	return count;
}

/* Adds to `whole` the sums that it lacks. */
static void sum_sets(const struct count_set *parts, size_t len, enum axis axis,
		     struct count_set *whole)
{
	struct totals totals = { 0 };
	rowmap_init(&totals.repeats, 2, 2);
	rowmap_init(&totals.index, 3, 0);
	for (size_t i = 0; i < len; i++)
		vec_for_each(part, &parts[i].counts) {
			if (axis == OVER_PLACES && part->is_nested)
				continue;
			struct total *total = find_total(&totals, part, i + 1);
			if (axis == OVER_PLACES && !strcasecmp(part->event, "duration_time"))
				keep_longest(total, part);
			else
				add_part(total, part, axis);
		}
	size_t summed = totals.list.len;
	vec_for_each(count, &whole->counts)
		find_total(&totals, count, len + 1)->given = true;

	struct count_set given = *whole;
	*whole = (struct count_set){ .time = given.time, .place = given.place };
	for (size_t i = 0; i < summed; i++)
		if (!totals.list.at[i].given)
			vec_push(&whole->counts, total_count(&totals.list.at[i]));
	vec_append(&whole->counts, &given.counts);

	vec_deinit(&given.counts);
	vec_deinit(&totals.list);
	rowmap_deinit(&totals.index);
	rowmap_deinit(&totals.repeats);
	strset_deinit(&totals.names);
}

static struct count_set whole_of(const struct count_set *part, enum axis axis)
{
	return (struct count_set){ .time = axis == OVER_PLACES ? part->time : NAN,
				   .place = axis == OVER_PLACES ? "" : part->place };
}

static void sum_along(struct counts *counts, enum axis axis)
{
	int (*compare)(const void *, const void *) = axis == OVER_PLACES ? by_time : by_place;
	vec_sort(&counts->sets, compare);
	for (size_t first = 0, len = counts->sets.len; first < len;) {
		/* In this order, a whole follows its parts. */
		struct count_set whole = whole_of(&counts->sets.at[first], axis);
		size_t end = first;
		while (end < len && compare(&counts->sets.at[end], &whole) < 0)
			end++;
		bool exists = end < len && !compare(&counts->sets.at[end], &whole);
		if (!exists)
			vec_push(&counts->sets, whole);
		sum_sets(&counts->sets.at[first], end - first, axis,
			 exists ? &counts->sets.at[end] : vec_last(&counts->sets));
		first = end + exists;
	}
}

void counts_finish(struct counts *counts)
{
	sum_along(counts, OVER_INTERVALS);
	sum_along(counts, OVER_PLACES);
	vec_sort(&counts->sets, by_time);
	vec_for_each(set, &counts->sets)
		vec_for_each(count, &set->counts)
			if (count->state != COUNT_OK && count->coverage == 1)
				count->coverage = NAN;
}
