/* A function's code with its samples beside it. People get a table of source lines and one of
 * instructions, with cold stretches folded; scripts get every instruction. */
#include <inttypes.h>
#include <math.h>

#include "base/human.h"
#include "report/provenance/provenance.h"
#include "report/query/field.h"
#include "report/view/annotation.h"
#include "report/view/function_choice.h"
#include "report/view/view.h"

enum { LEGIBLE_CODE = 36 }; /* columns, for which figures give way on a narrow terminal */

/* So many rows are kept on each side of a hot one, and no fewer are folded. */
enum { CONTEXT = 4, SHORTEST_FOLD = 4, MOST_CELLS = 32 };
enum { SLOWEST_NAMED = 3 };

static const char *const origin_names[] = {
	[ORIGIN_CHASED] = "chased",
	[ORIGIN_LOADED] = "loaded",
	[ORIGIN_COMPUTED] = "computed",
};

/* What one function's tables share. The flags say which columns are worth people's room. */
struct annotate {
	const struct app *app;
	struct document *document;
	struct annotation *annotation;
	const struct code_listing *listing; /* may be NULL */
	struct table *table;
	uint64_t run_time; /* 0 unless the rows go by time */
	bool for_people, show_event, show_op, show_latency;
	bool show_accesses, show_stall, show_kernel, show_footprint;
	uint64_t tiers; /* BIT() of each that is shown */
};

struct row {
	struct cell cells[MOST_CELLS];
	size_t len;
};

/* A table takes its columns from its first row. */
static void put(struct annotate *view, struct row *row, struct table_column column,
		struct cell cell)
{
	if (!view->table->rows)
		table_add_column(view->table, column.name, column.heading, column.type);
	row->cells[row->len++] = cell;
}

static void put_text(struct annotate *view, struct row *row, const char *name, const char *heading,
		     const char *text)
{
	put(view, row, (struct table_column){ name, heading, COLUMN_TEXT },
	    cell_text(!text && view->for_people ? "" : text));
}

static void put_field(struct annotate *view, struct row *row, const struct field *field,
		      bool sampled, struct cell cell)
{
	put(view, row, (struct table_column){ field->name, field->heading, field->type },
	    !sampled && view->for_people ? cell_text("") : cell);
}

static double share_of(const struct annotate *view, const struct code_row *spot)
{
	return 100 * (double)spot->timing.time / (double)view->run_time;
}

static void put_stall(struct annotate *view, struct row *row, struct timing timing)
{
	struct tally tally = { .time = timing.time,
			       .stall = timing.stall,
			       .modelled = timing.modelled };
	put_field(view, row, &all_fields[FIELD_STALL], timing.time,
		  cell_number(tally_stall_share(tally)));
}

static void put_timing(struct annotate *view, struct row *row, struct timing timing)
{
	put_field(view, row, &all_fields[FIELD_SECONDS], timing.time, cell_seconds(timing.time));
	if (view->show_stall)
		put_stall(view, row, timing);
	bool tells = timing.time && dataset_has_activities(view->app->dataset);
	if (view->show_kernel)
		put_field(view, row, &all_fields[FIELD_KERNEL], timing.time,
			  cell_number(tells ? 100 * (double)timing.kernel / (double)timing.time
					    : NAN));
	if (view->show_footprint)
		put_field(view, row, &all_fields[FIELD_FOOTPRINT], timing.footprint,
			  cell_if_any(timing.footprint));
}

/* What leads people's rows where they go by time. `spot` may be NULL. */
static void put_time(struct annotate *view, struct row *row, const struct code_row *spot)
{
	struct timing timing = spot ? spot->timing : (struct timing){ 0 };
	put(view, row, (struct table_column){ NULL, "Share", COLUMN_PERCENT },
	    timing.time ? cell_number(share_of(view, spot)) : cell_text(""));
	put_timing(view, row, timing);
	if (!view->show_accesses)
		put_field(view, row, &all_fields[FIELD_SAMPLES], timing.samples,
			  cell_integer(timing.samples));
}

/* `figures` is NULL where no sample fell. */
static void put_figures(struct annotate *view, struct row *row, const struct figures *figures)
{
	const struct event *events = view->app->dataset->events.at;
	struct tally tally = figures ? figures->tally : (struct tally){ 0 };
	if (view->show_event)
		put_text(view, row, "event", "Event", figures ? events[figures->event].name : NULL);
	if (view->show_op)
		put_text(view, row, "op", "Op",
			 figures && figures->op
				 ? key_keep_label(&keys[KEY_OP], view->app->dataset, &figures->op,
						  &view->document->arena)
				 : NULL);
	if (!view->for_people || !view->run_time)
		put_field(view, row, &all_fields[FIELD_OVERHEAD], figures,
			  cell_number(figures ? figures->overhead : 0));
	put_field(view, row, &all_fields[FIELD_SAMPLES], figures, cell_integer(tally.samples));
	if (!view->for_people)
		put_field(view, row, &all_fields[FIELD_WEIGHT], figures, cell_if_any(tally.weight));
	bits_for_each(tier, view->tiers)
		put_field(view, row, field_of_tier(tier), figures,
			  figures ? cell_number(figures->shares[tier]) : cell_unknown());
	if (view->show_latency) {
		put_field(view, row, &all_fields[FIELD_MEDIAN], figures,
			  figures ? cell_number(figures->median) : cell_unknown());
		put_field(view, row, &all_fields[FIELD_P99], figures,
			  figures ? cell_number(figures->p99) : cell_unknown());
	}
}

static const char *source_of(struct annotate *view, struct srcline_place place)
{
	return srcfile_texts_line(&view->annotation->texts, place.path, place.line);
}

static const char *unindented(const char *text)
{
	return text ? text + strspn(text, " ") : NULL;
}

static const char *hex(struct annotate *view, uint64_t value)
{
	return arena_printf(&view->document->arena, "0x%" PRIx64, value);
}

static void add_script_row(struct annotate *view, const struct code_row *spot,
			   const struct figures *figures)
{
	const struct annotation *annotation = view->annotation;
	struct row row = { 0 };
	put_text(view, &row, "sym", NULL, annotation->name);
	put_text(view, &row, "dso", NULL, path_base(binary_path(annotation->binary)));
	put_text(view, &row, "address", NULL, hex(view, spot->vaddr));
	put_text(view, &row, "offset", NULL, hex(view, spot->vaddr - annotation->symbol->vaddr));
	put_text(view, &row, "instruction", NULL, spot->instruction);
	put_text(view, &row, "origin", NULL, origin_names[spot->origin]);
	put_text(view, &row, "file", NULL, spot->place.path);
	put(view, &row, (struct table_column){ "line", NULL, COLUMN_INTEGER },
	    spot->place.path ? cell_integer(spot->place.line) : cell_unknown());
	put_text(view, &row, "inlined", NULL, spot->inlined);
	put_text(view, &row, "source", NULL, unindented(source_of(view, spot->place)));
	put_figures(view, &row, figures);
	put_timing(view, &row, figures ? figures->timing : (struct timing){ 0 });
	put_stall(view, &row, figures ? figures->timing : (struct timing){ 0 });
	table_add_row(view->document, view->table, row.cells);
}

static void add_script_table(struct annotate *view)
{
	view->show_event = view->show_op = view->show_latency = true;
	view->show_kernel = view->show_footprint = true;
	view->tiers = BIT(TIER_UNKNOWN) - 1;
	view->table = document_add_table(view->document, "rows", NULL);
	vec_for_each(spot, &view->annotation->instructions) {
		if (!spot->by_event.len)
			add_script_row(view, spot, NULL);
		vec_for_each(figures, &spot->by_event)
			add_script_row(view, spot, figures);
	}
}

/* Whether people get a row of them. A clock's are all in the spot's time, and so are those of
 * modelled work. */
static bool is_of_accesses(const struct annotate *view, const struct figures *figures)
{
	const struct event *event = &view->app->dataset->events.at[figures->event];
	return !view->run_time ||
	       !(event_has(event, CAP_CLOCK) ||
		 (event_has(event, CAP_MODELLED_TIME) && !figures->tally.period));
}

/* Either of `spot` and `figures` may be NULL. */
static void add_row(struct annotate *view, const struct code_row *spot,
		    const struct figures *figures, const char *heading, const char *text)
{
	struct row row = { 0 };
	if (view->run_time)
		put_time(view, &row, spot);
	if (view->show_accesses)
		put_figures(view, &row, figures);
	put_text(view, &row, NULL, heading, text);
	table_add_row(view->document, view->table, row.cells);
}

/* A row for each of the spot's figures, or one without figures. `spot` may be NULL. */
static void add_rows(struct annotate *view, const struct code_row *spot, const char *heading,
		     const char *text)
{
	size_t added = 0;
	if (view->listing && spot && spot->rows.len)
		view->listing->note_row(view->listing->context, view->annotation, spot,
					view->table);
	for (size_t i = 0; spot && i < spot->by_event.len; i++) {
		if (!is_of_accesses(view, &spot->by_event.at[i]))
			continue;
		add_row(view, added ? NULL : spot, &spot->by_event.at[i], heading,
			added ? "  (the same)" : text);
		added++;
	}
	if (!added)
		add_row(view, spot, NULL, heading, text);
}

static void add_line(struct annotate *view, const struct code_row *spot,
		     const struct code_row *previous)
{
	struct arena *arena = &view->document->arena;
	struct srcline_place place = spot->place;
	const char *text = source_of(view, place);
	if (place.path && (!previous || previous->place.path != place.path))
		add_rows(view, NULL, "Source", place.path);
	add_rows(view, spot, "Source",
		 place.path ? arena_printf(arena, "%5" PRIu64 "%s%s", place.line,
					   text && *text ? "  " : "", text ? text : "")
			    : "[no line]");
}

static void add_instruction(struct annotate *view, const struct code_row *spot,
			    const struct code_row *previous)
{
	SCOPED(buffer_deinit) struct buffer text = { 0 };
	struct srcline_place place = spot->place, before = { 0 };
	if (previous)
		before = previous->place;
	if (place.path != before.path || place.line != before.line) {
		const char *source = unindented(source_of(view, place));
		if (place.path)
			buffer_printf(&text, "%s:%" PRIu64, path_base(place.path), place.line);
		else
			buffer_puts(&text, "[no line]");
		if (spot->inlined)
			buffer_printf(&text, " (inlined at line %" PRIu64 ")", spot->own.line);
		if (source)
			buffer_printf(&text, "  %s", source);
		add_rows(view, NULL, "Code", buffer_str(&text));
		text.len = 0;
	}
	const char *offset = hex(view, spot->vaddr - view->annotation->symbol->vaddr);
	if (spot->instruction)
		buffer_printf(&text, "  +%-6s %s", offset, spot->instruction);
	else
		buffer_printf(&text, "  +%s", offset);
	if (spot->origin == ORIGIN_CHASED || spot->origin == ORIGIN_LOADED)
		buffer_printf(&text, "  ; %s address", origin_names[spot->origin]);
	add_rows(view, spot, "Code", buffer_str(&text));
}

static bool is_hot(const struct annotate *view, const struct code_row *spot)
{
	if (view->run_time)
		return spot->by_event.len &&
		       share_of(view, spot) >= view->app->settings->percent_limit;
	vec_for_each(figures, &spot->by_event)
		if (figures->overhead >= view->app->settings->percent_limit)
			return true;
	return false;
}

struct part {
	const char *heading, *noun;
	void (*add)(struct annotate *view, const struct code_row *spot,
		    const struct code_row *previous);
	const char *(*name)(struct annotate *view, const struct code_row *spot);
};

static const char *name_line(struct annotate *view, const struct code_row *spot)
{
	return spot->place.path ? arena_printf(&view->document->arena, "%s:%" PRIu64,
					       path_base(spot->place.path), spot->place.line)
				: "[no line]";
}

static const char *name_instruction(struct annotate *view, const struct code_row *spot)
{
	return arena_printf(&view->document->arena, "+%s",
			    hex(view, spot->vaddr - view->annotation->symbol->vaddr));
}

static int compare_times(const void *left, const void *right)
{
	const struct code_row *a = *(const struct code_row *const *)left;
	const struct code_row *b = *(const struct code_row *const *)right;
	return COMPARE(b->timing.time, a->timing.time) ?: COMPARE(a, b);
}

/* The table is in the code's order, in which a long function hides them. */
static void name_slowest(struct annotate *view, const struct part *part, const code_rows *spots)
{
	VEC(const struct code_row *) timed = { 0 };
	vec_for_each(spot, spots)
		if (spot->timing.time)
			vec_push(&timed, spot);
	vec_sort(&timed, compare_times);
	SCOPED(buffer_deinit) struct buffer list = { 0 };
	for (size_t i = 0; i < MIN(timed.len, SLOWEST_NAMED); i++)
		buffer_printf(&list, "%s%s (%.2f%%)", i ? ", " : "", part->name(view, timed.at[i]),
			      share_of(view, timed.at[i]));
	if (timed.len > 1)
		table_add_remark(view->document, view->table, "Most time: %s.", buffer_str(&list));
	vec_deinit(&timed);
}

static void add_fold(struct annotate *view, const struct part *part, const struct code_row *spots,
		     size_t count)
{
	struct arena *arena = &view->document->arena;
	uint64_t samples = 0, time = 0;
	for (size_t i = 0; i < count; i++) {
		time += spots[i].timing.time;
		vec_for_each(figures, &spots[i].by_event)
			samples += figures->tally.samples;
	}
	const char *amount =
		time ? arena_printf(arena, "%s s", human_seconds((double)time / 1e9).text)
		     : arena_printf(arena, "%s sample%s",
				    samples ? human_count(samples).text : "no", plural(samples));
	add_rows(view, NULL, part->heading,
		 arena_printf(arena, "  ... %zu %ss with %s", count, part->noun, amount));
}

static void add_folded(struct annotate *view, const struct part *part, const code_rows *spots,
		       const char *title)
{
	view->table = document_add_table(view->document, NULL, title);
	view->table->legible = LEGIBLE_CODE;
	const struct code_row *previous = NULL;
	for (size_t start = 0, hot = 0; start < spots->len; start = ++hot) {
		while (hot < spots->len && !is_hot(view, &spots->at[hot]))
			hot++;
		size_t fold = start ? start + CONTEXT : 0;
		size_t resume = hot == spots->len ? hot : hot - MIN(hot, CONTEXT);
		for (size_t i = start; i <= hot && i < spots->len; i++) {
			if (i == fold && fold + SHORTEST_FOLD <= resume) {
				add_fold(view, part, &spots->at[fold], resume - fold);
				i = resume - 1;
				previous = NULL;
			} else {
				part->add(view, &spots->at[i], previous);
				previous = &spots->at[i];
			}
		}
	}
	name_slowest(view, part, spots);
}

/* The event's name is needed only where the kind of access does not tell it. */
static void choose_columns(struct annotate *view)
{
	SCOPED(rowmap_deinit) struct rowmap event_of_op;
	rowmap_init(&event_of_op, 1, 1);
	vec_for_each(spot, &view->annotation->instructions) {
		view->show_stall |= spot->timing.modelled > 0;
		view->show_kernel |= spot->timing.kernel > 0;
		vec_for_each(figures, &spot->by_event) {
			if (!is_of_accesses(view, figures))
				continue;
			view->show_accesses = true;
			uint64_t *event = rowmap_at(&event_of_op, &figures->op);
			view->show_event |= *event && *event != figures->event + 1;
			*event = figures->event + 1;
			view->show_op |= figures->op != 0;
			view->show_latency |= figures->tally.weight != 0;
			for (enum tier tier = 0; tier < TIER_UNKNOWN; tier++)
				view->tiers |= figures->shares[tier] > 0 ? BIT(tier) : 0;
		}
	}
}

static void add_people_tables(struct annotate *view)
{
	static const struct part lines = { "Source", "line", add_line, name_line };
	static const struct part instructions = { "Code", "instruction", add_instruction,
						  name_instruction };
	const struct annotation *annotation = view->annotation;
	struct arena *arena = &view->document->arena;
	const char *title = arena_printf(arena, "%s at %s in %s", annotation->name,
					 hex(view, annotation->symbol->vaddr),
					 path_base(binary_path(annotation->binary)));
	choose_columns(view);
	if (annotation->lines.len && (!view->listing || view->listing->by_line))
		add_folded(view, &lines, &annotation->lines,
			   arena_printf(arena, "%s, by source line", title));
	if (view->listing && view->listing->by_line)
		return;
	vec_for_each(spot, &annotation->instructions)
		view->show_footprint |= spot->timing.footprint > 0;
	add_folded(view, &instructions, &annotation->instructions,
		   arena_printf(arena, "%s, by %s", title,
				annotation->disassembled ? "instruction" : "sampled offset"));
}

static uint64_t run_time_of(const struct result *result)
{
	return result->query.times && result_total(result).time ? result_run_time(result) : 0;
}

/* Says for each event of these functions what its figures are shares of. */
static void add_legend(const struct dataset *dataset, const struct result *result,
		       const u64_vec *functions, struct document *document)
{
	struct table *table = document_add_table(document, NULL, NULL);
	uint64_t run_time = run_time_of(result);
	if (run_time)
		table_add_remark(document, table, "Share is of the %s s of %s CPU time.",
				 human_seconds((double)run_time / 1e9).text,
				 dataset_has(dataset, CAP_CLOCK) ? "measured" : "modelled");
	for (size_t i = 0; i < dataset->events.len; i++) {
		const struct event *event = &dataset->events.at[i];
		struct event_span span = result->spans[i];
		uint64_t shown = 0, skid = 0;
		for (size_t row = span.first; row < span.first + span.rows; row++) {
			if (u64_vec_has(functions, annotation_function(result, row))) {
				shown += result_tally(result, row).samples;
				skid += annotation_skid(result, row);
			}
		}
		if (!shown)
			continue;
		if (skid)
			notes_add(dataset->notes,
				  "%s of these %s samples of %s do not tell the exact instruction: "
				  "an earlier one may have caused them",
				  human_count(skid).text, human_count(shown).text, event->name);
		if (!run_time)
			table_add_remark(
				document, table, "%s",
				provenance_event_title(dataset, event, span.total, document));
		else if (event_has(event, CAP_LEVELS))
			table_add_remark(document, table,
					 "%s: %s sample%s give the levels, and latencies in %s.",
					 event->name, human_count(span.total.samples).text,
					 plural(span.total.samples), latency_unit(event));
		provenance_caveats(event, span.total, &document->arena, &table->remarks);
	}
}

void view_put_code(const struct app *app, const struct result *result, const u64_vec *functions,
		   const struct code_listing *listing, struct document *document)
{
	vec_for_each(function, functions) {
		SCOPED(annotation_deinit) struct annotation annotation;
		annotation_init(&annotation, app->dataset, result, *function);
		struct annotate view = { .app = app,
					 .document = document,
					 .annotation = &annotation,
					 .listing = listing,
					 .run_time = run_time_of(result),
					 .for_people = app->settings->format == FORMAT_TABLE };
		(view.for_people ? add_people_tables : add_script_table)(&view);
	}
	add_legend(app->dataset, result, functions, document);
}

static struct error *run(struct app *app, struct document *document)
{
	const struct settings *settings = app->settings;
	TRY(app_open(app));
	struct query query = annotation_query(app->dataset);
	query.facet_count = 0;
	const struct result *all;
	TRY(view_query(app, &query, document, &all));
	struct dataset *dataset = app->dataset;
	SCOPED(u64_vec_deinit) u64_vec functions = { 0 };
	SCOPED(buffer_deinit) struct buffer rest = { 0 };
	TRY(settings->operands.len
		    ? choose_functions(dataset, all, settings->operands.at[0], &functions)
		    : choose_hottest_functions(dataset, all, &functions, &rest));
	SCOPED(result_release) struct result *result = NULL;
	TRY(annotation_details(all, &functions, &result));

	provenance_note_gaps(app, result);
	view_put_code(app, result, &functions, NULL, document);
	if (rest.len)
		table_add_remark(document, *vec_last(&document->tables), "%s", buffer_str(&rest));
	return NULL;
}

const struct view annotate_view = {
	.name = "annotate",
	.operands = "[SYMBOL]",
	.help = "a function's source lines and instructions, with their samples; by default the "
		"hottest functions'",
	.options = "format,percent-limit,header,header-only",
	.run = run,
};
