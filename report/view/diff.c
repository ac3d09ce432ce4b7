/* What changed between two recordings. */
#include <ctype.h>
#include <math.h>

#include "base/human.h"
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
	struct document *document;
};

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
			     !str_eq(fact->heading, "Command");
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
	return describe_side(diff, side, opened);
}

/* A count of slow accesses, or of those to one level, falls with the same work done better. */
static bool counts_work(const struct app *side)
{
	const struct dataset *dataset = side->dataset;
	vec_for_each(event, &dataset->events)
		if (!event_is_dummy(event) &&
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
	vec_for_each(row, &comparison->rows) {
		for (enum side side = 0; side < SIDES; side++) {
			double size = row->estimates[MEASURE_PERIOD][side].value
					      ?: (double)row->samples[side];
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
static const char *verdict_of(const struct diff *diff, const struct compared *row)
{
	const struct comparison *comparison = &diff->comparison;
	enum measure measure = comparison_measure(comparison);
	if (isnan(compared_change(row, measure)))
		measure = MEASURE_ACCESSES;
	if (isnan(compared_change(row, measure)))
		measure = MEASURE_PERIOD;
	if (diff->unlike.len || may_have_lost_name(diff, row) ||
	    !comparison_sums(comparison, row, measure))
		return NULL;
	return !compared_differs(comparison, row, measure) ? "noise"
	       : compared_change(row, measure) > 0	   ? "worse"
							   : "better";
}

/* NAN if it is not known, as where the samples give no latency. */
static double estimate_of(const struct comparison *comparison, const struct compared *row,
			  enum measure measure, enum side side)
{
	double value = row->estimates[measure][side].value;
	return comparison_has(comparison, row, measure, side) && (value || !row->samples[side])
		       ? value
		       : NAN;
}

static double share_of(const struct comparison *comparison, const struct compared *row,
		       enum side side)
{
	enum measure measure = comparison_measure(comparison);
	double whole = comparison->total.estimates[measure][side].value;
	if (!whole || (measure != MEASURE_COST && comparison->unlike_events))
		return NAN;
	return 100 * estimate_of(comparison, row, measure, side) / whole;
}

typedef VEC(struct cell) cell_vec;

static void add_measure(const struct comparison *comparison, const struct compared *row,
			enum measure measure, cell_vec *cells)
{
	vec_push(cells, cell_number(estimate_of(comparison, row, measure, OLD)));
	vec_push(cells, cell_number(estimate_of(comparison, row, measure, NEW)));
	vec_push(cells, cell_number(comparison_sums(comparison, row, measure)
					    ? compared_change(row, measure)
					    : NAN));
}

static void add_row(struct diff *diff, struct table *table, const struct compared *row)
{
	const struct comparison *comparison = &diff->comparison;
	cell_vec cells = { 0 };
	vec_push(&cells, cell_text(row->event ? row->event : "Total"));
	for (size_t i = 0; i < diff->selection.key_count; i++)
		vec_push(
			&cells,
			cell_text(row->event ? row->spellings[diff->selection.keys[i].index] : ""));
	/* People see the period where accesses would stand. New columns for scripts come last. */
	add_measure(comparison, row, diff->count, &cells);
	add_measure(comparison, row, MEASURE_COST, &cells);
	vec_push(&cells, cell_text(verdict_of(diff, row)));
	for (enum side side = 0; side < SIDES; side++) {
		vec_push(&cells, cell_integer(row->samples[side]));
		vec_push(&cells, cell_number(share_of(comparison, row, side)));
	}
	add_measure(comparison, row, MEASURE_PERIOD, &cells);
	vec_push(&cells, cell_text(comparison_unit(comparison, row)));
	bool for_people = diff->app->settings->format == FORMAT_TABLE;
	vec_push(&cells, cell_text(!row->was && for_people ? "" : row->was));
	vec_push(&cells, cell_text(comparison->exact ? "exact" : "sampled"));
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

static bool has_moves(const struct diff *diff)
{
	vec_for_each(row, &diff->comparison.rows)
		if (row->was && is_large_enough(diff, row))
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

static struct table *add_table(struct diff *diff, const char *name, bool for_people)
{
	bool costs = comparison_knows(&diff->comparison, MEASURE_COST);
	struct table *table = document_add_table(diff->document, name, NULL);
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
		{ "old_accesses", costs ? NULL : arena_printf(arena, "Old %s", unit),
		  COLUMN_INTEGER },
		{ "new_accesses", costs ? NULL : arena_printf(arena, "New %s", unit),
		  COLUMN_INTEGER },
		{ "accesses_change", costs ? heading : "Change", COLUMN_PERCENT },
		{ "old_cost", costs ? "Old cost" : NULL, COLUMN_INTEGER },
		{ "new_cost", costs ? "New cost" : NULL, COLUMN_INTEGER },
		{ "cost_change", costs ? "Change" : NULL, COLUMN_PERCENT },
		{ "verdict", "Verdict", COLUMN_TEXT },
		{ "old_samples", NULL, COLUMN_INTEGER },
		{ "old_share", NULL, COLUMN_PERCENT },
		{ "new_samples", NULL, COLUMN_INTEGER },
		{ "new_share", NULL, COLUMN_PERCENT },
		{ "old_period", NULL, COLUMN_INTEGER },
		{ "new_period", NULL, COLUMN_INTEGER },
		{ "period_change", NULL, COLUMN_PERCENT },
		{ "period_unit", NULL, COLUMN_TEXT },
		{ "was", has_moves(diff) ? "Was" : NULL, COLUMN_TEXT },
		{ "method", NULL, COLUMN_TEXT },
	};
	table_add_columns(table, columns, ARRAY_LEN(columns));
	if (for_people)
		explain_figures(diff, table, heading);
	return table;
}

static void add_tables(struct diff *diff)
{
	const struct settings *settings = diff->app->settings;
	const struct comparison *comparison = &diff->comparison;
	bool for_people = settings->format == FORMAT_TABLE;
	bool has_accesses = comparison_sums(comparison, &comparison->total, MEASURE_ACCESSES) ||
			    comparison_measure(comparison) == MEASURE_ACCESSES;
	diff->count = for_people && !has_accesses ? MEASURE_PERIOD : MEASURE_ACCESSES;
	struct table *table = add_table(diff, for_people ? NULL : "total", for_people);
	add_row(diff, table, &comparison->total);
	if (!for_people)
		table = add_table(diff, "rows", false);
	bool brief = is_brief(diff);
	vec_for_each(row, &comparison->rows)
		if (is_large_enough(diff, row) && (!brief || table->rows <= ROWS_SHOWN))
			add_row(diff, table, row);
	if (brief && table->rows <= comparison->rows.len)
		table_add_remark(diff->document, table,
				 "Small rows are left out; --sort=sym shows all.");
}

/* Why a gate must not trust the figures, or NULL. */
static const char *doubt(struct diff *diff, enum measure measure)
{
	const struct comparison *comparison = &diff->comparison;
	const struct compared *total = &comparison->total;
	if (diff->unlike.len)
		return buffer_str(&diff->unlike);
	if (measure == MEASURE_ACCESSES && !comparison_knows(comparison, measure) &&
	    comparison_knows(comparison, MEASURE_PERIOD))
		return "the periods count no accesses: use 'period' to compare what they do count";
	if (!comparison_knows(comparison, measure))
		return measure == MEASURE_COST ? "a trace gives no latencies or no periods"
					       : "a trace gives no periods";
	if (total->unrecorded[OLD] || total->unrecorded[NEW])
		return "only one trace has some of the events, so choose with --event";
	if (!comparison_sums(comparison, total, measure))
		return "the events count unlike things, so choose one with --event";
	return NULL;
}

static const char *describe_change(struct diff *diff, const struct compared *row,
				   enum measure measure)
{
	return arena_printf(&diff->document->arena, "the %s of %s went from %.0f to %.0f",
			    measure_name(measure),
			    row->event ? row->spellings[0] ?: "[unknown]" : "the whole",
			    row->estimates[measure][OLD].value, row->estimates[measure][NEW].value);
}

/* A condition that holds is the answer, even if another is undecided. */
static struct error *check_gates(struct diff *diff)
{
	struct app *app = diff->app;
	const char *undecided = NULL, *change = NULL;
	vec_for_each(text, &app->settings->fail_if) {
		struct gate gate;
		TRY(gate_parse(*text, &gate));
		const char *why = doubt(diff, gate.measure);
		if (why)
			return error_new(ERR_FORMAT, "--fail-if %s cannot be checked: %s", *text,
					 why);
		const struct compared *row;
		enum gate_answer answer = gate_check(&gate, &diff->comparison, &row);
		if (answer == GATE_HOLDS) {
			notes_add(app->notes, "--fail-if %s holds: %s", *text,
				  describe_change(diff, row, gate.measure));
			app->status = EXIT_GATE;
		} else if (answer == GATE_UNDECIDED && !undecided) {
			undecided = *text;
			change = describe_change(diff, row, gate.measure);
		}
	}
	if (!undecided || app->status == EXIT_GATE)
		return NULL;
	return error_new(
		ERR_FORMAT,
		"--fail-if %s cannot be checked: %s, which is past the threshold but within "
		"the noise; %s",
		undecided, change,
		diff->comparison.exact ? "give the program more work, or raise the threshold"
				       : "record for longer, or with a smaller -c");
}

static struct error *run(struct app *app, struct document *document)
{
	const struct settings *settings = app->settings;
	if (settings->inputs.len)
		return error_new(ERR_USAGE, "diff takes no -i: memrep diff OLD NEW [--sort KEYS]");
	SCOPED(diff_deinit) struct diff diff = { .app = app, .document = document };
	TRY(selection_parse(settings->sort ? settings->sort : "sym", NULL, &diff.selection));
	vec_for_each(text, &settings->fail_if)
		TRY(gate_parse(*text, &(struct gate){ 0 }));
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
	TRY(check_gates(&diff));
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
