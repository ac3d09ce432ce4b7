/* Structs as they lie in memory: their fields, holes and cache lines, and the heat of each field.
 */
#include "report/view/layout/layout.h"

#include <inttypes.h>
#include <math.h>

#include "base/human.h"
#include "decode/arch/arch.h"
#include "decode/type/type_set.h"
#include "report/provenance/provenance.h"
#include "report/view/layout/proposal_table.h"
#include "report/view/view.h"

/* Without a name, a type with less than one part in MINOR_TYPE of the cost is not worth a screen.
 */
enum { USUAL_TYPES = 5, MINOR_TYPE = 200 };
/* Nor are the fields without samples, in a type of more than so many bytes. */
enum { LARGE_TYPE = 512 };

#define ENDLESS UINT64_MAX /* where a flexible array ends */

/* One struct on its way into a table. */
struct layout {
	const struct type_profile *profile;
	const struct struct_use *use;
	const struct doubts *doubts;
	struct document *document;
	struct table *table;
	bool for_people, only_sampled;
	bool in_doubt; /* some row's use is not known */
	uint64_t line_size, line;
	uint64_t holes, touched; /* bytes */
};

static const char *without_keyword(const char *name)
{
	static const char *const keywords[] = { "struct ", "class ", "union ", "enum " };
	for (size_t i = 0; i < ARRAY_LEN(keywords); i++)
		if (str_starts(name, keywords[i]))
			return name + strlen(keywords[i]);
	return name;
}

/* Keeps the structs of that name. A type without samples is sought in the sampled binaries. */
static struct error *choose_type(struct dataset *dataset, const char *wanted,
				 struct type_profile *profile)
{
	const char *name = without_keyword(wanted);
	size_t kept = 0;
	vec_for_each(use, &profile->structs)
		kept += str_eq(without_keyword(use->type->name), name);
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
		type_profile_struct(profile, found);
	kept = 0;
	vec_for_each(use, &profile->structs) {
		if (found ? use->type->shape == found->shape
			  : str_eq(without_keyword(use->type->name), name))
			profile->structs.at[kept++] = *use;
		else
			vec_deinit(&use->accesses);
	}
	profile->structs.len = kept;
	return NULL;
}

static struct table *add_table(struct document *document, const char *title, bool has_time,
			       bool has_stall)
{
	const struct table_column columns[] = {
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
		{ NULL, has_time ? "Seconds" : NULL, COLUMN_SECONDS },
		{ NULL, has_stall ? "Stall" : NULL, COLUMN_SHARE },
		{ "overhead", "Overhead", COLUMN_PERCENT },
		{ NULL, "", COLUMN_BAR },
		{ "source", NULL, COLUMN_TEXT },
		{ "seconds", NULL, COLUMN_SECONDS },
		{ "stall", NULL, COLUMN_SHARE },
	};
	struct table *table = document_add_table(document, "rows", title);
	table_add_columns(table, columns, ARRAY_LEN(columns));
	return table;
}

static void draw_boundary(struct layout *layout, uint64_t offset)
{
	uint64_t line = offset / layout->line_size;
	if (line == layout->line || !layout->for_people)
		return;
	layout->line = line;
	const char *text = arena_printf(&layout->document->arena,
					offset % layout->line_size ? "-- line %" PRIu64
								     " began at %" PRIu64 " --"
								   : "-- line %" PRIu64 " --",
					line, line * layout->line_size);
	struct cell none = cell_text("");
	table_add_row(layout->document, layout->table,
		      (struct cell[]){ none, none, none, none, none, cell_text(text), none, none,
				       none, none, none, none, none, cell_unknown(), none, none,
				       none });
}

/* None is 0 only if no other sample may have been one. */
static struct cell count_cell(uint64_t count, uint64_t possible)
{
	return count || !possible ? cell_integer(count) : cell_unknown();
}

static double overhead_of(const struct layout *layout, struct access_sum sum)
{
	return layout->profile->whole ? 100 * sum.cost / layout->profile->whole : NAN;
}

/* `type` is NULL for a gap. `end` may be ENDLESS. */
static void draw_row(struct layout *layout, uint64_t offset, uint64_t end, const char *name,
		     const char *type)
{
	uint64_t size = end == ENDLESS ? 0 : end - offset;
	struct access_sum sum = { 0 };
	vec_for_each(access, &layout->use->accesses)
		if (access->place.offset >= offset && access->place.offset < end)
			access_sum_add(&sum, access->sum);
	struct access_sum doubt = doubts_about(layout->doubts, offset, end);
	bool unknown = !sum.samples && doubt.samples;
	layout->in_doubt |= unknown;
	layout->touched += sum.samples ? size : 0;
	if (layout->only_sampled && !sum.samples)
		return;
	draw_boundary(layout, offset);
	bool directed = !sum.samples || sum.undirected < sum.samples;
	struct cell share = cell_number(unknown ? NAN : overhead_of(layout, sum));
	struct cell seconds =
		cell_number(unknown || !layout->profile->has_time ? NAN : sum.cost / 1e9);
	struct cell stall = cell_number(
		tally_stall_share((struct tally){ .time = sum.modelled ? (uint64_t)sum.cost : 0,
						  .stall = sum.stall,
						  .modelled = sum.modelled }));
	table_add_row(
		layout->document, layout->table,
		(struct cell[]){ cell_text(layout->use->type->name),
				 cell_integer(layout->use->type->size), cell_integer(offset),
				 cell_integer(size), cell_integer(offset / layout->line_size),
				 cell_text(name), cell_text(type ? type : ""),
				 count_cell(sum.samples, doubt.samples),
				 directed ? count_cell(sum.loads, doubt.loads + doubt.undirected)
					  : cell_unknown(),
				 directed ? count_cell(sum.stores, doubt.stores + doubt.undirected)
					  : cell_unknown(),
				 seconds, stall, share, share, provenance_source(layout->document),
				 seconds, stall });
}

static void draw_gap(struct layout *layout, const struct type *type, const char *prefix,
		     uint64_t from, uint64_t to)
{
	if (from >= to)
		return;
	SCOPED(free_ptr)
	char *name = xasprintf("%s(%s)", prefix, type->partial ? "not described" : "padding");
	draw_row(layout, from, to, name, NULL);
	layout->holes += type->partial ? 0 : to - from;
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
static void draw_struct(struct layout *layout, const struct type *type, uint64_t start,
			const char *prefix, bool is_last)
{
	uint64_t drawn = 0;
	for (size_t i = 0, count; i < type->member_count; i += count) {
		const struct member *member = &type->members[i];
		uint64_t offset = start + member->offset;
		draw_gap(layout, type, prefix, start + drawn, offset);
		SCOPED(buffer_deinit) struct buffer names = { 0 };
		count = group_members(type, i, &names, &drawn);
		bool nested = count == 1 && member->type->kind == TYPE_STRUCT &&
			      !type_is_opaque(member->type);
		SCOPED(free_ptr)
		char *name = xasprintf(count > 1 ? "%s{%s}"
				       : nested	 ? "%s%s."
						 : "%s%s",
				       prefix, buffer_str(&names));
		bool ends = is_last && i + count == type->member_count;
		bool flexible = ends && type->flexible && drawn == member->offset;
		if (nested)
			draw_struct(layout, member->type, offset, name, ends);
		else
			draw_row(layout, offset, flexible ? ENDLESS : start + drawn, name,
				 count > 1 ? "union" : member->type->name);
	}
	if (!type->flexible || !is_last)
		draw_gap(layout, type, prefix, start + drawn, start + type->size);
}

static const char *title_of(const struct layout *layout)
{
	const struct type *type = layout->use->type;
	struct access_sum sum = layout->use->sum;
	struct arena *arena = &layout->document->arena;
	const char *figures = sum.samples
				      ? arena_printf(arena, "%s sample%s, %.2f%% overhead",
						     human_count(sum.samples).text,
						     plural(sum.samples), overhead_of(layout, sum))
				      : "no sample is known to be in it";
	return arena_printf(arena, "%s: %s byte%s, %s", type->name, human_count(type->size).text,
			    plural(type->size), figures);
}

static void explain_doubts(const struct layout *layout)
{
	struct access_sum untyped = layout->doubts->anywhere;
	if (untyped.samples)
		table_add_remark(layout->document, layout->table,
				 "A dash is unknown, and a figure may be too low: %s sample%s "
				 "without a type (%.2f%% overhead) may have been in this struct.",
				 human_count(untyped.samples).text, plural(untyped.samples),
				 overhead_of(layout, untyped));
	else if (layout->in_doubt)
		table_add_remark(layout->document, layout->table,
				 "A dash is unknown: samples that count for a member's type, or "
				 "for a struct around this one, may have been there.");
}

static void draw(struct layout layout)
{
	SCOPED(doubts_deinit) struct doubts doubts;
	doubts_init(&doubts, layout.profile, layout.use);
	layout.doubts = &doubts;
	layout.table = add_table(layout.document, title_of(&layout), layout.profile->has_time,
				 layout.profile->all.modelled);
	draw_struct(&layout, layout.use->type, 0, "", true);
	table_add_remark(layout.document, layout.table,
			 "Bytes in sampled fields: %s%s. Bytes of padding: %s.",
			 !layout.in_doubt ? ""
			 : layout.touched ? "at least "
					  : "unknown",
			 layout.in_doubt && !layout.touched ? "" : human_count(layout.touched).text,
			 human_count(layout.holes).text);
	explain_doubts(&layout);
	if (layout.only_sampled)
		table_add_remark(
			layout.document, layout.table,
			"Fields without samples are left out: 'memrep layout TYPE' draws all.");
}

static struct table *add_summary(const struct dataset *dataset, const struct type_profile *profile,
				 size_t shown, uint64_t line_size, struct document *document)
{
	double samples = profile->all.samples ? (double)profile->all.samples : NAN;
	double unknown = 100 * (double)profile->unknown.samples / samples;
	document_add_fact(document, "line_size", NULL, cell_integer(line_size));
	document_add_fact(document, "untyped_samples", NULL,
			  cell_integer(profile->unknown.samples));
	document_add_fact(document, "untyped_percent", NULL, cell_number(unknown));
	struct table *table = document_add_table(document, NULL, NULL);
	if (!shown)
		table_add_remark(document, table,
				 profile->structs.len
					 ? "No sample in this zoom is known to be in a struct."
					 : "No sample is known to be in a struct. Types need -g.");
	else
		table_add_remark(document, table,
				 "Overhead is the share of all %s. Lines have %" PRIu64
				 " bytes, and count from the struct's start.",
				 profile->has_time	? dataset_time_name(dataset)
				 : profile->has_latency ? "sampled latency"
							: "samples",
				 line_size);
	if (profile->all.samples)
		table_add_remark(
			document, table,
			"%.2f%% of the samples (%.2f%% overhead) have no known type, and %.2f%% "
			"are in scalars or arrays of them.",
			unknown, 100 * profile->unknown.cost / profile->whole,
			100 * (double)profile->scalar.samples / samples);
	if (shown < profile->structs.len)
		table_add_remark(document, table,
				 "Not drawn: %zu more. --sort=type lists them, and 'memrep layout "
				 "TYPE' draws one.",
				 profile->structs.len - shown);
	return table;
}

/* The boundaries of the smallest lines include those of all larger ones. */
static uint64_t choose_line_size(const struct dataset *dataset)
{
	uint64_t smallest = UINT64_MAX, largest = 0;
	vec_for_each(input, &dataset->inputs) {
		uint64_t size = machine_line_size(&input->trace->sideband.machine);
		smallest = MIN(smallest, size);
		largest = MAX(largest, size);
	}
	if (smallest != largest)
		notes_add(dataset->notes,
			  "the inputs have cache lines of %" PRIu64 " to %" PRIu64
			  " bytes: the smallest are drawn",
			  smallest, largest);
	return smallest;
}

/* As a row of `table`, or without one for people. */
static void propose(const struct field_evidence *evidence, size_t index, uint64_t line_size,
		    struct document *document, struct table *table)
{
	SCOPED(proposal_deinit) struct proposal proposal;
	proposal_init(&proposal, evidence, &evidence->profile->structs.at[index], line_size);
	if (table)
		proposal_add_row(&proposal, document, table);
	else
		proposal_draw(&proposal, document);
}

uint64_t layout_put_struct(const struct field_evidence *evidence, size_t index, bool proposes,
			   struct document *document)
{
	const struct struct_use *use = &evidence->profile->structs.at[index];
	uint64_t line_size = choose_line_size(evidence->dataset);
	draw((struct layout){ .profile = evidence->profile,
			      .use = use,
			      .document = document,
			      .only_sampled = use->type->size > LARGE_TYPE,
			      .line_size = line_size });
	if (proposes)
		propose(evidence, index, line_size, document, NULL);
	return line_size;
}

/* Puts first the structs that those samples are in, their costliest first, and counts them. */
static struct error *focus_types(struct dataset *dataset, const struct filter *focus,
				 struct type_profile *profile, size_t *count)
{
	SCOPED(result_release) struct result *result = NULL;
	TRY(aggregate(dataset,
		      &(struct query){ .keys = { &place_key },
				       .key_count = 1,
				       .filter = focus,
				       .times = profile->has_time,
				       .pools_events = true },
		      &result));
	*count = 0;
	for (size_t row = 0; row < result_rows(result) && *count < USUAL_TYPES; row++) {
		const uint64_t *value = result_key(result, row, 0);
		for (size_t i = *count; *value != VALUE_UNKNOWN && i < profile->structs.len; i++) {
			struct struct_use use = profile->structs.at[i];
			if (use.type->shape != place_of_value(value).type->shape)
				continue;
			profile->structs.at[i] = profile->structs.at[*count];
			profile->structs.at[(*count)++] = use;
			break;
		}
	}
	return NULL;
}

struct error *view_layout(struct app *app, const struct filter *focus, struct document *document)
{
	const struct settings *settings = app->settings;
	TRY(app_open(app));
	struct dataset *dataset = app->dataset;
	SCOPED(result_release) struct result *result = NULL;
	SCOPED(type_profile_deinit) struct type_profile profile = { 0 };
	TRY(type_profile_make(dataset, &profile, &result));
	size_t costly = profile.structs.len;
	bool for_people = settings->format == FORMAT_TABLE;
	const char *wanted = settings->operands.len ? settings->operands.at[0] : NULL;
	if (focus) {
		TRY(focus_types(dataset, focus, &profile, &costly));
	} else if (wanted) {
		TRY(choose_type(dataset, wanted, &profile));
		costly = profile.structs.len;
	} else {
		costly = for_people ? MIN(costly, USUAL_TYPES) : costly;
		while (costly > 1 &&
		       profile.structs.at[costly - 1].sum.cost < profile.all.cost / MINOR_TYPE)
			costly--;
	}
	size_t shown = for_people ? costly : profile.structs.len;
	SCOPED(field_evidence_deinit)
	struct field_evidence evidence = { .dataset = dataset, .profile = &profile };
	if (costly && settings->format != FORMAT_CSV)
		TRY(field_evidence_read(&evidence));

	TRY(provenance_describe(app, result, document));
	provenance_note_gaps(app, result);
	uint64_t line_size = choose_line_size(dataset);
	for (size_t i = 0; i < shown; i++) {
		draw((struct layout){ .profile = &profile,
				      .use = &profile.structs.at[i],
				      .document = document,
				      .for_people = for_people,
				      .only_sampled = for_people && !wanted &&
						      profile.structs.at[i].type->size > LARGE_TYPE,
				      .line_size = line_size });
		if (for_people)
			propose(&evidence, i, line_size, document, NULL);
	}
	if (!shown && !for_people)
		add_table(document, NULL, false, false);
	if (settings->format == FORMAT_JSON) {
		struct table *proposals = proposal_add_table(document);
		for (size_t i = 0; i < costly; i++)
			propose(&evidence, i, line_size, document, proposals);
	}
	struct table *summary = add_summary(dataset, &profile, shown, line_size, document);
	if (shown && profile.has_time && !dataset_has(dataset, CAP_LEVELS))
		table_add_remark(document, summary,
				 "A timer samples time, not accesses: a field that is never waited "
				 "for may be in use without a sample.");
	size_t costliest =
		profile.has_time ? result_slowest_event(result, 0) : result_costliest_event(result);
	if (shown && result_rows(result))
		provenance_caveats(&dataset->events.at[costliest], result->spans[costliest].total,
				   &document->arena, &summary->remarks);
	if (settings->format == FORMAT_CSV && profile.unknown.samples)
		notes_add(app->notes, "%s of %s samples have no known type",
			  human_count(profile.unknown.samples).text,
			  human_count(profile.all.samples).text);
	return NULL;
}

static struct error *run(struct app *app, struct document *document)
{
	return view_layout(app, NULL, document);
}

const struct view layout_view = {
	.name = "layout",
	.operands = "[TYPE]",
	.help = "structs with their holes and hot fields, and better layouts",
	.options = "format",
	.run = run,
};
