/* What changed between two recordings. */
#include <ctype.h>
#include <inttypes.h>
#include <math.h>

#include "report/analysis/gate.h"
#include "report/view/provenance.h"
#include "report/view/selection.h"

enum { EXIT_GATE = 3, ROWS_SHOWN = 25 };
/* What should agree for a fair comparison. */
enum { SAME_SOURCE, SAME_MODEL, SAME_EVENTS, SAME_CPU, ASPECTS };

#define LEAST_SHARE_SHOWN 0.5
/* As shares of a side's samples. */
#define MOST_LOST 0.01
#define MOST_NAMES_LOST 0.1

#define UNLIKE_PERIODS "an event's periods count different things in the two traces"

static const char *const side_names[SIDES] = { "old", "new" };

struct diff {
	struct invocation *invocation;
	struct selection selection;
	struct comparison comparison;
	struct document document;
	const char *aspects[SIDES][ASPECTS];
	enum measure
		count;	/* what the first columns hold: accesses, or for people also the period */
	bool lost_many; /* samples, while a side was recorded */
};

static void diff_deinit(struct diff *diff)
{
	comparison_deinit(&diff->comparison);
	document_deinit(&diff->document);
}

/* Takes over the side's facts, under names that tell the sides apart. */
static void describe_side(struct diff *diff, enum side side, const struct invocation *opened)
{
	struct arena *arena = &diff->document.arena;
	SCOPED(document_deinit) struct document its = { 0 };
	provenance_describe(opened, NULL, &its);
	vec_for_each(fact, &its.facts) {
		bool is_title = fact->name && str_eq(fact->name, "trace");
		bool shown = fact->heading && (!fact->name || str_eq(fact->name, "filter")) &&
			     !str_eq(fact->heading, "Command");
		document_add_fact(
			&diff->document,
			fact->name ? arena_printf(arena, "%s_%s", side_names[side], fact->name)
				   : NULL,
			is_title ? (side == OLD ? "Old" : "New")
			: shown	 ? ""
				 : NULL,
			fact->value);
	}
	SCOPED(buffer_deinit) struct buffer events = { 0 };
	const char **aspects = diff->aspects[side];
	aspects[SAME_SOURCE] = aspects[SAME_MODEL] = "";
	vec_for_each(event, &opened->dataset->events) {
		if (event_is_dummy(event))
			continue;
		buffer_printf(&events, "%s%s", events.len ? " and " : "", event->name);
		if (event->min_latency)
			buffer_printf(&events, " above %" PRIu64 " cycles", event->min_latency);
		bits_for_each(filter,
			      dataset_sampling(opened->dataset, event).filters &
				      ~(BIT(SAMPLED_SLOW_LOADS) | BIT(SAMPLED_SLOW_OPERATIONS)))
			buffer_printf(&events, " (%s)", sample_filter_name(filter));
		aspects[SAME_SOURCE] = provenance_name(event->provenance);
		aspects[SAME_MODEL] = arena_strdup(arena, event->model);
	}
	aspects[SAME_EVENTS] = arena_strdup(arena, buffer_str(&events));
	aspects[SAME_CPU] =
		*aspects[SAME_MODEL]
			? ""
			: arena_strdup(arena,
				       opened->dataset->inputs.at[0].trace->sideband.machine.cpuid);
}

static struct error *add_side(struct diff *diff, enum side side)
{
	struct settings settings = *diff->invocation->settings;
	settings.inputs = (str_vec){ &settings.operands.at[side], 1, 1 };
	SCOPED(invocation_close)
	struct invocation opened = { .settings = &settings, .notes = diff->invocation->notes };
	TRY(invocation_open(&opened));
	describe_side(diff, side, &opened);
	TRY(comparison_add(&diff->comparison, side, opened.dataset, &diff->selection.query));
	double lost = (double)dataset_lost_samples(opened.dataset);
	diff->lost_many |= lost > MOST_LOST * (double)diff->comparison.total.samples[side];
	return NULL;
}

/* Only the first that differs is told, as the others then follow. */
static void warn_of_unlike_sides(const struct diff *diff)
{
	static const char *const what[ASPECTS] = { "sources", "simulated models", "events",
						   "CPUs" };
	if (diff->comparison.unlike_periods)
		notes_add(diff->invocation->notes, UNLIKE_PERIODS ", so no change is given");
	for (size_t i = 0; i < ASPECTS; i++) {
		if (!str_eq(diff->aspects[OLD][i], diff->aspects[NEW][i])) {
			notes_add(diff->invocation->notes,
				  "the traces' %s differ (%s, then %s), so a change need not be "
				  "the program's",
				  what[i], diff->aspects[OLD][i], diff->aspects[NEW][i]);
			return;
		}
	}
}

/* What loses its name, as in a stripped build, seems to have gone. */
static void warn_of_lost_names(const struct diff *diff)
{
	const struct comparison *comparison = &diff->comparison;
	double nameless[SIDES] = { 0 };
	vec_for_each(row, &comparison->rows)
		for (enum side side = 0; !row->labels[0] && side < SIDES; side++)
			nameless[side] += (double)row->samples[side] /
					  (double)MAX(comparison->total.samples[side], 1);
	if (diff->selection.query.key_count &&
	    fabs(nameless[NEW] - nameless[OLD]) > MOST_NAMES_LOST)
		notes_add(diff->invocation->notes,
			  "%.0f%% of the old samples and %.0f%% of the new have no %s, so a row "
			  "that comes or goes may only have gained or lost its name",
			  100 * nameless[OLD], 100 * nameless[NEW],
			  diff->selection.query.keys[0]->name);
}

/* Cost where the row has one: a store's latency is often not given. */
static const char *verdict_of(const struct comparison *comparison, const struct compared *row)
{
	enum measure measure = comparison_measure(comparison);
	if (isnan(compared_change(row, measure)))
		measure = MEASURE_ACCESSES;
	if (isnan(compared_change(row, measure)))
		measure = MEASURE_PERIOD;
	if (!comparison_sums(comparison, row, measure))
		return NULL;
	return !compared_differs(row, measure)	   ? "noise"
	       : compared_change(row, measure) > 0 ? "worse"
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
		vec_push(&cells,
			 cell_text(row->event ? row->labels[diff->selection.keys[i].index] : ""));
	/* People see the period where accesses would stand. New columns for scripts come last. */
	add_measure(comparison, row, diff->count, &cells);
	add_measure(comparison, row, MEASURE_COST, &cells);
	vec_push(&cells, cell_text(verdict_of(comparison, row)));
	for (enum side side = 0; side < SIDES; side++) {
		vec_push(&cells, cell_integer(row->samples[side]));
		vec_push(&cells, cell_number(share_of(comparison, row, side)));
	}
	add_measure(comparison, row, MEASURE_PERIOD, &cells);
	vec_push(&cells, cell_text(comparison_unit(comparison, row)));
	table_add_row(&diff->document, table, cells.at);
	vec_deinit(&cells);
}

static struct table *add_table(struct diff *diff, const char *name, bool for_people)
{
	bool costs = comparison_knows(&diff->comparison, MEASURE_COST);
	struct table *table = document_add_table(&diff->document, name, NULL);
	table_add_column(table, "event", "Event", COLUMN_TEXT);
	for (size_t i = 0; i < diff->selection.key_count; i++)
		table_add_column(table, diff->selection.keys[i].name,
				 diff->selection.query.keys[diff->selection.keys[i].index]->heading,
				 COLUMN_TEXT);
	struct arena *arena = &diff->document.arena;
	const char *unit = diff->count == MEASURE_ACCESSES ? "accesses" : comparison_unit(&diff->comparison, &diff->comparison.total) ?: "periods";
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
	};
	table_add_columns(table, columns, ARRAY_LEN(columns));
	if (for_people)
		table_add_remark(&diff->document, table,
				 "%s and cost (%scycles) are estimates for the whole run. A "
				 "change within three standard errors of sampling is noise.",
				 heading,
				 str_eq(diff->aspects[NEW][SAME_SOURCE], "simulated") ? "modelled "
										      : "");
	return table;
}

static void add_tables(struct diff *diff)
{
	const struct settings *settings = diff->invocation->settings;
	const struct comparison *comparison = &diff->comparison;
	bool for_people = settings->format == FORMAT_TABLE;
	bool has_accesses = comparison_sums(comparison, &comparison->total, MEASURE_ACCESSES) ||
			    comparison_measure(comparison) == MEASURE_ACCESSES;
	diff->count = for_people && !has_accesses ? MEASURE_PERIOD : MEASURE_ACCESSES;
	struct table *table = add_table(diff, for_people ? NULL : "total", for_people);
	add_row(diff, table, &comparison->total);
	if (!for_people)
		table = add_table(diff, "rows", false);
	bool brief = for_people && !settings->sort;
	double least = MAX(settings->percent_limit, brief ? LEAST_SHARE_SHOWN : 0);
	vec_for_each(row, &comparison->rows) {
		double share = fmax(share_of(comparison, row, OLD), share_of(comparison, row, NEW));
		/* A row without latencies has no share of the cost. */
		if (isnan(share) && comparison_knows(comparison, MEASURE_COST) ? least > 0
									       : share < least)
			continue;
		if (!brief || table->rows <= ROWS_SHOWN)
			add_row(diff, table, row);
	}
	if (brief && table->rows <= comparison->rows.len)
		table_add_remark(&diff->document, table,
				 "Small rows are left out; --sort=sym shows all.");
}

/* Why a gate must not trust the figures, or NULL. What is missing from a trace looks like a gain.
 */
static const char *doubt(const struct diff *diff, enum measure measure)
{
	const struct comparison *comparison = &diff->comparison;
	const struct compared *total = &comparison->total;
	if (comparison->unlike_periods)
		return UNLIKE_PERIODS;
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
	if (!comparison->rows.len)
		return "no sample of either trace passes the filters";
	if (!total->samples[NEW] && diff->invocation->settings->filter.symbols.len)
		return "the new trace has no sample in that function, which may have been inlined, "
		       "renamed or stripped of its name";
	if (diff->invocation->notes->has_loss)
		return "a trace is cut or damaged";
	return diff->lost_many ? "a trace lost too many samples: record with a larger -m or -c"
			       : NULL;
}

static struct error *check_gate(struct diff *diff, const char *text)
{
	struct gate gate;
	TRY(gate_parse(text, &gate));
	const char *why = doubt(diff, gate.measure);
	if (why)
		return error_new(ERR_FORMAT, "--fail-if %s cannot be checked: %s", text, why);
	const struct compared *row = gate_trips(&gate, &diff->comparison);
	if (row) {
		notes_add(diff->invocation->notes,
			  "--fail-if %s holds: the %s of %s went from %.0f to %.0f", text,
			  measure_name(gate.measure),
			  !row->event	   ? "the whole"
			  : row->labels[0] ? row->labels[0]
					   : "[unknown]",
			  row->estimates[gate.measure][OLD].value,
			  row->estimates[gate.measure][NEW].value);
		diff->invocation->status = EXIT_GATE;
	}
	return NULL;
}

static struct error *run(struct invocation *invocation)
{
	const struct settings *settings = invocation->settings;
	if (settings->inputs.len)
		return error_new(ERR_USAGE, "diff takes no -i: memrep diff OLD NEW [--sort KEYS]");
	SCOPED(diff_deinit) struct diff diff = { .invocation = invocation };
	TRY(selection_parse(settings->sort ? settings->sort : "sym", NULL, &diff.selection));
	vec_for_each(text, &settings->fail_if)
		TRY(gate_parse(*text, &(struct gate){ 0 }));
	TRY(add_side(&diff, OLD));
	TRY(add_side(&diff, NEW));
	comparison_finish(&diff.comparison);
	warn_of_unlike_sides(&diff);
	warn_of_lost_names(&diff);
	vec_for_each(text, &settings->fail_if)
		TRY(check_gate(&diff, *text));
	add_tables(&diff);
	return invocation_show(invocation, &diff.document);
}

const struct view diff_view = {
	.name = "diff",
	.operands = "OLD NEW",
	.help = "what changed between two traces",
	.options = "sort format percent-limit fail-if",
	.run = run,
};
