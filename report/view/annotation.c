#include "report/view/annotation.h"

#include "decode/code/disassembly.h"
#include "decode/name/demangle.h"
#include "decode/name/outlined.h"
#include "decode/name/symbol_name.h"
#include "report/key/user_line.h"
#include "report/query/filter.h"
#include "report/query/footprint.h"
#include "report/query/statistics.h"

enum { BY_SYMOFF, BY_OP };
/* Judging an address takes a pass over the function, so only instructions with this share of its
 * samples, or of its time, get one. */
enum { JUDGED_PERCENT = 1 };
/* Lines without code are listed between two with code that are no further apart than this. */
enum { WIDEST_GAP = 200 };

static void fill_skid(const struct key *key UNUSED, struct slice *slice, struct key_out out)
{
	bool can_tell = slice->batch->col[COL_EXACT_IP] ||
			arch_of(&slice_sideband(slice)->machine)->skids_unless_precise;
	for (size_t i = 0; i < slice->rows; i++)
		out.at[i * out.stride] = can_tell && !slice_ip_is_exact(slice, i);
}

const struct key skid_key = { .name = "skid", .needs = BIT(COL_EXACT_IP), .fill = fill_skid };

struct query annotation_query(const struct dataset *dataset)
{
	struct query query = { .keys = { &keys[KEY_SYMOFF], &keys[KEY_OP] },
			       .key_count = 2,
			       .times = dataset_has_time(dataset) };
	if (!query.times || dataset_has(dataset, CAP_LEVELS)) {
		query_add_facet(&query, &keys[KEY_MEM]);
		query_add_facet(&query, &keys[KEY_LOCAL_WEIGHT]);
	}
	if (query.times && dataset_has_activities(dataset))
		query_add_facet(&query, &keys[KEY_ACTIVITY]);
	if (query.times && dataset_has(dataset, CAP_DATA_ADDRESS))
		query_add_facet(&query, &footprint_facet);
	query_add_facet(&query, &skid_key);
	return query;
}

/* footprint_facet for an even part of the samples of each instruction that has too many. */
struct thinned_facet {
	struct key key;
	struct rowmap samples; /* by instruction */
	uint64_t most;
};

static void fill_thinned(const struct key *key, struct slice *slice, struct key_out out)
{
	const struct thinned_facet *facet = (const struct thinned_facet *)key;
	footprint_facet.fill(&footprint_facet, slice, out);
	const struct site *sites = slice_code(slice);
	for (size_t i = 0; i < slice->rows; i++) {
		uint64_t *value = &out.at[i * out.stride], instruction[KEY_MOST_WORDS];
		instruction_value(sites[i], instruction);
		const uint64_t *samples = rowmap_get(&facet->samples, instruction);
		uint64_t random =
			hash_mix(hash_mix(0, batch_value(slice->batch, COL_TIME, i, i)), value[1]);
		if (samples && hash_mix(0, random) % *samples >= facet->most) {
			value[0] = VALUE_UNKNOWN;
			value[1] = 0;
		}
	}
}

/* The most samples that each instruction may keep. */
static uint64_t even_limit(const struct rowmap *samples)
{
	enum { IN_ALL = 1 << 16, FEWEST = 1 << 10 };
	uint64_t most = IN_ALL;
	for (; most > FEWEST; most -= most / 8) {
		uint64_t kept = 0;
		for (size_t i = 0; i < samples->len; i++)
			kept += MIN(*rowmap_values(samples, i), most);
		if (kept <= IN_ALL)
			break;
	}
	return most;
}

struct error *annotation_details(const struct result *all, const u64_vec *functions,
				 struct result **out)
{
	struct dataset *dataset = all->dataset;
	SCOPED(filter_deinit) struct filter filter = { 0 };
	struct condition *condition = filter_add(&filter, &keys[KEY_SYM]);
	vec_for_each(function, functions)
		vec_push(&condition->ranges, (struct value_range){ *function, *function });
	struct thinned_facet thinned = { .key = footprint_facet };
	thinned.key.fill = fill_thinned;
	thinned.key.needs |= CODE_COLUMNS;
	rowmap_init(&thinned.samples, KEY_MOST_WORDS, 1);
	for (size_t row = 0; row < result_rows(all); row++)
		if (u64_vec_has(functions, annotation_function(all, row)))
			*rowmap_at(&thinned.samples, result_key(all, row, BY_SYMOFF)) +=
				result_tally(all, row).samples;
	thinned.most = even_limit(&thinned.samples);

	struct query whole = annotation_query(dataset), query = whole;
	query.filter = &filter;
	for (size_t f = 0; f < query.facet_count; f++)
		query.facets[f] =
			query.facets[f] == &footprint_facet ? &thinned.key : query.facets[f];
	struct error *err = aggregate(dataset, &query, out);
	rowmap_deinit(&thinned.samples);
	TRY(err);
	(*out)->query = whole;
	for (size_t event = 0; event < dataset->events.len; event++)
		(*out)->spans[event].total = all->spans[event].total;
	return NULL;
}

uint64_t annotation_skid(const struct result *result, size_t row)
{
	struct facet_bins bins = result_facet(result, row, &skid_key);
	return bins.len && vec_last(&bins)->value[0] ? vec_last(&bins)->tally.samples : 0;
}

uint64_t annotation_function(const struct result *result, size_t row)
{
	return symbol_value(site_of_instruction(result_key(result, row, BY_SYMOFF)));
}

static bool is_of_figures(const struct result *result, size_t row, const struct figures *figures)
{
	return result_event(result, row) == figures->event &&
	       *result_key(result, row, BY_OP) == figures->op;
}

typedef VEC(struct facet_bin) bin_vec;

/* The bins of all the rows, in order. They replace those in `all`. */
static struct facet_bins bins_of(const struct result *result, const u64_vec *rows,
				 const struct figures *figures, enum key_id facet, bin_vec *all)
{
	all->len = 0;
	vec_for_each(row, rows) {
		struct facet_bins bins = result_facet(result, *row, &keys[facet]);
		if (is_of_figures(result, *row, figures))
			vec_append(all, &bins);
	}
	vec_sort(all, compare_u64); /* a bin starts with its value */
	return (struct facet_bins){ all->at, all->len };
}

static void measure_figures(const struct result *result, const u64_vec *rows,
			    struct figures *figures)
{
	figures->overhead = tally_overhead(figures->tally, result->spans[figures->event].total);
	bin_vec all = { 0 };
	struct facet_bins levels = bins_of(result, rows, figures, KEY_MEM, &all);
	for (enum tier tier = 0; tier < TIER_UNKNOWN; tier++)
		figures->shares[tier] = bins_tier_share(levels, tier);
	struct facet_bins latencies = bins_of(result, rows, figures, KEY_LOCAL_WEIGHT, &all);
	figures->median = bins_percentile(latencies, 50);
	figures->p99 = bins_percentile(latencies, 99);
	vec_deinit(&all);
}

static int compare_figures(const void *left, const void *right)
{
	const struct figures *a = left, *b = right;
	return a->event != b->event ? COMPARE(a->event, b->event) : COMPARE(a->op, b->op);
}

/* An instruction's addresses are all in the row of its one kind of access. */
static void add_timing(const struct result *result, size_t row, struct timing *timing)
{
	const struct dataset *dataset = result->dataset;
	if (!result->query.times ||
	    !dataset_counts_time(dataset, &dataset->events.at[result_event(result, row)]))
		return;
	timing->samples += result_tally(result, row).samples;
	timing->time += result_tally(result, row).time;
	timing->stall += result_tally(result, row).stall;
	timing->modelled += result_tally(result, row).modelled;
	timing->kernel += bins_kernel_time(result_facet(result, row, &keys[KEY_ACTIVITY]));
	uint64_t footprint = bins_footprint(result_facet(result, row, &footprint_facet));
	timing->footprint = MAX(timing->footprint, footprint);
}

static void measure(const struct result *result, struct code_row *spot)
{
	vec_for_each(row, &spot->rows) {
		size_t i = 0;
		while (i < spot->by_event.len &&
		       !is_of_figures(result, *row, &spot->by_event.at[i]))
			i++;
		if (i == spot->by_event.len)
			vec_push(&spot->by_event,
				 (struct figures){ .event = result_event(result, *row),
						   .op = *result_key(result, *row, BY_OP) });
		tally_add(&spot->by_event.at[i].tally, result_tally(result, *row));
		add_timing(result, *row, &spot->by_event.at[i].timing);
		add_timing(result, *row, &spot->timing);
	}
	vec_sort(&spot->by_event, compare_figures);
	vec_for_each(figures, &spot->by_event)
		measure_figures(result, &spot->rows, figures);
}

void annotation_put_inlined(const char *function, struct buffer *out)
{
	/* The body of an OpenMP region is no call in the source. */
	struct outlined body;
	if (function && !outlined_parse(function, &body))
		demangle(function, out);
}

void annotation_put_instruction(struct binary *binary, const struct symbol *own,
				const struct disassembly *code, const struct insn *instruction,
				struct buffer *out)
{
	disassembly_put_text(code, instruction, out);
	uint64_t global = insn_global(instruction), target = global ?: instruction->target;
	uint32_t index = symtab_find(binary_symtab(binary),
				     global ? SYMBOL_VARIABLE : SYMBOL_FUNCTION, target);
	if (!target || index == SYMBOL_NONE)
		return;
	const struct symbol *symbol = binary_symbol(binary, index);
	buffer_puts(out, " <");
	if (symbol != own)
		symbol_put_name(binary, symbol, out);
	if (symbol == own || target != symbol->vaddr) {
		buffer_putc(out, '+');
		buffer_put_hex(out, target - symbol->vaddr);
	}
	buffer_putc(out, '>');
}

static const char *instruction_text(struct annotation *annotation, const struct disassembly *code,
				    const struct insn *instruction)
{
	SCOPED(buffer_deinit) struct buffer text = { 0 };
	annotation_put_instruction(annotation->binary, annotation->symbol, code, instruction,
				   &text);
	return arena_strdup(&annotation->arena, buffer_str(&text));
}

static void locate(struct annotation *annotation, const struct result *result,
		   struct code_row *spot)
{
	SCOPED(vec_release) srcline_frames frames = { 0 };
	if (!srcline_find(annotation->binary, spot->vaddr, &frames))
		return;
	const struct srcline_frame *inner = frames.at,
				   *outer = result->query.keys[BY_SYMOFF] == &user_site_key
						    ? user_frame(&frames)
						    : vec_last(&frames);
	if (inner->line)
		spot->place = (struct srcline_place){ srcfile_texts_path(&annotation->texts, inner),
						      inner->line };
	if (outer->line)
		spot->own = (struct srcline_place){ srcfile_texts_path(&annotation->texts, outer),
						    outer->line };
	SCOPED(buffer_deinit) struct buffer name = { 0 };
	annotation_put_inlined(inner != outer ? inner->function : NULL, &name);
	if (name.len)
		spot->inlined = arena_strdup(&annotation->arena, buffer_str(&name));
}

static void list_instructions(struct annotation *annotation, const struct disassembly *code,
			      const struct result *result, const u64_vec *rows)
{
	SCOPED(u64_vec_deinit) u64_vec starts = { 0 };
	vec_for_each(instruction, &code->instructions)
		vec_push(&starts, instruction->vaddr);
	vec_for_each(row, rows) {
		uint64_t vaddr = result_key(result, *row, BY_SYMOFF)[1];
		if (!disassembly_find(code, vaddr))
			vec_push(&starts, vaddr);
	}
	u64_vec_sort_unique(&starts);
	vec_for_each(start, &starts) {
		const struct insn *instruction = disassembly_find(code, *start);
		struct code_row spot = { .vaddr = *start };
		if (instruction)
			spot.instruction = instruction_text(annotation, code, instruction);
		locate(annotation, result, &spot);
		vec_push(&annotation->instructions, spot);
	}
	vec_for_each(row, rows) {
		uint64_t vaddr = result_key(result, *row, BY_SYMOFF)[1];
		struct code_row *spot =
			&annotation->instructions.at[count_up_to(starts.at, starts.len, vaddr) - 1];
		vec_push(&spot->rows, *row);
	}
}

static uint64_t count_samples(const struct result *result, const u64_vec *rows)
{
	uint64_t samples = 0;
	vec_for_each(row, rows)
		samples += result_tally(result, *row).samples;
	return samples;
}

/* Code without a line comes last. */
static int compare_lines(const void *left, const void *right)
{
	struct srcline_place a = ((const struct code_row *)left)->own;
	struct srcline_place b = ((const struct code_row *)right)->own;
	if (a.path == b.path)
		return COMPARE(a.line, b.line);
	return a.path && b.path ? strcmp(a.path, b.path) : COMPARE(!a.path, !b.path);
}

static void add_lines_up_to(struct annotation *annotation, struct srcline_place place)
{
	code_rows *lines = &annotation->lines;
	struct srcline_place last =
		lines->len ? vec_last(lines)->place : (struct srcline_place){ 0 };
	bool follows = lines->len && last.path == place.path;
	if (follows && (!place.path || last.line == place.line))
		return;
	if (follows && place.line - last.line <= WIDEST_GAP &&
	    srcfile_texts_line(&annotation->texts, place.path, place.line))
		while (++last.line < place.line)
			vec_push(lines, (struct code_row){ .place = last });
	vec_push(lines, (struct code_row){ .place = place });
}

static void list_lines(struct annotation *annotation)
{
	code_rows sorted = { 0 };
	vec_for_each(spot, &annotation->instructions)
		if (spot->own.path || spot->rows.len)
			vec_push(&sorted, *spot);
	vec_sort(&sorted, compare_lines);
	if (sorted.len && sorted.at[0].own.path) {
		vec_for_each(spot, &sorted) {
			add_lines_up_to(annotation, spot->own);
			vec_append(&vec_last(&annotation->lines)->rows, &spot->rows);
		}
	}
	vec_deinit(&sorted);
}

void annotation_init(struct annotation *annotation, struct dataset *dataset,
		     const struct result *result, uint64_t function)
{
	struct binary *binary = binary_set_get(dataset->binaries, function >> 32);
	*annotation = (struct annotation){
		.binary = binary,
		.symbol = binary_symbol(binary, (uint32_t)function),
		.texts = { .binary = binary,
			   .search = binary_set_search(dataset->binaries),
			   .notes = dataset->notes },
	};
	SCOPED(buffer_deinit) struct buffer name = { 0 };
	symbol_put_name(annotation->binary, annotation->symbol, &name);
	annotation->name = arena_strdup(&annotation->arena, buffer_str(&name));

	SCOPED(disassembly_deinit) struct disassembly code = { 0 };
	struct error *err =
		disassemble(binary, (uint32_t)function, annotation->symbol->vaddr, &code);
	annotation->disassembled = !err;
	if (err)
		notes_add(dataset->notes, "only the sampled offsets are listed: %s", err->message);
	error_free(err);

	SCOPED(u64_vec_deinit) u64_vec rows = { 0 };
	for (size_t row = 0; row < result_rows(result); row++)
		if (annotation_function(result, row) == function)
			vec_push(&rows, row);
	list_instructions(annotation, &code, result, &rows);
	list_lines(annotation);

	uint64_t samples = count_samples(result, &rows), time = 0;
	vec_for_each(spot, &annotation->instructions) {
		measure(result, spot);
		time += spot->timing.time;
	}
	vec_for_each(spot, &annotation->instructions)
		if (count_samples(result, &spot->rows) * 100 >= samples * JUDGED_PERCENT ||
		    spot->timing.time > time / 100 * JUDGED_PERCENT)
			spot->origin = address_origin_at(&code, spot->vaddr);
	vec_for_each(spot, &annotation->lines)
		measure(result, spot);
}

static void code_rows_deinit(code_rows *spots)
{
	vec_for_each(spot, spots) {
		vec_deinit(&spot->rows);
		vec_deinit(&spot->by_event);
	}
	vec_deinit(spots);
}

void annotation_deinit(struct annotation *annotation)
{
	code_rows_deinit(&annotation->instructions);
	code_rows_deinit(&annotation->lines);
	srcfile_texts_deinit(&annotation->texts);
	arena_deinit(&annotation->arena);
}
