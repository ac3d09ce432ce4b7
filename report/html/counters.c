/* Counts and metrics: the whole run, and how each of them went over time. */
#include <math.h>

#include "fmt/trace/outcome.h"
#include "report/html/tables.h"

enum { MOST_POINTS = 30000, MOST_INTERVALS = 600 };

struct series {
	struct document *document;
	struct table *table;
	const struct count_set *whole;
	metric_result_vec metrics; /* of the whole run */
};

static bool is_interval(const struct count_set *set)
{
	return !isnan(set->time) && !*set->place;
}

/* `row` is in the whole run's table of that kind. */
static void add_point(const struct series *series, const char *kind, size_t row, double time,
		      double value, double value_max)
{
	table_add_row(series->document, series->table,
		      (struct cell[]){ cell_text(kind), cell_integer(row), cell_number(time),
				       cell_number(value),
				       cell_number(value_max > value ? value_max : NAN) });
}

static bool same_count(const struct count *a, const struct count *b)
{
	return str_eq(a->event, b->event) && str_eq(a->pmu, b->pmu) &&
	       str_eq(a->metrics ?: "", b->metrics ?: "");
}

/* An event may be counted twice, so its own position is tried first. */
static double count_in(const struct count_set *set, const struct count *wanted, size_t position)
{
	for (size_t i = 0; i < set->counts.len; i++) {
		const struct count *count = &set->counts.at[(position + i) % set->counts.len];
		if (same_count(count, wanted))
			return count->value;
	}
	return NAN;
}

static void add_interval(const struct series *series, struct metric_selection *selection,
			 const struct count_set *set)
{
	for (size_t row = 0; row < series->whole->counts.len; row++)
		add_point(series, "count", row, set->time,
			  count_in(set, &series->whole->counts.at[row], row), NAN);
	SCOPED(vec_release) metric_result_vec results = { 0 };
	if (selection)
		metric_evaluate(selection, set, &results);
	for (size_t row = 0; row < series->metrics.len; row++) {
		const struct metric_result *wanted = &series->metrics.at[row], *found = NULL;
		vec_for_each(result, &results)
			if (str_eq(result->name, wanted->name) &&
			    str_eq(result->metric->pmu, wanted->metric->pmu))
				found = result;
		add_point(series, "metric", row, set->time, found ? found->value : NAN,
			  found ? found->value_max : NAN);
	}
}

void page_put_counters(const struct app *app, const struct stat_input *stats,
		       struct document *document)
{
	const struct counts *counts = &stats->counts;
	stat_document_build(counts, stats->selection, &stats->catalog,
			    &(struct stat_document_options){ .summary = true }, app->notes,
			    document);
	if (stats->trace)
		outcome_add_facts(&stats->trace->sideband, NULL, document);
	if (!counts->sets.len)
		return;
	struct series series = { document,
				 page_table(document, "series", "kind row time value value_max"),
				 .whole = vec_last(&counts->sets) };
	if (stats->selection)
		metric_evaluate(stats->selection, series.whole, &series.metrics);
	struct table *tree = page_table(document, "tree", "depth description");
	vec_for_each(result, &series.metrics)
		table_add_row(document, tree,
			      (struct cell[]){ cell_integer(result->depth),
					       cell_text_if_any(result->metric->description) });

	size_t intervals = 0, seen = 0;
	bool has_places = false;
	vec_for_each(set, &counts->sets) {
		intervals += is_interval(set);
		has_places |= *set->place != 0;
	}
	size_t room = MOST_POINTS / MAX(series.metrics.len + series.whole->counts.len, 1);
	size_t step = (MAX(intervals, 1) - 1) / MIN(MAX(room, 1), MOST_INTERVALS) + 1;
	vec_for_each(set, &counts->sets)
		if (is_interval(set) && seen++ % step == 0)
			add_interval(&series, stats->selection, set);
	table_add_row(document, page_table(document, "timing", "intervals step has_places"),
		      (struct cell[]){ cell_integer(intervals), cell_integer(step),
				       cell_integer(has_places) });
	vec_deinit(&series.metrics);
}
