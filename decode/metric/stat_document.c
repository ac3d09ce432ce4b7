/* Scripts get plain rows for every set. People get the intervals and places first, if there are
 * any, and then the whole run. */
#include "decode/metric/stat_document.h"

#include <math.h>
#include <stdio.h>

#include "base/human.h"

/* Below this, coverage is shown. perf prints it with two decimals. */
#define WHOLE_COVERAGE 0.99995

struct builder {
	struct metric_selection *selection;
	struct document *document;
	const struct count_set *first, *end; /* those that are shown */
	bool has_times, has_places;	     /* among them */
};

static const char *const count_states[] = {
	[COUNT_OK] = "ok",
	[COUNT_NOT_COUNTED] = "not counted",
	[COUNT_NOT_SUPPORTED] = "not supported",
};

static const char *const metric_statuses[] = {
	[METRIC_OK] = "ok",	      [METRIC_DEFAULT] = "default", [METRIC_BOUNDED] = "bounded",
	[METRIC_PARTIAL] = "partial", [METRIC_MISSING] = "missing",
};

static bool is_whole(const struct count_set *set)
{
	return isnan(set->time) && !*set->place;
}

static void add_count_rows(const struct builder *builder, const char *name)
{
	static const struct table_column columns[] = {
		{ "event", NULL, COLUMN_TEXT },	      { "value", NULL, COLUMN_REAL },
		{ "unit", NULL, COLUMN_TEXT },	      { "status", NULL, COLUMN_TEXT },
		{ "coverage", NULL, COLUMN_PERCENT }, { "noise", NULL, COLUMN_PERCENT },
		{ "samples", NULL, COLUMN_REAL },     { "sum", NULL, COLUMN_REAL },
		{ "pmu", NULL, COLUMN_TEXT },	      { "time", NULL, COLUMN_REAL },
		{ "place", NULL, COLUMN_TEXT },	      { "note", NULL, COLUMN_TEXT },
	};
	struct table *table = document_add_table(builder->document, name, NULL);
	table_add_columns(table, columns, ARRAY_LEN(columns));
	for (const struct count_set *set = builder->first; set < builder->end; set++) {
		vec_for_each(count, &set->counts) {
			const struct cell cells[] = {
				cell_text(count->event),
				cell_number(count->value),
				cell_text_if_any(count->unit),
				cell_text(count->partial ? "partial" : count_states[count->state]),
				cell_number(100 * count->coverage),
				cell_number(100 * count->noise),
				cell_number(count->samples),
				cell_number(count->sum),
				cell_text_if_any(count->pmu),
				cell_number(set->time),
				cell_text_if_any(set->place),
				cell_text(count->partial),
			};
			table_add_row(builder->document, table, cells);
		}
	}
}

static void add_metric_rows(const struct builder *builder, struct notes *notes)
{
	static const struct table_column columns[] = {
		{ "metric", NULL, COLUMN_TEXT },      { "value", NULL, COLUMN_REAL },
		{ "value_max", NULL, COLUMN_REAL },   { "unit", NULL, COLUMN_TEXT },
		{ "flagged", NULL, COLUMN_INTEGER },  { "status", NULL, COLUMN_TEXT },
		{ "coverage", NULL, COLUMN_PERCENT }, { "parent", NULL, COLUMN_TEXT },
		{ "share", NULL, COLUMN_PERCENT },    { "pmu", NULL, COLUMN_TEXT },
		{ "time", NULL, COLUMN_REAL },	      { "place", NULL, COLUMN_TEXT },
		{ "note", NULL, COLUMN_TEXT },
	};
	struct table *table = document_add_table(builder->document, "rows", NULL);
	table_add_columns(table, columns, ARRAY_LEN(columns));
	SCOPED(vec_release) metric_result_vec results = { 0 };
	for (const struct count_set *set = builder->first; set < builder->end; set++) {
		metric_evaluate(builder->selection, set, &results);
		vec_for_each(result, &results) {
			const struct cell cells[] = {
				cell_text(result->name),
				cell_number(result->value),
				cell_number(result->value_max),
				cell_text_if_any(result->metric->unit),
				result->verdict == VERDICT_NONE
					? cell_unknown()
					: cell_integer(result->verdict == VERDICT_FLAGGED),
				cell_text(metric_statuses[result->status]),
				cell_number(100 * result->coverage),
				cell_text_if_any(result->parent),
				cell_number(100 * result->share),
				cell_text_if_any(result->metric->pmu),
				cell_number(set->time),
				cell_text_if_any(set->place),
				cell_text_if_any(result->note),
			};
			table_add_row(builder->document, table, cells);
			if (result->status == METRIC_MISSING && is_whole(set))
				notes_add(notes, "%s is missing: %s", result->name, result->note);
			else if (result->is_impossible && is_whole(set))
				notes_add(notes, "%s: %s", result->name, result->note);
		}
	}
}

/* The rest is for people. A column that has nothing to say in any row is hidden. */

static struct table *start_table(const struct builder *builder, const struct table_column *columns,
				 size_t count)
{
	struct table *table = document_add_table(builder->document, NULL, NULL);
	table_add_column(table, NULL, "Time", COLUMN_REAL);
	table_add_column(table, NULL, "Place", COLUMN_TEXT);
	table_add_columns(table, columns, count);
	return table;
}

static void add_row(const struct builder *builder, struct table *table, const struct count_set *set,
		    const char *const *texts)
{
	struct arena *arena = &builder->document->arena;
	bool all_times = isnan(set->time), detail = !is_whole(set);
	vec_push(&table->stored, cell_text(!all_times ? arena_printf(arena, "%.3f s", set->time)
					   : detail && builder->has_times ? "all"
									  : ""));
	vec_push(&table->stored, cell_text(*set->place			   ? set->place
					   : detail && builder->has_places ? "all"
									   : ""));
	for (size_t i = 2; i < table->columns.len; i++)
		vec_push(&table->stored, cell_text(arena_strdup(arena, texts[i - 2])));
	table->rows++;
}

/* Sets the tone of a column in the newest row. */
static void mark(struct table *table, const char *heading, enum tone tone)
{
	struct cell *row = table->stored.at + table->stored.len - table->columns.len;
	for (size_t i = 0; i < table->columns.len; i++)
		if (str_eq(table->columns.at[i].heading, heading))
			row[i].tone = tone;
}

static void hide_empty_columns(struct table *table)
{
	for (size_t column = 0; column < table->columns.len; column++) {
		bool empty = true;
		for (size_t row = 0; empty && row < table->rows; row++)
			empty = !*table->stored.at[row * table->columns.len + column].text;
		if (empty)
			table->columns.at[column].heading = NULL;
	}
}

static struct human percent_if(bool wanted, const char *prefix, double share)
{
	struct human out = { "" };
	if (wanted)
		snprintf(out.text, sizeof(out.text), "%s%.1f%%", prefix, 100 * share);
	return out;
}

static struct human partial_coverage(double coverage)
{
	/* Rounded down, so that a part never reads as the whole. */
	return percent_if(coverage < WHOLE_COVERAGE, "", floor(coverage * 1000 + 1e-6) / 1000);
}

static const char *event_label(const struct count *count, struct arena *arena)
{
	bool hybrid = str_starts(count->pmu, "cpu_") && !strchr(count->event, '/');
	return hybrid ? arena_printf(arena, "%s [%s]", count->event, count->pmu) : count->event;
}

static void show_counts(const struct builder *builder, bool whole)
{
	static const struct table_column columns[] = {
		{ NULL, "Count", COLUMN_REAL }, { NULL, "Unit", COLUMN_TEXT },
		{ NULL, "Event", COLUMN_TEXT }, { NULL, "Counted", COLUMN_REAL },
		{ NULL, "Noise", COLUMN_REAL }, { NULL, "Status", COLUMN_TEXT },
	};
	struct table *table = start_table(builder, columns, ARRAY_LEN(columns));
	bool scaled = false;
	const char *partial = NULL;
	for (const struct count_set *set = builder->first; set < builder->end; set++) {
		vec_for_each(count, &set->counts) {
			if (is_whole(set) != whole || count->is_latency)
				continue;
			bool ok = count->state == COUNT_OK;
			partial = partial ?: count->partial;
			scaled |= ok && count->coverage < WHOLE_COVERAGE;
			add_row(builder, table, set,
				(const char *[]){
					ok ? human_number(count->value).text
					   : count_states[count->state],
					count->unit,
					event_label(count, &builder->document->arena),
					partial_coverage(ok ? count->coverage : 1).text,
					percent_if(count->noise > 0, "+-", count->noise).text,
					count->partial ? "partial" : "",
				});
			mark(table, "Count", ok ? TONE_PLAIN : TONE_CAUTION);
			mark(table, "Status", TONE_CAUTION);
		}
	}
	hide_empty_columns(table);
	if (partial && whole)
		table_add_remark(builder->document, table, "Partial: %s.", partial);
	if (scaled && whole)
		table_add_remark(builder->document, table,
				 "An event that was counted for only a part of the time is an "
				 "estimate, scaled up to all of it.");
}

static void show_latencies(const struct builder *builder, bool whole)
{
	static const struct table_column columns[] = {
		{ NULL, "Mean cycles", COLUMN_REAL },
		{ NULL, "Retire latency of", COLUMN_TEXT },
		{ NULL, "Samples", COLUMN_REAL },
		{ NULL, "Sum", COLUMN_REAL },
	};
	struct table *table = start_table(builder, columns, ARRAY_LEN(columns));
	for (const struct count_set *set = builder->first; set < builder->end; set++) {
		vec_for_each(count, &set->counts) {
			if (is_whole(set) != whole || !count->is_latency)
				continue;
			add_row(builder, table, set,
				(const char *[]){
					count->state == COUNT_OK ? human_number(count->value).text
								 : count_states[count->state],
					event_label(count, &builder->document->arena),
					human_number(count->samples).text,
					human_number(count->sum).text,
				});
		}
	}
	hide_empty_columns(table);
}

/* Each result's name, below its branch of the tree. */
static void make_labels(const metric_result_vec *results, struct arena *arena, str_vec *labels)
{
	SCOPED(strset_deinit) struct strset names = { 0 };
	SCOPED(strset_deinit) struct strset repeated = { 0 };
	vec_for_each(result, results)
		if (!strset_add(&names, result->name))
			strset_add(&repeated, result->name);
	SCOPED(u64_vec_deinit) u64_vec goes_on = { 0 }; /* by depth: a sibling comes later */
	SCOPED(buffer_deinit) struct buffer text = { 0 };
	vec_reserve(labels, results->len);
	labels->len = results->len;
	for (size_t i = results->len; i--;) {
		const struct metric_result *result = &results->at[i];
		while (goes_on.len <= result->depth)
			vec_push(&goes_on, false);
		goes_on.len = result->depth + 1;
		text.len = 0;
		for (unsigned depth = 1; depth <= result->depth; depth++) {
			bool more = goes_on.at[depth];
			buffer_puts(&text, depth < result->depth ? (more ? "| " : "  ")
					   : more		 ? "|-"
								 : "`-");
		}
		goes_on.at[result->depth] = true;
		buffer_puts(&text, result->name);
		if (strset_find(&repeated, result->name) != STRSET_ABSENT)
			buffer_printf(&text, " [%s]", result->metric->pmu);
		labels->at[i] = arena_strdup(arena, buffer_str(&text));
	}
}

/* Many metrics can lack the same event, so each note is given once, with their names. */
static void explain(const metric_result_vec *results, struct document *document,
		    struct table *table)
{
	enum { MOST_NAMES = 3 };
	SCOPED(strset_deinit) struct strset notes = { 0 };
	SCOPED(free_ptr) struct {
		struct buffer text;
		size_t count;
	} *names = xcalloc(results->len, sizeof(*names));
	vec_for_each(result, results) {
		if (!*result->note)
			continue;
		size_t id = strset_id(&notes, result->note, strlen(result->note));
		if (names[id].count++ < MOST_NAMES)
			buffer_printf(&names[id].text, "%s%s", names[id].text.len ? ", " : "",
				      result->name);
	}
	for (size_t id = 0; id < notes.strings.len; id++) {
		if (names[id].count > MOST_NAMES)
			buffer_printf(&names[id].text, " and %zu more",
				      names[id].count - MOST_NAMES);
		table_add_remark(document, table, "%s: %s", buffer_str(&names[id].text),
				 notes.strings.at[id]);
		buffer_deinit(&names[id].text);
	}
}

static void show_metric(const struct builder *builder, struct table *table,
			const struct count_set *set, const struct metric_result *result,
			const char *label)
{
	SCOPED(buffer_deinit) struct buffer value = { 0 };
	buffer_puts(&value, human_number(result->value).text);
	if (result->value_max > result->value)
		buffer_printf(&value, " to %s", human_number(result->value_max).text);
	add_row(builder, table, set,
		(const char *[]){
			label,
			buffer_str(&value),
			result->metric->unit,
			percent_if(!isnan(result->share), "", result->share).text,
			partial_coverage(result->status == METRIC_MISSING ? 1 : result->coverage)
				.text,
			result->is_impossible	      ? "cannot be right"
			: result->status == METRIC_OK ? ""
						      : metric_statuses[result->status],
			result->verdict == VERDICT_FLAGGED ? "flagged"
			: result->verdict == VERDICT_FINE  ? "fine"
							   : "",
		});
	mark(table, "Status", TONE_CAUTION);
	if (result->verdict == VERDICT_FLAGGED) {
		mark(table, "Value", TONE_ALERT);
		mark(table, "Threshold", TONE_ALERT);
	}
}

static void show_metrics(const struct builder *builder, bool whole, bool descriptions)
{
	static const struct table_column columns[] = {
		{ NULL, "Metric", COLUMN_TEXT },    { NULL, "Value", COLUMN_REAL },
		{ NULL, "Unit", COLUMN_TEXT },	    { NULL, "Share", COLUMN_REAL },
		{ NULL, "Counted", COLUMN_REAL },   { NULL, "Status", COLUMN_TEXT },
		{ NULL, "Threshold", COLUMN_TEXT },
	};
	struct table *table = start_table(builder, columns, ARRAY_LEN(columns));
	SCOPED(vec_release) metric_result_vec results = { 0 };
	for (const struct count_set *set = builder->first; set < builder->end; set++) {
		if (is_whole(set) != whole)
			continue;
		metric_evaluate(builder->selection, set, &results);
		SCOPED(arena_deinit) struct arena arena = { 0 };
		SCOPED(str_vec_deinit) str_vec labels = { 0 };
		make_labels(&results, &arena, &labels);
		for (size_t i = 0; i < results.len; i++)
			show_metric(builder, table, set, &results.at[i], labels.at[i]);
	}
	hide_empty_columns(table);
	if (!whole)
		return;
	explain(&results, builder->document, table);
	struct table *meanings = document_add_table(builder->document, NULL, NULL);
	vec_for_each(result, &results)
		if (descriptions && *result->metric->description)
			table_add_remark(builder->document, meanings, "%s: %s", result->name,
					 result->metric->description);
}

static void show_all(const struct builder *builder, bool descriptions)
{
	for (int whole = 0; whole < 2; whole++) {
		/* Beside metrics, the counts of each interval would bury them. */
		if (whole || !builder->selection) {
			show_counts(builder, whole);
			show_latencies(builder, whole);
		}
		if (builder->selection)
			show_metrics(builder, whole, descriptions);
	}
}

static void add_facts(const struct counts *counts, const struct pmu_catalog *catalog,
		      struct document *document)
{
	const char *cpuid = catalog && *catalog->cpuid ? catalog->cpuid : counts->cpuid;
	document_add_fact(document, "source", "Source", cell_text_if_any(counts->producer));
	document_add_fact(document, "command", "Command", cell_text_if_any(counts->command));
	document_add_fact(document, "cpuid", NULL, cell_text_if_any(cpuid));
	document_add_fact(document, "catalog", "Catalogue",
			  cell_text_if_any(catalog ? catalog->model : NULL));
}

void stat_document_build(const struct counts *counts, struct metric_selection *selection,
			 const struct pmu_catalog *catalog,
			 const struct stat_document_options *options, struct notes *notes,
			 struct document *document)
{
	struct builder builder = { selection, document, .first = counts->sets.at };
	add_facts(counts, selection ? catalog : NULL, document);
	if (!counts->sets.len)
		return;
	builder.end = builder.first + counts->sets.len;
	if (options->summary)
		builder.first = builder.end - 1;
	for (const struct count_set *set = builder.first; set < builder.end; set++) {
		builder.has_times |= !isnan(set->time);
		builder.has_places |= *set->place != 0;
	}
	if (options->for_people) {
		show_all(&builder, options->descriptions);
		return;
	}
	if (selection)
		add_metric_rows(&builder, options->warn ? notes : NULL);
	add_count_rows(&builder, selection ? "counts" : "rows");
}
