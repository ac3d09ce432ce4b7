/* What changed between two recordings. */
#include <ctype.h>
#include <math.h>

#include "base/human.h"
#include "fmt/trace/outcome.h"
#include "fmt/trace/windows.h"
#include "report/analysis/diff/compare.h"
#include "report/analysis/diff/gate.h"
#include "report/analysis/diff/stable_names.h"
#include "report/analysis/diff/unlike.h"
#include "report/app/selection.h"
#include "report/provenance/provenance.h"
#include "report/view/view.h"

enum { EXIT_GATE = 3, ROWS_SHOWN = 25 };

/* In percent. */
#define LEAST_SHARE_SHOWN 0.5
#define SAME_WORK 2
/* As a share of a side. */
#define MOST_NAMES_LOST 0.1

struct diff {
	struct app *app;
	struct settings settings[SIDES];
	struct app sides[SIDES];
	struct selection selection;
	struct comparison comparison;
	struct buffer unlike; /* why the two cannot be judged, if there is a reason */
	bool names_lost;      /* by one side, so that only the whole can be judged */
	enum measure count;   /* in the first columns: accesses, or for people the period */
	bool attached;	      /* to a program, of whose run a side has only a part */
	bool by_clock;	      /* or the program did not mark the window itself */
	struct document *document;
};

/* Scripts get one table of all rows. People get one of the rows that have time, and one of the
 * rest.
 */
enum part { PART_ALL, PART_TIME, PART_MEMORY };

static void diff_deinit(struct diff *diff)
{
	comparison_deinit(&diff->comparison);
	buffer_deinit(&diff->unlike);
	app_close(&diff->sides[OLD]);
	app_close(&diff->sides[NEW]);
}

/* Takes over the side's facts, under names that tell the sides apart. */
static struct error *describe_side(struct diff *diff, enum side side, struct app *opened)
{
	struct arena *arena = &diff->document->arena;
	SCOPED(document_deinit) struct document its = { 0 };
	TRY(provenance_describe(opened, NULL, &its));
	vec_for_each(fact, &its.facts) {
		bool is_title = fact->name && str_eq(fact->name, "trace");
		bool shown = fact->heading && (!fact->name || str_eq(fact->name, "filter")) &&
			     !str_eq(fact->heading, "Model") && !str_eq(fact->heading, "Command") &&
			     !str_eq(fact->heading, "Kernel");
		document_add_fact(
			diff->document,
			fact->name ? arena_printf(arena, "%s_%s", side_name(side), fact->name)
				   : NULL,
			is_title ? (side == OLD ? "Old" : "New")
			: shown	 ? ""
				 : NULL,
			fact->value);
	}
	return NULL;
}

static struct error *open_side(struct diff *diff, enum side side)
{
	struct settings *settings = &diff->settings[side];
	struct app *opened = &diff->sides[side];
	*settings = *diff->app->settings;
	settings->inputs = (str_vec){ &settings->operands.at[side], 1, 1 };
	*opened = (struct app){ .settings = settings, .notes = diff->app->notes };
	struct error *err = app_open(opened);
	/* The options suited the old trace, so it is the new one that is at fault. */
	if (err && err->code == ERR_USAGE && side == NEW) {
		err->code = ERR_FORMAT;
		return error_wrap(err, "%s", settings->operands.at[side]);
	}
	TRY(err);
	filter_accept_clones(&opened->filter);
	const struct sideband *sideband = &opened->dataset->inputs.at[0].trace->sideband;
	diff->attached |= outcome_has(sideband, OUTCOME_DETACHED);
	diff->by_clock |= (windows_total(sideband).causes & WINDOW_CAUSE_OUTSIDE) != 0;
	return describe_side(diff, side, opened);
}

/* A count of slow accesses, or of those to one level, falls with the same work done better. */
static bool counts_work(const struct app *side)
{
	const struct dataset *dataset = side->dataset;
	vec_for_each(event, &dataset->events)
		if (!event_is_dummy(event) && !event_has(event, CAP_CLOCK) &&
		    (!event_has(event, CAP_LEVELS) || dataset_sampling(dataset, event).filters))
			return false;
	vec_for_each(condition, &side->filter.conditions)
		if (condition->key->needs & (BIT(COL_DATA_SRC) | BIT(COL_WEIGHT1)) &&
		    condition->key != &keys[KEY_OP])
			return false;
	return true;
}

static void warn_of_unlike_work(const struct diff *diff)
{
	const struct comparison *comparison = &diff->comparison;
	const struct compared *total = &comparison->total;
	double change = compared_change(total, MEASURE_ACCESSES);
	if (counts_work(&diff->sides[NEW]) &&
	    comparison_sums(comparison, total, MEASURE_ACCESSES) && isfinite(change) &&
	    fabs(change) > SAME_WORK && compared_differs(comparison, total, MEASURE_ACCESSES))
		notes_add(diff->app->notes,
			  "the runs did different amounts of work: %s accesses, then %s (%+.1f%%)",
			  human_number(total->estimates[MEASURE_ACCESSES][OLD].value).text,
			  human_number(total->estimates[MEASURE_ACCESSES][NEW].value).text, change);
}

/* What loses its name, as in a stripped build, seems to have gone. */
static void check_names(struct diff *diff)
{
	const struct comparison *comparison = &diff->comparison;
	double nameless[SIDES] = { 0 }, all[SIDES] = { 0 };
	enum measure measure =
		comparison_knows(comparison, MEASURE_TIME) ? MEASURE_TIME : MEASURE_PERIOD;
	vec_for_each(row, &comparison->rows) {
		for (enum side side = 0; side < SIDES; side++) {
			double size =
				row->estimates[measure][side].value ?: (double)row->samples[side];
			all[side] += size;
			nameless[side] += row->labels[0] ? 0 : size;
		}
	}
	double old = nameless[OLD] / fmax(all[OLD], 1), new = nameless[NEW] / fmax(all[NEW], 1);
	const struct query *query = &diff->selection.query;
	diff->names_lost = query->key_count && key_has_names(query->keys[0]) &&
			   fabs(new - old) > MOST_NAMES_LOST;
	if (diff->names_lost)
		notes_add(diff->app->notes,
			  "%.0f%% of the old run and %.0f%% of the new have no %s, so a row that "
			  "comes or goes may only have gained or lost its name, and has no verdict",
			  100 * old, 100 * new, query->keys[0]->name);
}

static bool may_have_lost_name(const struct diff *diff, const struct compared *row)
{
	return diff->names_lost && row->event &&
	       (!row->labels[0] || !compared_is_in(row, OLD) || !compared_is_in(row, NEW));
}

/* Cost where the row has one: a store's latency is often not given. */
static const char *verdict_of(const struct diff *diff, const struct compared *row,
			      enum measure measure)
{
	const struct comparison *comparison = &diff->comparison;
	if (measure != MEASURE_TIME && isnan(compared_change(row, measure)))
		measure = MEASURE_ACCESSES;
	if (measure != MEASURE_TIME && isnan(compared_change(row, measure)))
		measure = MEASURE_PERIOD;
	if (diff->unlike.len || may_have_lost_name(diff, row) ||
	    !comparison_sums(comparison, row, measure))
		return NULL;
	return !compared_differs(comparison, row, measure) ? "noise"
	       : compared_change(row, measure) > 0	   ? "worse"
							   : "better";
}

/* NAN if it is not known, as where the samples give no latency, or no burst timed the code. */
static double estimate_of(const struct comparison *comparison, const struct compared *row,
			  enum measure measure, enum side side)
{
	double value = row->estimates[measure][side].value;
	if (!comparison_has(comparison, row, measure, side))
		return NAN;
	if (measure == MEASURE_TIME)
		return value || row->of_clock || !row->event || !compared_is_in(row, side)
			       ? value / 1e9
			       : NAN;
	bool only_work = row->estimates[MEASURE_TIME][side].value &&
			 !row->estimates[MEASURE_PERIOD][side].value;
	return value || only_work || !row->samples[side] ? value : NAN;
}

static double share_of(const struct comparison *comparison, const struct compared *row,
		       enum side side)
{
	enum measure measure = compared_measure(comparison, row);
	double whole = comparison->total.estimates[measure][side].value;
	if (measure == MEASURE_TIME)
		whole = estimate_of(comparison, &comparison->total, measure, side);
	else if (measure != MEASURE_COST && comparison->unlike_events)
		return NAN;
	if (!whole)
		return NAN;
	return 100 * estimate_of(comparison, row, measure, side) / whole;
}

typedef VEC(struct cell) cell_vec;

static void add_measure(const struct comparison *comparison, const struct compared *row,
			enum measure measure, cell_vec *cells)
{
	double old = estimate_of(comparison, row, measure, OLD),
	       new = estimate_of(comparison, row, measure, NEW);
	bool sums = comparison_sums(comparison, row, measure) &&
		    (measure != MEASURE_TIME || !isnan(old + new));
	vec_push(cells, cell_number(old));
	vec_push(cells, cell_number(new));
	vec_push(cells, cell_number(sums ? compared_change(row, measure) : NAN));
}

static void add_row(struct diff *diff, enum part part, struct table *table,
		    const struct compared *row)
{
	const struct comparison *comparison = &diff->comparison;
	enum measure measure = part == PART_MEMORY ? comparison_memory_measure(comparison)
						   : compared_measure(comparison, row);
	cell_vec cells = { 0 };
	vec_push(&cells, cell_text(row->event ? row->event : "Total"));
	for (size_t i = 0; i < diff->selection.key_count; i++)
		vec_push(
			&cells,
			cell_text(row->event ? row->spellings[diff->selection.keys[i].index] : ""));
	/* People see the period where accesses would stand. New columns for scripts come last. */
	add_measure(comparison, row, diff->count, &cells);
	add_measure(comparison, row, MEASURE_COST, &cells);
	add_measure(comparison, row, MEASURE_TIME, &cells);
	vec_push(&cells, cell_text(verdict_of(diff, row, measure)));
	for (enum side side = 0; side < SIDES; side++) {
		vec_push(&cells, cell_integer(row->samples[side]));
		vec_push(&cells, cell_number(share_of(comparison, row, side)));
	}
	add_measure(comparison, row, MEASURE_PERIOD, &cells);
	vec_push(&cells, cell_text(comparison_unit(comparison, row)));
	vec_push(&cells, cell_text(!row->was && part != PART_ALL ? "" : row->was));
	vec_push(&cells,
		 cell_text(compared_is_exact(comparison, row, measure) ? "exact" : "sampled"));
	add_measure(comparison, row, MEASURE_TIME, &cells);
	table_add_row(diff->document, table, cells.at);
	vec_deinit(&cells);
}

static bool is_brief(const struct diff *diff)
{
	const struct settings *settings = diff->app->settings;
	return settings->format == FORMAT_TABLE && !settings->sort;
}

static bool is_large_enough(const struct diff *diff, const struct compared *row)
{
	const struct comparison *comparison = &diff->comparison;
	double least =
		MAX(diff->app->settings->percent_limit, is_brief(diff) ? LEAST_SHARE_SHOWN : 0);
	double share = fmax(share_of(comparison, row, OLD), share_of(comparison, row, NEW));
	/* A row without latencies has no share of the cost. */
	if (isnan(share))
		return !comparison_knows(comparison, MEASURE_COST) || least <= 0;
	return share >= least;
}

static bool is_in_part(const struct diff *diff, enum part part, const struct compared *row)
{
	return part == PART_ALL ||
	       (compared_measure(&diff->comparison, row) == MEASURE_TIME) == (part == PART_TIME);
}

static bool has_moves(const struct diff *diff, enum part part)
{
	vec_for_each(row, &diff->comparison.rows)
		if (row->was && is_in_part(diff, part, row) && is_large_enough(diff, row))
			return true;
	return false;
}

static void explain_figures(struct diff *diff, struct table *table, const char *heading)
{
	bool simulated = false;
	vec_for_each(event, &diff->sides[NEW].dataset->events)
		simulated |= event->provenance == FROM_SIMULATOR;
	if (diff->comparison.exact)
		table_add_remark(
			diff->document, table,
			"Accesses and cost (modelled cycles) are exact totals of the simulation. "
			"A change as small as those between two runs of one program is noise.");
	else
		table_add_remark(diff->document, table,
				 "%s and cost (%scycles) are estimates for the whole run. A "
				 "change within three standard errors of sampling is noise.",
				 heading, simulated ? "modelled " : "");
}

static void explain_time(struct diff *diff, struct table *table)
{
	const struct comparison *comparison = &diff->comparison;
	const char *text =
		comparison->measured
			? "Seconds are measured CPU time. A change within the sampling error and a "
			  "fifth, by which one program's time may vary from run to run, is noise."
		: comparison->exact ? "Seconds are modelled, not measured, and estimated from "
				      "bursts: a change of a few "
				      "percent, or more in a small row, is noise. Accesses and "
				      "cost (modelled cycles) are exact totals."
				    : "Seconds are modelled, not measured. All figures are "
				      "estimated from samples: a change within three "
				      "standard errors of sampling and a few percent is noise.";
	table_add_remark(diff->document, table, "%s", text);
}

/* "The new run is 1.8 times faster: ...", or NULL if there is no verdict. */
static const char *describe_speed(struct diff *diff)
{
	const struct comparison *comparison = &diff->comparison;
	const struct compared *total = &comparison->total;
	const char *verdict = verdict_of(diff, total, MEASURE_TIME);
	double old = total->estimates[MEASURE_TIME][OLD].value;
	double new = total->estimates[MEASURE_TIME][NEW].value;
	double ratio = fmax(old, new) / fmin(old, new);
	if (!verdict || !isfinite(ratio))
		return NULL;
	struct arena *arena = &diff->document->arena;
	const char *times = arena_printf(
		arena, "%s s of %sCPU time, then %s s", human_seconds(old / 1e9).text,
		comparison->measured ? "" : "modelled ", human_seconds(new / 1e9).text);
	if (str_eq(verdict, "noise"))
		return arena_printf(arena, "No change beyond the noise of %.0f%%: %s.",
				    100 * compared_noise(comparison, total, MEASURE_TIME) / old,
				    times);
	if (diff->attached || diff->by_clock)
		return arena_printf(arena, "The new recording has %s time: %s.",
				    new < old ? "less" : "more", times);
	int decimals = ratio < 1.5 ? 2 : ratio < 10;
	return arena_printf(arena, "%s is %.*f times %s: %s.",
			    diff->sides[NEW].dataset->filter ? "What passes the filters"
							     : "The new run",
			    decimals, ratio, new < old ? "faster" : "slower", times);
}

static struct table *add_table(struct diff *diff, enum part part, const char *name)
{
	bool time = part == PART_TIME;
	bool costs = !time && comparison_knows(&diff->comparison, MEASURE_COST);
	bool counts = !time && !costs;
	struct table *table =
		document_add_table(diff->document, name, time ? describe_speed(diff) : NULL);
	table_add_column(table, "event", "Event", COLUMN_TEXT);
	for (size_t i = 0; i < diff->selection.key_count; i++)
		table_add_column(table, diff->selection.keys[i].name,
				 diff->selection.query.keys[diff->selection.keys[i].index]->heading,
				 COLUMN_TEXT);
	struct arena *arena = &diff->document->arena;
	const char *unit = comparison_unit(&diff->comparison, &diff->comparison.total) ?: "periods";
	if (diff->count == MEASURE_ACCESSES)
		unit = "accesses";
	const char *heading = arena_printf(arena, "%c%s", toupper(*unit), unit + 1);
	const struct table_column columns[] = {
		{ "old_accesses", counts ? arena_printf(arena, "Old %s", unit) : NULL,
		  COLUMN_INTEGER },
		{ "new_accesses", counts ? arena_printf(arena, "New %s", unit) : NULL,
		  COLUMN_INTEGER },
		{ "accesses_change",
		  counts			      ? "Change"
		  : time && diff->comparison.measured ? NULL
						      : heading,
		  COLUMN_PERCENT },
		{ "old_cost", costs ? "Old cost" : NULL, COLUMN_INTEGER },
		{ "new_cost", costs ? "New cost" : NULL, COLUMN_INTEGER },
		{ "cost_change",
		  costs				       ? "Change"
		  : time && !diff->comparison.measured ? "Cost"
						       : NULL,
		  COLUMN_PERCENT },
		{ NULL, time ? "Old seconds" : NULL, COLUMN_SECONDS },
		{ NULL, time ? "New seconds" : NULL, COLUMN_SECONDS },
		{ NULL, time ? "Change" : NULL, COLUMN_PERCENT },
		{ "verdict", "Verdict", COLUMN_TEXT },
		{ "old_samples", NULL, COLUMN_INTEGER },
		{ "old_share", NULL, COLUMN_PERCENT },
		{ "new_samples", NULL, COLUMN_INTEGER },
		{ "new_share", NULL, COLUMN_PERCENT },
		{ "old_period", NULL, COLUMN_INTEGER },
		{ "new_period", NULL, COLUMN_INTEGER },
		{ "period_change", NULL, COLUMN_PERCENT },
		{ "period_unit", NULL, COLUMN_TEXT },
		{ "was", has_moves(diff, part) ? "Was" : NULL, COLUMN_TEXT },
		{ "method", NULL, COLUMN_TEXT },
		{ "old_seconds", NULL, COLUMN_SECONDS },
		{ "new_seconds", NULL, COLUMN_SECONDS },
		{ "seconds_change", NULL, COLUMN_PERCENT },
	};
	table_add_columns(table, columns, ARRAY_LEN(columns));
	if (time)
		explain_time(diff, table);
	else if (part == PART_MEMORY)
		explain_figures(diff, table, heading);
	return table;
}

static size_t count_rows(const struct diff *diff, enum part part)
{
	size_t rows = 0;
	vec_for_each(row, &diff->comparison.rows)
		rows += is_in_part(diff, part, row);
	return rows;
}

static void add_part(struct diff *diff, enum part part)
{
	const struct comparison *comparison = &diff->comparison;
	struct table *table = add_table(diff, part, part == PART_ALL ? "total" : NULL);
	add_row(diff, part, table, &comparison->total);
	if (part == PART_ALL)
		table = add_table(diff, part, "rows");
	bool brief = is_brief(diff);
	vec_for_each(row, &comparison->rows)
		if (is_in_part(diff, part, row) && is_large_enough(diff, row) &&
		    (!brief || table->rows <= ROWS_SHOWN))
			add_row(diff, part, table, row);
	if (brief && table->rows <= count_rows(diff, part))
		table_add_remark(diff->document, table,
				 "Small rows are left out; --sort=sym shows all.");
}

static void add_tables(struct diff *diff)
{
	const struct comparison *comparison = &diff->comparison;
	bool for_people = diff->app->settings->format == FORMAT_TABLE;
	bool has_time = comparison_knows(comparison, MEASURE_TIME);
	bool has_accesses = comparison_sums(comparison, &comparison->total, MEASURE_ACCESSES) ||
			    comparison_memory_measure(comparison) == MEASURE_ACCESSES;
	diff->count = for_people && !has_accesses ? MEASURE_PERIOD : MEASURE_ACCESSES;
	if (!for_people)
		add_part(diff, PART_ALL);
	if (for_people && has_time)
		add_part(diff, PART_TIME);
	if (for_people && (!has_time || count_rows(diff, PART_MEMORY)))
		add_part(diff, PART_MEMORY);
}

static struct error *run(struct app *app, struct document *document)
{
	const struct settings *settings = app->settings;
	if (settings->inputs.len)
		return error_new(ERR_USAGE, "diff takes no -i: memrep diff OLD NEW [--sort KEYS]");
	SCOPED(diff_deinit) struct diff diff = { .app = app, .document = document };
	TRY(selection_parse(settings->sort ? settings->sort : "sym", NULL, &diff.selection));
	TRY(gates_validate(&settings->fail_if));
	TRY(open_side(&diff, OLD));
	TRY(open_side(&diff, NEW));
	struct dataset *const datasets[SIDES] = { diff.sides[OLD].dataset,
						  diff.sides[NEW].dataset };
	TRY(comparison_make(&diff.comparison, datasets, &diff.selection.query));
	TRY(explain_unlike(&diff.comparison, datasets, &settings->filter, &diff.unlike));
	if (!diff.unlike.len)
		warn_of_unlike_work(&diff);
	else if (!settings->fail_if.len)
		notes_add(app->notes, "there are no verdicts, because %s",
			  buffer_str(&diff.unlike));
	check_names(&diff);
	if (diff.by_clock && !diff.unlike.len)
		notes_add(
			app->notes,
			"-D, --duration or --control set the window, so seconds and costs compare "
			"only if both recordings cover the same work: a slower program does less "
			"in the same time");
	else if (diff.attached && diff.comparison.measured && !diff.unlike.len)
		notes_add(app->notes,
			  "memrec attached to a running program, so the seconds compare "
			  "only if both recordings cover the same work");
	bool holds;
	TRY(gates_check(&settings->fail_if, &diff.comparison, buffer_str(&diff.unlike), app->notes,
			&holds));
	if (holds)
		app->status = EXIT_GATE;
	add_tables(&diff);
	return NULL;
}

const struct view diff_view = {
	.name = "diff",
	.operands = "OLD NEW",
	.help = "what changed between two traces",
	.options = "sort,format,percent-limit,fail-if",
	.run = run,
};
