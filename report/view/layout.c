/* Structs as they lie in memory: their fields, holes and cache lines, and the heat of each field.
 */
#include <inttypes.h>
#include <math.h>

#include "base/human.h"
#include "decode/level/data_src.h"
#include "decode/level/topology.h"
#include "decode/type/type_set.h"
#include "report/view/provenance.h"

/* Without a name, a type with less than one part in LEAST_SHARE of the cost is not worth a screen.
 */
enum { USUAL_TYPES = 5, LEAST_SHARE = 200, LONGEST_NAME = 48 };
/* Nor are the fields without samples, in a type of more than so many bytes. */
enum { LARGE_TYPE = 512 };

#define ENDLESS UINT64_MAX /* where a flexible array ends */

/* Its values are addresses in memrep, so it is not among the keys that users can sort by. */
static const struct key place_key = { .name = "type",
				      .needs = TYPE_COLUMNS,
				      .two_words = true,
				      .param = TYPE_PART_PLACE,
				      .fill = fill_type };

struct heat {
	uint64_t samples, loads, stores;
	uint64_t undirected; /* samples that do not say which they are */
	double cost;	     /* latency, or samples if there is none */
};

struct spot {
	uint64_t offset;
	struct heat heat;
};

struct drawing {
	const struct type *type;
	struct heat heat;
	VEC(struct spot) spots;
};

struct survey {
	VEC(struct drawing) drawings;
	struct heat all, unknown, scalar;
};

/* One drawing on its way into a table. */
struct pen {
	const struct drawing *drawing;
	struct document *document;
	struct table *table;
	bool for_people, only_sampled;
	double whole; /* the cost of all samples */
	uint64_t line_size, line;
	uint64_t holes, touched; /* bytes */
};

static void survey_deinit(struct survey *survey)
{
	vec_for_each(drawing, &survey->drawings)
		vec_deinit(&drawing->spots);
	vec_deinit(&survey->drawings);
}

static void heat_add(struct heat *sum, struct heat more)
{
	sum->samples += more.samples;
	sum->loads += more.loads;
	sum->stores += more.stores;
	sum->undirected += more.undirected;
	sum->cost += more.cost;
}

static struct heat heat_of(const struct result *result, size_t row, struct tally total)
{
	struct tally tally = result_tally(result, row);
	uint64_t op = *result_key(result, row, 1);
	op = op == VALUE_UNKNOWN ? 0 : op & (OP_LOAD | OP_STORE);
	return (struct heat){ tally.samples, op == OP_LOAD ? tally.samples : 0,
			      op == OP_STORE ? tally.samples : 0,
			      op == OP_LOAD || op == OP_STORE ? 0 : tally.samples,
			      (double)(total.weight ? tally.weight : tally.samples) };
}

static struct drawing *drawing_of(struct survey *survey, const struct type *type)
{
	vec_for_each(drawing, &survey->drawings)
		if (drawing->type->shape == type->shape)
			return drawing;
	vec_push(&survey->drawings, (struct drawing){ .type = type });
	return vec_last(&survey->drawings);
}

static int compare_drawings(const void *left, const void *right)
{
	const struct drawing *a = left, *b = right;
	int order = COMPARE(b->heat.cost, a->heat.cost);
	order = order ?: COMPARE(b->heat.samples, a->heat.samples);
	order = order ?: strcmp(a->type->name, b->type->name);
	return order ?: COMPARE(a->type->shape, b->type->shape);
}

static void take_survey(const struct result *result, struct tally total, struct survey *survey)
{
	for (size_t row = 0; row < result_rows(result); row++) {
		struct place place = place_of_value(result_key(result, row, 0));
		struct heat heat = heat_of(result, row, total);
		heat_add(&survey->all, heat);
		if (!place.type || place.type->kind != TYPE_STRUCT) {
			heat_add(place.type ? &survey->scalar : &survey->unknown, heat);
			continue;
		}
		struct drawing *drawing = drawing_of(survey, place.type);
		heat_add(&drawing->heat, heat);
		vec_push(&drawing->spots, (struct spot){ place.offset, heat });
	}
	vec_sort(&survey->drawings, compare_drawings);
}

static const char *without_keyword(const char *name)
{
	static const char *const keywords[] = { "struct ", "class ", "union " };
	for (size_t i = 0; i < ARRAY_LEN(keywords); i++)
		if (str_starts(name, keywords[i]))
			return name + strlen(keywords[i]);
	return name;
}

/* Keeps the drawings of that name. A type without samples is sought in the sampled binaries. */
static struct error *choose_type(struct dataset *dataset, const char *wanted, struct survey *survey)
{
	const char *name = without_keyword(wanted);
	size_t kept = 0;
	vec_for_each(drawing, &survey->drawings)
		kept += str_eq(without_keyword(drawing->type->name), name);
	const struct type *found = NULL;
	for (uint32_t id = 0; !kept && !found && id < binary_set_count(dataset->binaries); id++)
		found = type_set_named(dataset->types, id, name);
	if (!kept && !found)
		return error_new(
			ERR_FORMAT,
			"no struct, class or union is called '%s' in the DWARF of the recorded "
			"binaries; --sort=type lists the sampled types",
			wanted);
	if (found)
		drawing_of(survey, found);
	kept = 0;
	vec_for_each(drawing, &survey->drawings) {
		if (found ? drawing->type->shape == found->shape
			  : str_eq(without_keyword(drawing->type->name), name))
			survey->drawings.at[kept++] = *drawing;
		else
			vec_deinit(&drawing->spots);
	}
	survey->drawings.len = kept;
	return NULL;
}

static struct table *add_table(struct document *document, const char *title)
{
	static const struct table_column columns[] = {
		{ "type", NULL, COLUMN_TEXT },
		{ "type_size", NULL, COLUMN_INTEGER },
		{ "offset", "Offset", COLUMN_INTEGER },
		{ "size", "Size", COLUMN_INTEGER },
		{ "line", NULL, COLUMN_INTEGER },
		{ "field", "Field", COLUMN_TEXT },
		{ "field_type", "Type", COLUMN_TEXT },
		{ "samples", "Samples", COLUMN_INTEGER },
		{ "loads", "Loads", COLUMN_INTEGER },
		{ "stores", "Stores", COLUMN_INTEGER },
		{ "overhead", "Overhead", COLUMN_PERCENT },
		{ NULL, "", COLUMN_BAR },
		{ "source", NULL, COLUMN_TEXT },
	};
	struct table *table = document_add_table(document, "rows", title);
	table_add_columns(table, columns, ARRAY_LEN(columns));
	return table;
}

static void draw_boundary(struct pen *pen, uint64_t offset)
{
	uint64_t line = offset / pen->line_size;
	if (line == pen->line || !pen->for_people)
		return;
	pen->line = line;
	const char *text =
		arena_printf(&pen->document->arena,
			     offset % pen->line_size ? "-- line %" PRIu64 " began at %" PRIu64 " --"
						     : "-- line %" PRIu64 " --",
			     line, line * pen->line_size);
	struct cell none = cell_text("");
	table_add_row(pen->document, pen->table,
		      (struct cell[]){ none, none, none, none, none, cell_text(text), none, none,
				       none, none, none, cell_unknown(), none });
}

/* One long template or run of bit-fields would push every row's figures off the screen. */
static struct cell name_cell(const struct pen *pen, const char *name)
{
	if (!pen->for_people || strlen(name) <= LONGEST_NAME)
		return cell_text(name);
	int half = LONGEST_NAME / 2 - 1;
	return cell_text(arena_printf(&pen->document->arena, "%.*s..%s", half, name,
				      name + strlen(name) - half));
}

/* `type` is NULL for a gap. `end` may be ENDLESS. */
static void draw_row(struct pen *pen, uint64_t offset, uint64_t end, const char *name,
		     const char *type)
{
	uint64_t size = end == ENDLESS ? 0 : end - offset;
	struct heat heat = { 0 };
	vec_for_each(spot, &pen->drawing->spots)
		if (spot->offset >= offset && spot->offset < end)
			heat_add(&heat, spot->heat);
	pen->touched += heat.samples ? size : 0;
	if (pen->only_sampled && !heat.samples)
		return;
	draw_boundary(pen, offset);
	bool directed = !heat.samples || heat.undirected < heat.samples;
	struct cell share = cell_number(pen->whole ? 100 * heat.cost / pen->whole : NAN);
	table_add_row(pen->document, pen->table,
		      (struct cell[]){ cell_text(pen->drawing->type->name),
				       cell_integer(pen->drawing->type->size), cell_integer(offset),
				       cell_integer(size), cell_integer(offset / pen->line_size),
				       name_cell(pen, name), name_cell(pen, type ? type : ""),
				       cell_integer(heat.samples),
				       directed ? cell_integer(heat.loads) : cell_unknown(),
				       directed ? cell_integer(heat.stores) : cell_unknown(), share,
				       share, provenance_source(pen->document) });
}

static void draw_gap(struct pen *pen, const struct type *type, const char *prefix, uint64_t from,
		     uint64_t to)
{
	if (from >= to)
		return;
	SCOPED(free_ptr)
	char *name = xasprintf("%s(%s)", prefix, type->partial ? "not described" : "padding");
	draw_row(pen, from, to, name, NULL);
	pen->holes += type->partial ? 0 : to - from;
}

/* Members that overlap, as in a union, share a row. Returns how many do, from `first` on. */
static size_t group_members(const struct type *type, size_t first, struct buffer *name,
			    uint64_t *end)
{
	size_t next = first;
	for (*end = 0;
	     next < type->member_count && (next == first || type->members[next].offset < *end);
	     next++) {
		const struct member *member = &type->members[next];
		buffer_printf(name, "%s%s", next == first ? "" : "|", member->name);
		*end = MAX(*end, member->offset + member->type->size);
	}
	return next - first;
}

/* An array without a bound has room only if nothing follows it, in any struct around it. */
static void draw_struct(struct pen *pen, const struct type *type, uint64_t start,
			const char *prefix, bool is_last)
{
	uint64_t drawn = 0;
	for (size_t i = 0, count; i < type->member_count; i += count) {
		const struct member *member = &type->members[i];
		uint64_t offset = start + member->offset;
		draw_gap(pen, type, prefix, start + drawn, offset);
		SCOPED(buffer_deinit) struct buffer names = { 0 };
		count = group_members(type, i, &names, &drawn);
		bool nested = count == 1 && member->type->kind == TYPE_STRUCT;
		SCOPED(free_ptr)
		char *name = xasprintf(count > 1 ? "%s{%s}"
				       : nested	 ? "%s%s."
						 : "%s%s",
				       prefix, buffer_str(&names));
		bool ends = is_last && i + count == type->member_count;
		bool flexible = ends && type->flexible && drawn == member->offset;
		if (nested)
			draw_struct(pen, member->type, offset, name, ends);
		else
			draw_row(pen, offset, flexible ? ENDLESS : start + drawn, name,
				 count > 1 ? "union" : member->type->name);
	}
	if (!type->flexible || !is_last)
		draw_gap(pen, type, prefix, start + drawn, start + type->size);
}

static void draw(struct pen pen)
{
	const struct type *type = pen.drawing->type;
	struct heat heat = pen.drawing->heat;
	pen.table = add_table(
		pen.document,
		arena_printf(&pen.document->arena, "%s: %s byte%s, %s sample%s, %.2f%% overhead",
			     type->name, human_count(type->size).text, plural(type->size),
			     human_count(heat.samples).text, plural(heat.samples),
			     pen.whole ? 100 * heat.cost / pen.whole : 0));
	draw_struct(&pen, type, 0, "", true);
	table_add_remark(pen.document, pen.table,
			 "Bytes in sampled fields: %s. Bytes of padding: %s.",
			 human_count(pen.touched).text, human_count(pen.holes).text);
	if (pen.only_sampled)
		table_add_remark(
			pen.document, pen.table,
			"Fields without samples are left out: 'memrep layout TYPE' draws all.");
}

static struct table *add_summary(const struct survey *survey, size_t shown, bool has_latency,
				 uint64_t line_size, struct document *document)
{
	double samples = survey->all.samples ? (double)survey->all.samples : NAN;
	double unknown = 100 * (double)survey->unknown.samples / samples;
	document_add_fact(document, "line_size", NULL, cell_integer(line_size));
	document_add_fact(document, "untyped_samples", NULL, cell_integer(survey->unknown.samples));
	document_add_fact(document, "untyped_percent", NULL, cell_number(unknown));
	struct table *table = document_add_table(document, NULL, NULL);
	if (!shown)
		table_add_remark(document, table,
				 "No sample is known to be in a struct. Types need -g.");
	else
		table_add_remark(document, table,
				 "Overhead is the share of all %s. Lines have %" PRIu64
				 " bytes, and count from the struct's start.",
				 has_latency ? "sampled latency" : "samples", line_size);
	if (survey->all.samples)
		table_add_remark(
			document, table,
			"%.2f%% of the samples (%.2f%% overhead) have no known type, and %.2f%% "
			"are in scalars or arrays of them.",
			unknown, 100 * survey->unknown.cost / survey->all.cost,
			100 * (double)survey->scalar.samples / samples);
	if (shown < survey->drawings.len)
		table_add_remark(document, table,
				 "Not drawn: %zu more. --sort=type lists them, and 'memrep layout "
				 "TYPE' draws one.",
				 survey->drawings.len - shown);
	return table;
}

static struct error *run(struct invocation *invocation)
{
	const struct settings *settings = invocation->settings;
	TRY(invocation_open(invocation));
	struct dataset *dataset = invocation->dataset;
	struct query query = { 0 };
	query_add_key(&query, &place_key);
	query_add_key(&query, key_named("op"));
	SCOPED(result_release) struct result *result = NULL;
	TRY(aggregate(dataset, &query, &result));
	struct tally total = { 0 };
	for (size_t i = 0; i < dataset->events.len; i++)
		tally_add(&total, result_span(result, i).total);

	SCOPED(survey_deinit) struct survey survey = { 0 };
	take_survey(result, total, &survey);
	size_t shown = survey.drawings.len;
	bool for_people = settings->format == FORMAT_TABLE;
	if (settings->operands.len) {
		TRY(choose_type(dataset, settings->operands.at[0], &survey));
		shown = survey.drawings.len;
	} else if (for_people) {
		shown = MIN(shown, USUAL_TYPES);
		while (shown > 1 &&
		       survey.drawings.at[shown - 1].heat.cost < survey.all.cost / LEAST_SHARE)
			shown--;
	}

	SCOPED(document_deinit) struct document document = { 0 };
	provenance_describe(invocation, result, &document);
	provenance_note_gaps(invocation, result);
	uint64_t line_size = machine_line_size(&dataset->inputs.at[0].trace->sideband.machine);
	for (size_t i = 0; i < shown; i++)
		draw((struct pen){ .drawing = &survey.drawings.at[i],
				   .document = &document,
				   .for_people = for_people,
				   .only_sampled = for_people && !settings->operands.len &&
						   survey.drawings.at[i].type->size > LARGE_TYPE,
				   .whole = survey.all.cost,
				   .line_size = line_size });
	if (!shown && !for_people)
		add_table(&document, NULL);
	struct table *summary = add_summary(&survey, shown, total.weight, line_size, &document);
	size_t costliest = result_costliest_event(result);
	if (shown && result_rows(result))
		provenance_add_caveats(&dataset->events.at[costliest],
				       result_span(result, costliest).total, &document, summary);
	if (settings->format == FORMAT_CSV && survey.unknown.samples)
		notes_add(invocation->notes, "%s of %s samples have no known type",
			  human_count(survey.unknown.samples).text,
			  human_count(survey.all.samples).text);
	return invocation_show(invocation, &document);
}

const struct view layout_view = {
	.name = "layout",
	.operands = "[TYPE]",
	.help = "structs with their holes, cache lines and hot fields",
	.options = "format",
	.run = run,
};
