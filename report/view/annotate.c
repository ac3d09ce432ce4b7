/* A function's code with its samples beside it. People get a table of source lines and one of
 * instructions, with cold stretches folded; scripts get every instruction. */
#include <inttypes.h>

#include "base/human.h"
#include "report/provenance/provenance.h"
#include "report/query/field.h"
#include "report/view/annotation.h"
#include "report/view/function_choice.h"
#include "report/view/view.h"

enum { LEGIBLE_CODE = 36 }; /* columns, for which figures give way on a narrow terminal */

/* So many rows are kept on each side of a hot one, and no fewer are folded. */
enum { CONTEXT = 4, SHORTEST_FOLD = 4, MOST_CELLS = 32 };

static const char *const origin_names[] = {
	[ORIGIN_CHASED] = "chased",
	[ORIGIN_LOADED] = "loaded",
	[ORIGIN_COMPUTED] = "computed",
};

/* What one function's tables share. The flags say which columns are worth people's room. */
struct sheet {
	const struct app *app;
	struct document *document;
	struct annotation *annotation;
	struct table *table;
	bool for_people, show_event, show_op, show_latency;
	uint64_t tiers; /* BIT() of each that is shown */
};

struct row {
	struct cell cells[MOST_CELLS];
	size_t len;
};

/* A table takes its columns from its first row. */
static void put(struct sheet *sheet, struct row *row, struct table_column column, struct cell cell)
{
	if (!sheet->table->rows)
		table_add_column(sheet->table, column.name, column.heading, column.type);
	row->cells[row->len++] = cell;
}

static void put_text(struct sheet *sheet, struct row *row, const char *name, const char *heading,
		     const char *text)
{
	put(sheet, row, (struct table_column){ name, heading, COLUMN_TEXT },
	    cell_text(!text && sheet->for_people ? "" : text));
}

static void put_field(struct sheet *sheet, struct row *row, const struct field *field,
		      const struct heat *heat, struct cell cell)
{
	put(sheet, row, (struct table_column){ field->name, field->heading, field->type },
	    !heat && sheet->for_people ? cell_text("") : cell);
}

static const char *op_name(struct sheet *sheet, uint64_t op)
{
	SCOPED(buffer_deinit) struct buffer name = { 0 };
	aspect_put_name(ASPECT_OP, op, &name);
	return op ? arena_strdup(&sheet->document->arena, buffer_str(&name)) : NULL;
}

/* `heat` is NULL where no sample fell. */
static void put_heat(struct sheet *sheet, struct row *row, const struct heat *heat)
{
	const struct event *events = sheet->app->dataset->events.at;
	struct tally tally = heat ? heat->tally : (struct tally){ 0 };
	if (sheet->show_event)
		put_text(sheet, row, "event", "Event", heat ? events[heat->event].name : NULL);
	if (sheet->show_op)
		put_text(sheet, row, "op", "Op", heat ? op_name(sheet, heat->op) : NULL);
	put_field(sheet, row, &all_fields[FIELD_OVERHEAD], heat,
		  cell_number(heat ? heat->overhead : 0));
	put_field(sheet, row, &all_fields[FIELD_SAMPLES], heat, cell_integer(tally.samples));
	if (!sheet->for_people)
		put_field(sheet, row, &all_fields[FIELD_WEIGHT], heat, cell_if_any(tally.weight));
	bits_for_each(tier, sheet->tiers)
		put_field(sheet, row, field_of_tier(tier), heat,
			  heat ? cell_number(heat->shares[tier]) : cell_unknown());
	if (sheet->show_latency) {
		put_field(sheet, row, &all_fields[FIELD_MEDIAN], heat,
			  heat ? cell_number(heat->median) : cell_unknown());
		put_field(sheet, row, &all_fields[FIELD_P99], heat,
			  heat ? cell_number(heat->p99) : cell_unknown());
	}
}

static const char *source_of(struct sheet *sheet, struct srcline_place place)
{
	return srcfile_texts_line(&sheet->annotation->texts, place.path, place.line);
}

static const char *unindented(const char *text)
{
	return text ? text + strspn(text, " ") : NULL;
}

static const char *hex(struct sheet *sheet, uint64_t value)
{
	return arena_printf(&sheet->document->arena, "0x%" PRIx64, value);
}

static void add_script_row(struct sheet *sheet, const struct spot *spot, const struct heat *heat)
{
	const struct annotation *annotation = sheet->annotation;
	struct row row = { 0 };
	put_text(sheet, &row, "sym", NULL, annotation->name);
	put_text(sheet, &row, "dso", NULL, path_base(binary_path(annotation->binary)));
	put_text(sheet, &row, "address", NULL, hex(sheet, spot->vaddr));
	put_text(sheet, &row, "offset", NULL, hex(sheet, spot->vaddr - annotation->symbol->vaddr));
	put_text(sheet, &row, "instruction", NULL, spot->instruction);
	put_text(sheet, &row, "origin", NULL, origin_names[spot->origin]);
	put_text(sheet, &row, "file", NULL, spot->place.path);
	put(sheet, &row, (struct table_column){ "line", NULL, COLUMN_INTEGER },
	    spot->place.path ? cell_integer(spot->place.line) : cell_unknown());
	put_text(sheet, &row, "inlined", NULL, spot->inlined);
	put_text(sheet, &row, "source", NULL, unindented(source_of(sheet, spot->place)));
	put_heat(sheet, &row, heat);
	table_add_row(sheet->document, sheet->table, row.cells);
}

static void add_script_table(struct sheet *sheet)
{
	sheet->show_event = sheet->show_op = sheet->show_latency = true;
	sheet->tiers = BIT(TIER_UNKNOWN) - 1;
	sheet->table = document_add_table(sheet->document, "rows", NULL);
	vec_for_each(spot, &sheet->annotation->instructions) {
		if (!spot->heats.len)
			add_script_row(sheet, spot, NULL);
		vec_for_each(heat, &spot->heats)
			add_script_row(sheet, spot, heat);
	}
}

/* A row for each of the spot's heats, or one without figures. `spot` may be NULL. */
static void add_rows(struct sheet *sheet, const struct spot *spot, const char *heading,
		     const char *text)
{
	size_t heats = spot ? spot->heats.len : 0;
	for (size_t i = 0; i < MAX(heats, 1); i++) {
		struct row row = { 0 };
		put_heat(sheet, &row, heats ? &spot->heats.at[i] : NULL);
		put_text(sheet, &row, NULL, heading, i ? "  (the same)" : text);
		table_add_row(sheet->document, sheet->table, row.cells);
	}
}

static void add_line(struct sheet *sheet, const struct spot *spot, const struct spot *previous)
{
	struct arena *arena = &sheet->document->arena;
	struct srcline_place place = spot->place;
	const char *text = source_of(sheet, place);
	if (place.path && (!previous || previous->place.path != place.path))
		add_rows(sheet, NULL, "Source", place.path);
	add_rows(sheet, spot, "Source",
		 place.path ? arena_printf(arena, "%5" PRIu64 "%s%s", place.line,
					   text && *text ? "  " : "", text ? text : "")
			    : "[no line]");
}

static void add_instruction(struct sheet *sheet, const struct spot *spot,
			    const struct spot *previous)
{
	SCOPED(buffer_deinit) struct buffer text = { 0 };
	struct srcline_place place = spot->place, before = { 0 };
	if (previous)
		before = previous->place;
	if (place.path != before.path || place.line != before.line) {
		const char *source = unindented(source_of(sheet, place));
		if (place.path)
			buffer_printf(&text, "%s:%" PRIu64, path_base(place.path), place.line);
		else
			buffer_puts(&text, "[no line]");
		if (spot->inlined)
			buffer_printf(&text, " (inlined at line %" PRIu64 ")", spot->own.line);
		if (source)
			buffer_printf(&text, "  %s", source);
		add_rows(sheet, NULL, "Code", buffer_str(&text));
		text.len = 0;
	}
	const char *offset = hex(sheet, spot->vaddr - sheet->annotation->symbol->vaddr);
	if (spot->instruction)
		buffer_printf(&text, "  +%-6s %s", offset, spot->instruction);
	else
		buffer_printf(&text, "  +%s", offset);
	if (spot->origin == ORIGIN_CHASED || spot->origin == ORIGIN_LOADED)
		buffer_printf(&text, "  ; %s address", origin_names[spot->origin]);
	add_rows(sheet, spot, "Code", buffer_str(&text));
}

static bool is_hot(const struct sheet *sheet, const struct spot *spot)
{
	vec_for_each(heat, &spot->heats)
		if (heat->overhead >= sheet->app->settings->percent_limit)
			return true;
	return false;
}

struct part {
	const char *heading, *noun;
	void (*add)(struct sheet *sheet, const struct spot *spot, const struct spot *previous);
};

static void add_fold(struct sheet *sheet, const struct part *part, const struct spot *spots,
		     size_t count)
{
	uint64_t samples = 0;
	for (size_t i = 0; i < count; i++)
		vec_for_each(heat, &spots[i].heats)
			samples += heat->tally.samples;
	add_rows(sheet, NULL, part->heading,
		 arena_printf(&sheet->document->arena, "  ... %zu %ss with %s sample%s", count,
			      part->noun, samples ? human_count(samples).text : "no",
			      plural(samples)));
}

static void add_folded(struct sheet *sheet, const struct part *part, const spot_vec *spots,
		       const char *title)
{
	sheet->table = document_add_table(sheet->document, NULL, title);
	sheet->table->legible = LEGIBLE_CODE;
	const struct spot *previous = NULL;
	for (size_t start = 0, hot = 0; start < spots->len; start = ++hot) {
		while (hot < spots->len && !is_hot(sheet, &spots->at[hot]))
			hot++;
		size_t fold = start ? start + CONTEXT : 0;
		size_t resume = hot == spots->len ? hot : hot - MIN(hot, CONTEXT);
		for (size_t i = start; i <= hot && i < spots->len; i++) {
			if (i == fold && fold + SHORTEST_FOLD <= resume) {
				add_fold(sheet, part, &spots->at[fold], resume - fold);
				i = resume - 1;
				previous = NULL;
			} else {
				part->add(sheet, &spots->at[i], previous);
				previous = &spots->at[i];
			}
		}
	}
}

/* The event's name is needed only where the kind of access does not tell it. */
static void choose_columns(struct sheet *sheet)
{
	SCOPED(rowmap_deinit) struct rowmap event_of_op;
	rowmap_init(&event_of_op, 1, 1);
	vec_for_each(spot, &sheet->annotation->instructions) {
		vec_for_each(heat, &spot->heats) {
			uint64_t *event = rowmap_at(&event_of_op, &heat->op);
			sheet->show_event |= *event && *event != heat->event + 1;
			*event = heat->event + 1;
			sheet->show_op |= heat->op != 0;
			sheet->show_latency |= heat->tally.weight != 0;
			for (enum tier tier = 0; tier < TIER_UNKNOWN; tier++)
				sheet->tiers |= heat->shares[tier] > 0 ? BIT(tier) : 0;
		}
	}
}

static void add_people_tables(struct sheet *sheet)
{
	static const struct part lines = { "Source", "line", add_line };
	static const struct part instructions = { "Code", "instruction", add_instruction };
	const struct annotation *annotation = sheet->annotation;
	struct arena *arena = &sheet->document->arena;
	const char *title = arena_printf(arena, "%s at %s in %s", annotation->name,
					 hex(sheet, annotation->symbol->vaddr),
					 path_base(binary_path(annotation->binary)));
	choose_columns(sheet);
	if (annotation->lines.len)
		add_folded(sheet, &lines, &annotation->lines,
			   arena_printf(arena, "%s, by source line", title));
	add_folded(sheet, &instructions, &annotation->instructions,
		   arena_printf(arena, "%s, by %s", title,
				annotation->disassembled ? "instruction" : "sampled offset"));
}

/* Says for each event of these functions what its overheads are shares of. */
static void add_legend(const struct dataset *dataset, const struct result *result,
		       const u64_vec *functions, struct document *document)
{
	struct table *table = document_add_table(document, NULL, NULL);
	for (size_t i = 0; i < dataset->events.len; i++) {
		const struct event *event = &dataset->events.at[i];
		struct event_span span = result_span(result, i);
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
		table_add_remark(document, table, "%s",
				 provenance_event_title(dataset, event, span.total, document));
		provenance_add_caveats(event, span.total, document, table);
	}
}

static struct error *run(struct app *app)
{
	const struct settings *settings = app->settings;
	TRY(app_open(app));
	struct dataset *dataset = app->dataset;
	struct query query = annotation_query();
	SCOPED(result_release) struct result *result = NULL;
	TRY(aggregate(dataset, &query, &result));
	SCOPED(u64_vec_deinit) u64_vec functions = { 0 };
	TRY(choose_functions(dataset, result, settings->operands.at[0], &functions));

	SCOPED(document_deinit) struct document document = { 0 };
	provenance_describe(app, result, &document);
	provenance_note_gaps(app, result);
	vec_for_each(function, &functions) {
		SCOPED(annotation_deinit) struct annotation annotation;
		annotation_init(&annotation, dataset, result, *function);
		struct sheet sheet = { .app = app,
				       .document = &document,
				       .annotation = &annotation,
				       .for_people = settings->format == FORMAT_TABLE };
		(sheet.for_people ? add_people_tables : add_script_table)(&sheet);
	}
	add_legend(dataset, result, &functions, &document);
	return app_show(app, &document);
}

const struct view annotate_view = {
	.name = "annotate",
	.operands = "SYMBOL",
	.help = "a function's source lines and instructions, with their samples",
	.options = "format percent-limit",
	.run = run,
};
