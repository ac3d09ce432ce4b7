/* What the keys and filters need that the samples lack, and how to record it. */
#include "base/human.h"
#include "report/provenance/provenance.h"

/* A key is held to the first of these columns that it reads. */
static const struct {
	enum column column;
	const char *what, *how;
} gaps[] = {
	{ COL_DATA_SRC, "memory levels (data_src)", "'memrec -d COMMAND' or 'perf mem record'" },
	{ COL_ACTIVITY, "activities", "--source timer" },
	{ COL_CHAIN, "call chains", "-g" },
	{ COL_ADDR, "data addresses", "'memrec -d COMMAND' or 'perf record -d'" },
	{ COL_PHYS_ADDR, "physical addresses", "--phys-data" },
	{ COL_PAGE_SIZE, "page sizes", "--data-page-size" },
	{ COL_CPU, "CPU numbers", "memrec on hardware, or 'perf record --sample-cpu'" },
	{ COL_ACCESS_SIZE, "access sizes", "--source sim" },
	{ COL_STRIDE, "strides", "--source sim" },
	{ COL_MISS_KIND, "kinds of miss", "--source sim of this release" },
	{ COL_CGROUP, "cgroups",
	  "this memrec on Linux 5.7 or later, or 'perf record --all-cgroups'" },
	{ COL_WEIGHT1, "latencies", "'memrec -d COMMAND' or 'perf mem record'" },
};

/* The index in gaps[] of what the key needs and the event lacks, or their number. */
static size_t find_gap(const struct event *event, const struct key *key)
{
	bool tells = event_has(event, CAP_LEVELS) ||
		     (event_has(event, CAP_STALLS) &&
		      (key == &keys[KEY_OP] || key == &keys[KEY_LOCKED]));
	uint64_t has =
		tells ? event->columns | BIT(COL_DATA_SRC) : event->columns & ~BIT(COL_DATA_SRC);
	size_t i = 0;
	while (i < ARRAY_LEN(gaps) && !(key->needs & BIT(gaps[i].column)))
		i++;
	return i < ARRAY_LEN(gaps) && has & BIT(gaps[i].column) ? ARRAY_LEN(gaps) : i;
}

/* The halves of a joined trace are there to make up for each other. */
static void note_gap(const struct app *app, const struct event *event, const struct key *key)
{
	const struct dataset *dataset = app->dataset;
	size_t gap = find_gap(event, key);
	if (gap == ARRAY_LEN(gaps))
		return;
	vec_for_each(other, &dataset->events)
		if (dataset_joins(dataset, event) != dataset_joins(dataset, other) &&
		    find_gap(other, key) == ARRAY_LEN(gaps))
			return;
	bool is_simulated = gaps[gap].column == COL_DATA_SRC || gaps[gap].column == COL_WEIGHT1 ||
			    gaps[gap].column == COL_STRIDE || gaps[gap].column == COL_MISS_KIND;
	notes_add(app->notes, "the samples of %s have no %s: to get them, record with %s",
		  event->name, gaps[gap].what,
		  is_simulated && event_has(event, CAP_CLOCK | CAP_STALLS) ? "--source timer,sim"
									   : gaps[gap].how);
}

const char *provenance_why_no_levels(const struct event *event)
{
	if (event->provenance == FROM_SIMULATOR)
		return "Memory levels are unknown: these samples are of no access.";
	if (event->provenance != FROM_HARDWARE)
		return "Memory levels are unknown: these samples have no data_src. 'memrec -d "
		       "COMMAND' gets it from a PMU or the simulator.";
	if (!event_has(event, CAP_LEVELS))
		return "Memory levels are unknown: this event was recorded without data_src. "
		       "Record "
		       "with 'memrec -d COMMAND' or 'perf mem record'.";
	if (str_eq(event->pmu, "ibs_op"))
		return "Memory levels are unknown: IBS gave none for these samples. It gives them "
		       "only for loads and stores, and only from Linux 6.1 on.";
	return "Memory levels are unknown: the CPU gave none for these samples. Only its memory "
	       "events do, which 'memrec -d COMMAND' chooses; not for every access, and seldom in "
	       "a VM.";
}

const char *provenance_unmet_threshold(const struct result *result, struct arena *arena)
{
	const struct dataset *dataset = result->dataset;
	uint64_t highest = 0;
	for (size_t i = 0; i < dataset->events.len; i++) {
		uint64_t threshold = dataset->events.at[i].min_latency;
		if (threshold && result->spans[query_event(&result->query, dataset, i)].rows)
			return NULL;
		highest = MAX(highest, threshold);
	}
	if (dataset->filter || highest <= LEAST_MIN_LATENCY)
		return NULL;
	return arena_printf(arena,
			    "No sample reached the latency threshold of %s cycles. Record with a "
			    "lower --ldlat, or for longer.",
			    human_count(highest).text);
}

void provenance_note_no_samples(const struct app *app)
{
	const struct dataset *dataset = app->dataset;
	notes_add(app->notes, "%s",
		  dataset->filter ? "no sample passes the filters"
				  : "there are no samples to report");
	vec_for_each(event, &dataset->events)
		if (!event_is_dummy(event))
			vec_for_each(condition, &app->filter.conditions)
				note_gap(app, event, condition->key);
}

void provenance_note_gap(const struct app *app, const struct result *result, const struct key *key)
{
	for (size_t i = 0; i < app->dataset->events.len; i++)
		if (result->spans[i].rows)
			note_gap(app, &app->dataset->events.at[i], key);
}

void provenance_note_gaps(const struct app *app, const struct result *result)
{
	const struct query *query = &result->query;
	if (!result_rows(result))
		provenance_note_no_samples(app);
	for (size_t k = 0; k < query->key_count; k++)
		provenance_note_gap(app, result, query->keys[k]);
	for (size_t f = 0; f < query->facet_count; f++)
		provenance_note_gap(app, result, query->facets[f]);
}
