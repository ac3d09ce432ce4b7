/* The first screen of a simulated trace: how much of the modelled time is lost to memory, and by
 * which functions and data. Time is lost in stalls and in page faults. */
#include <inttypes.h>
#include <math.h>

#include "base/human.h"
#include "report/analysis/evidence/accesses.h"
#include "report/provenance/provenance.h"
#include "report/query/field.h"
#include "report/query/statistics.h"
#include "report/view/first_screen.h"

enum { TOP_DATA = 6, LATENCY_BUCKETS = 64 };

/* In percent of the time. */
#define LEAST_WORK_SHOWN 1
#define LEAST_BOUND 15
#define MOSTLY 50

static void fill_has_time(const struct key *key UNUSED, struct slice *slice, struct key_out out)
{
	for (size_t i = 0; i < slice->rows; i++)
		out.at[i * out.stride] = batch_value(slice->batch, COL_DURATION, i, 0) != 0;
}

static const struct key has_time = { "has time", .needs = BIT(COL_DURATION),
				     .fill = fill_has_time };

static const struct event *event_of(const struct first_screen *screen)
{
	return &screen->dataset->events.at[screen->levels];
}

static uint64_t fault_time(const struct result *result, size_t row)
{
	struct facet_bins activities = result_facet(result, row, &keys[KEY_ACTIVITY]);
	vec_for_each(bin, &activities)
		if (bin->value[0] == ACTIVITY_PAGE_FAULT)
			return bin->tally.time - MIN(bin->tally.stall, bin->tally.time);
	return 0;
}

static uint64_t lost_time(const struct result *result, size_t row)
{
	struct tally tally = result_tally(result, row);
	return MIN(tally.stall + fault_time(result, row), tally.time);
}

/* `accesses` are those that the row is about; it has none if they have no samples. */
static void add_part(const struct first_screen *screen, struct table *table, const char *name,
		     uint64_t time, struct tally accesses)
{
	struct cell share = cell_number(share_of(screen, time)), none = cell_text("");
	double all = (double)result_tally(screen->whole, 0).period;
	if (time || accesses.period)
		table_add_row(
			screen->document, table,
			(struct cell[]){
				cell_text(name), cell_number((double)time / 1e9), share, share,
				accesses.period ? cell_number(100 * (double)accesses.period / all)
						: none,
				accesses.period ? cell_number(tally_mean(accesses)) : none });
}

/* The stall of such accesses is also in their levels' rows. */
static void add_subset(const struct first_screen *screen, struct table *table, const char *name,
		       enum key_id facet, bool (*belongs)(uint64_t value))
{
	struct tally sum = { 0 };
	struct facet_bins bins = result_facet(screen->whole, 0, &keys[facet]);
	vec_for_each(bin, &bins)
		if (bin->value[0] != VALUE_UNKNOWN && belongs(bin->value[0]))
			tally_add(&sum, bin->tally);
	if (share_of(screen, sum.stall) >= LEAST_SHOWN)
		add_part(screen, table, name, sum.stall, sum);
}

static bool is_contended(uint64_t value)
{
	return is_contention(value);
}

/* A filter may choose the samples by their speed, and what has no samples may be all stall. */
static const char *verdict_of(const struct first_screen *screen)
{
	struct arena *arena = &screen->document->arena;
	double lost = share_of(screen, lost_time(screen->whole, 0));
	double unknown = share_of(screen, dataset_time_without_samples(screen->dataset));
	if (screen->dataset->filter)
		return arena_printf(
			arena, " passes the filters, and %.1f%% of it is lost to memory.", lost);
	if (lost + unknown < LEAST_BOUND)
		return arena_printf(
			arena, ". The program is not memory-bound: it loses only %.1f%% to memory.",
			lost);
	return arena_printf(arena, ". %s loses %s%.1f%% to memory.",
			    lost > MOSTLY ? "The program is memory-bound: it" : "The program",
			    unknown ? "at least " : "", lost);
}

/* A bucket for each power of two. */
static void add_latencies(const struct first_screen *screen, struct table *table)
{
	uint64_t buckets[LATENCY_BUCKETS] = { 0 }, all = 0;
	struct facet_bins bins = result_facet(screen->whole, 0, &keys[KEY_LOCAL_WEIGHT]);
	vec_for_each(bin, &bins) {
		if (bin->value[0] == VALUE_UNKNOWN)
			continue;
		buckets[63 - __builtin_clzll(bin->value[0])] += bin->tally.period;
		all += bin->tally.period;
	}
	SCOPED(buffer_deinit) struct buffer list = { 0 };
	for (unsigned i = 0; i < LATENCY_BUCKETS; i++) {
		if (!buckets[i])
			continue;
		double share = 100 * (double)buckets[i] / (double)all;
		buffer_printf(&list, "%s%" PRIu64 "-%" PRIu64 ": %s%.1f%%", list.len ? ", " : "",
			      BIT(i), 2 * BIT(i) - 1, share < LEAST_SHOWN ? "<" : "",
			      fmax(share, 0.1));
	}
	if (all)
		table_add_remark(screen->document, table, "Accesses by latency, in %s: %s",
				 latency_unit(event_of(screen)), buffer_str(&list));
}

static void add_parts(struct first_screen *screen)
{
	static const struct table_column columns[] = {
		{ NULL, "Spent on", COLUMN_TEXT },    { NULL, "Seconds", COLUMN_SECONDS },
		{ NULL, "Share", COLUMN_PERCENT },    { NULL, "", COLUMN_BAR },
		{ NULL, "Accesses", COLUMN_PERCENT }, { NULL, "Mean latency", COLUMN_INTEGER },
	};
	struct arena *arena = &screen->document->arena;
	struct table *table = document_add_table(
		screen->document, NULL,
		arena_printf(arena, "%s s of modelled CPU time%s",
			     human_seconds(screen->total / 1e9).text, verdict_of(screen)));
	table_add_columns(table, columns, ARRAY_LEN(columns));
	table->kept_whole = BIT(0);
	const struct tally none = { 0 };
	add_part(screen, table, "Work",
		 result_tally(screen->whole, 0).time - lost_time(screen->whole, 0), none);
	struct facet_bins places = result_facet(screen->whole, 0, &keys[KEY_MEM]);
	vec_for_each(place, &places) {
		if (share_of(screen, place->tally.stall) >= LEAST_SHOWN ||
		    100 * (double)place->tally.period >=
			    LEAST_SHOWN * (double)result_tally(screen->whole, 0).period)
			screen->tiers |= BIT(place_tier(place->value[0])) & ~BIT(TIER_UNKNOWN);
		add_part(screen, table,
			 arena_printf(arena, "Stalls: %s",
				      view_level_name(event_of(screen), place->value[0], arena)),
			 place->tally.stall, place->tally);
	}
	add_subset(screen, table, "  of all these: with a TLB miss", KEY_TLB, is_page_walk);
	add_subset(screen, table, "  of all these: contended", KEY_CONTENTION, is_contended);
	add_part(screen, table, "Page faults", fault_time(screen->whole, 0), none);
	add_part(screen, table, "Not recorded", dataset_time_without_samples(screen->dataset),
		 none);
	add_latencies(screen, table);
	struct facet_bins timed = result_facet(screen->whole, 0, &has_time);
	provenance_caveats(event_of(screen), vec_last(&timed)->tally, arena, &table->remarks);
}

struct ranked {
	uint64_t lost;
	size_t row;
};

typedef VEC(struct ranked) ranking;

static int compare_ranked(const void *left, const void *right)
{
	const struct ranked *a = left, *b = right;
	return COMPARE(b->lost, a->lost) ?: COMPARE(a->row, b->row);
}

/* By time lost. Rows that lose too little to show follow, if they take much time. */
static ranking rank(const struct first_screen *screen, const struct result *result)
{
	ranking rows = { 0 };
	for (size_t row = 0; row < result_rows(result); row++) {
		uint64_t lost = lost_time(result, row);
		if (share_of(screen, lost) >= fmax(screen->percent_limit, LEAST_SHOWN) ||
		    (!screen->percent_limit &&
		     share_of(screen, result_tally(result, row).time) >= LEAST_WORK_SHOWN))
			vec_push(&rows, (struct ranked){ lost, row });
	}
	vec_sort(&rows, compare_ranked);
	return rows;
}

static struct table *add_ranking(const struct first_screen *screen, const char *title,
				 const char *const headings[2])
{
	struct table *table = document_add_table(screen->document, NULL, title);
	table_add_column(table, NULL, "Lost", COLUMN_PERCENT);
	table_add_column(table, NULL, "Seconds", COLUMN_SECONDS);
	table_add_column(table, NULL, "Stall", COLUMN_SHARE);
	table_add_column(table, NULL, fault_time(screen->whole, 0) ? "Faults" : NULL, COLUMN_SHARE);
	bits_for_each(tier, screen->tiers)
		table_add_column(table, NULL, field_of_tier(tier)->heading, COLUMN_SHARE);
	table_add_column(table, NULL, headings[0], COLUMN_TEXT);
	table_add_column(table, NULL, headings[1], COLUMN_TEXT);
	return table;
}

static void add_ranked(const struct first_screen *screen, struct table *table,
		       const struct result *result, size_t row, const char *const texts[2])
{
	struct tally tally = result_tally(result, row);
	VEC(struct cell) cells = { 0 };
	vec_push(&cells, cell_number(share_of(screen, lost_time(result, row))));
	vec_push(&cells, cell_seconds(tally.time));
	vec_push(&cells, cell_number(tally_stall_share(tally)));
	vec_push(&cells, cell_number(100 * (double)fault_time(result, row) / (double)tally.time));
	bits_for_each(tier, screen->tiers)
		vec_push(&cells, cell_number(bins_tier_share(
					 result_facet(result, row, &keys[KEY_MEM]), tier)));
	vec_push(&cells, cell_text(texts[0]));
	vec_push(&cells, cell_text(texts[1]));
	table_add_row(screen->document, table, cells.at);
	vec_deinit(&cells);
}

/* The function with most time has the last row if it would have none. */
static void add_functions(const struct first_screen *screen)
{
	const struct result *result = screen->functions;
	struct table *table =
		add_ranking(screen, "Functions by time lost", (const char *[]){ "Function", "In" });
	SCOPED(vec_release) ranking rows = rank(screen, result);
	for (size_t i = TOP_FUNCTIONS; i < rows.len; i++)
		if (rows.at[i].row == 0)
			rows.at[TOP_FUNCTIONS - 1] = rows.at[i];
	rows.len = MIN(rows.len, TOP_FUNCTIONS);
	vec_for_each(ranked, &rows)
		add_ranked(screen, table, result, ranked->row,
			   (const char *[]){
				   first_screen_label(screen, result, ranked->row, BY_SYM),
				   first_screen_label(screen, result, ranked->row, BY_DSO) });
	provenance_explain_unnamed(result, result->spans[result_event(result, 0)], BY_SYM, BY_DSO,
				   screen->document, table);
}

static void add_data(const struct first_screen *screen)
{
	const struct result *result = screen->data, *fine = screen->fine;
	struct table *table = NULL;
	size_t shown = 0;
	SCOPED(free_ptr) size_t *parents = result_parents(result, fine, BY_OBJECT);
	SCOPED(vec_release) ranking rows = rank(screen, result);
	vec_for_each(ranked, &rows) {
		struct data_label label = first_screen_data_label(screen, ranked->row);
		if (!label.first || share_of(screen, ranked->lost) < LEAST_SHOWN)
			continue;
		size_t worst = SIZE_MAX;
		for (size_t row = 0; row < result_rows(fine); row++)
			if (parents[row] == ranked->row &&
			    (worst == SIZE_MAX || lost_time(fine, row) > lost_time(fine, worst)))
				worst = row;
		table = table
				?: add_ranking(screen, "Data by time lost",
					       (const char *[]){ "Data", "Mostly in" });
		add_ranked(screen, table, result, ranked->row,
			   (const char *[]){ label.first,
					     first_screen_label(screen, fine, worst, BY_SYM) });
		first_screen_finish_label(screen, table, label);
		if (++shown == TOP_DATA)
			break;
	}
}

struct error *view_model_overview(struct app *app, struct document *document)
{
	struct query query = first_screen_query();
	query_add_facet(&query, &keys[KEY_TLB]);
	query_add_facet(&query, &keys[KEY_CONTENTION]);
	query_add_facet(&query, &keys[KEY_LOCAL_WEIGHT]);
	query_add_facet(&query, &has_time);
	SCOPED(phase_finder_release)
	struct phase_finder *finder = phase_finder_create(app->dataset);
	query.beside = phase_finder_sweep(finder);
	SCOPED(result_release) struct result *fine = NULL;
	TRY(aggregate(app->dataset, &query, &fine));
	/* Only a trace that memrec did not write can have events that make several pools. */
	size_t event = result_slowest_event(fine, 0);
	if (event == SIZE_MAX || fine->spans[event].rows < result_rows(fine))
		return view_overview(app, document);
	TRY(provenance_describe(app, fine, document));
	SCOPED(first_screen_deinit)
	struct first_screen screen = first_screen_create(app, fine, document);
	screen.levels = event;
	screen.total = (double)result_run_time(fine);
	add_parts(&screen);
	add_functions(&screen);
	add_data(&screen);
	struct table *rest = document_add_table(document, NULL, NULL);
	table_add_remark(document, rest,
			 "Lost is the share of all time that a row spends in stalls and page "
			 "faults. Stall and "
			 "Faults are shares of its own seconds, and the levels of its accesses. "
			 "System calls are not modelled.");
	first_screen_add_phases(finder, event, document);
	table_add_remark(document, document_add_table(document, NULL, NULL),
			 "Next: 'memrep advise' says what to change; --sort=sym -F seconds,stall "
			 "lists every "
			 "function, and --sort=data,sym the data.");
	return NULL;
}
