/* The hot source lines and instructions of the costliest functions.
 *
 * Lines form a tree: below a line are the lines that were inlined there. The page is made to be
 * passed on, so it gets the text of no line but a hot one, and of none that may have changed. */
#include <inttypes.h>
#include <math.h>

#include "base/human.h"
#include "base/text/text.h"
#include "report/analysis/advice/advice.h"
#include "report/html/tables.h"
#include "report/view/annotation.h"

enum { MOST_HOT = 10, DEEPEST = 8, LONGEST_TEXT = 240 };
enum { BEFORE = 2, AFTER = 1 }; /* instructions around a hot one */

/* In percent: what is hot has so much of its function, and of the whole. */
#define LEAST_OF_FUNCTION 1.0
#define LEAST_OF_WHOLE 0.02

#define SUMS_COLUMNS "overhead samples seconds stall mean tiers"

/* The samples of an instruction or a line. */
struct sums {
	struct tally tally;
	uint64_t tiers[TIER_COUNT];
	bool blamed; /* by a finding */
};

struct spot {
	uint64_t value[KEY_MOST_WORDS]; /* of `symoff` */
	struct sums sums;
	bool hot;
};

struct line {
	size_t parent; /* ROWMAP_ABSENT in the function itself */
	const char *path, *function;
	uint64_t number;
	struct sums sums;
};

struct code {
	const struct app *app;
	const struct hotspots *hotspots;
	const struct advice *advice;
	struct document *document;
	struct table *functions, *remarks, *source, *instructions;
	struct strset quoted;		/* the places whose text is in the page */
	struct notes outdated, missing; /* why others have none */

	/* Of one function. */
	size_t function;
	struct binary *binary; /* NULL if it is not known */
	VEC(struct spot) spots;
	VEC(struct line) lines;
	struct srcfile_texts texts;
};

static void sums_add(struct sums *sum, const struct sums *more)
{
	tally_add(&sum->tally, more->tally);
	for (size_t tier = 0; tier < TIER_COUNT; tier++)
		sum->tiers[tier] += more->tiers[tier];
	sum->blamed |= more->blamed;
}

static double share_of(const struct code *code, struct tally tally)
{
	const struct result *functions = code->hotspots->functions;
	return page_share_of(functions, result_event(functions, code->function), tally);
}

static bool is_hot(const struct code *code, const struct sums *sums)
{
	double share = share_of(code, sums->tally);
	double all = page_share(code->hotspots->functions, code->function);
	return sums->blamed || (share >= LEAST_OF_WHOLE && 100 * share >= LEAST_OF_FUNCTION * all);
}

/* Ends a row with SUMS_COLUMNS. */
static void add_row(struct code *code, struct table *table, const struct cell *first,
		    const struct sums *sums)
{
	struct tally tally = sums->tally;
	const struct cell last[] = { cell_number(share_of(code, tally)),
				     cell_integer(tally.samples),
				     cell_seconds(tally.time),
				     cell_number(round(tally_stall_share(tally))),
				     cell_number(round(tally_mean(tally))),
				     page_tiers(code->document, sums->tiers) };
	struct cell cells[2 * ARRAY_LEN(last) + 2];
	size_t count = table->columns.len - ARRAY_LEN(last);
	memcpy(cells, first, count * sizeof(*first));
	memcpy(cells + count, last, sizeof(last));
	table_add_row(code->document, table, cells);
}

static struct cell brief_text(struct code *code, const char *text)
{
	SCOPED(buffer_deinit) struct buffer brief = { 0 };
	if (!text)
		return cell_unknown();
	text_put_shortened(&brief, text, LONGEST_TEXT);
	return cell_text(arena_strdup(&code->document->arena, buffer_str(&brief)));
}

static bool find_frames(const struct code *code, uint64_t vaddr, srcline_frames *frames)
{
	/* Asking a binary without DWARF would add a warning. */
	return code->binary && binary_status(code->binary).dwarf_path &&
	       srcline_find(code->binary, vaddr, frames);
}

/* Of the frames within a library's inlined code, only the innermost says something. */
static void add_to_lines(struct code *code, const struct spot *spot, struct rowmap *known)
{
	SCOPED(vec_release) srcline_frames frames = { 0 };
	if (!find_frames(code, spot->value[1], &frames))
		return;
	size_t parent = ROWMAP_ABSENT, depth = 0;
	for (size_t i = frames.len; i--;) {
		const struct srcline_frame *frame = &frames.at[i];
		const char *path = srcfile_texts_path(&code->texts, frame);
		if (!path || !frame->line ||
		    (i && depth && (depth + 1 >= DEEPEST || frame_is_of_library(frame))))
			continue;
		size_t index =
			rowmap_intern(known, (uint64_t[]){ parent, (uintptr_t)path, frame->line });
		if (index == code->lines.len)
			vec_push(&code->lines,
				 (struct line){ parent, path,
						i + 1 < frames.len ? frame->function : NULL,
						.number = frame->line });
		sums_add(&code->lines.at[index].sums, &spot->sums);
		parent = index;
		depth++;
	}
}

static int compare_lines(const void *left, const void *right)
{
	const struct line *a = *(const struct line *const *)left;
	const struct line *b = *(const struct line *const *)right;
	return strcmp(a->path, b->path) ?: COMPARE(a->number, b->number);
}

static const char *quote(struct code *code, const struct line *line)
{
	const char *text = code->app->settings->no_source
				   ? NULL
				   : srcfile_texts_line(&code->texts, line->path, line->number);
	SCOPED(free_ptr) char *place = xasprintf("%s:%" PRIu64, line->path, line->number);
	if (text)
		strset_add(&code->quoted, place);
	return text ? text + strspn(text, " ") : NULL;
}

static void add_lines(struct code *code, size_t parent, size_t depth)
{
	VEC(const struct line *) hot = { 0 };
	vec_for_each(line, &code->lines)
		if (line->parent == parent && is_hot(code, &line->sums))
			vec_push(&hot, line);
	vec_sort(&hot, compare_lines);
	vec_for_each(each, &hot) {
		const struct line *line = *each;
		SCOPED(buffer_deinit) struct buffer inlined = { 0 };
		annotation_put_inlined(line->function, &inlined);
		add_row(code, code->source,
			(struct cell[]){
				cell_integer(code->function), cell_integer(depth),
				cell_text(line->path), cell_integer(line->number),
				brief_text(code, inlined.len ? buffer_str(&inlined) : NULL),
				brief_text(code, quote(code, line)),
				cell_integer(line->sums.blamed) },
			&line->sums);
		add_lines(code, line - code->lines.at, depth + 1);
	}
	vec_deinit(&hot);
}

static struct timespec first_written(const struct dataset *dataset)
{
	struct timespec first = { 0 };
	vec_for_each(input, &dataset->inputs)
		vec_for_each(file, &input->trace->files)
			if (!first.tv_sec || file->st_mtim.tv_sec < first.tv_sec)
				first = file->st_mtim;
	return first;
}

static void add_source(struct code *code)
{
	struct dataset *dataset = code->app->dataset;
	SCOPED(notes_deinit) struct notes notes = { 0 };
	code->texts = (struct srcfile_texts){ .binary = code->binary,
					      .search = binary_set_search(dataset->binaries),
					      .notes = &notes,
					      .only_unchanged = true,
					      .recorded = first_written(dataset) };
	SCOPED(rowmap_deinit) struct rowmap known;
	rowmap_init(&known, 3, 0);
	vec_for_each(spot, &code->spots)
		add_to_lines(code, spot, &known);
	add_lines(code, ROWMAP_ABSENT, 0);
	vec_for_each(text, &notes.set.strings)
		table_add_row(code->document, code->remarks,
			      (struct cell[]){ cell_integer(code->function), cell_text(*text) });
	notes_add_all(code->texts.any_outdated ? &code->outdated : &code->missing, &notes);
	vec_deinit(&code->lines);
	srcfile_texts_deinit(&code->texts);
}

/* `instruction` is NULL if it cannot be read. */
static void add_instruction(struct code *code, const struct spot *spot,
			    const struct disassembly *function, const struct insn *instruction,
			    bool follows)
{
	struct dataset *dataset = code->app->dataset;
	struct arena *arena = &code->document->arena;
	struct site site = site_of_instruction(spot->value);
	const struct symbol *symbol =
		site.symbol == SITE_NONE ? NULL : binary_symbol(code->binary, site.symbol);
	SCOPED(buffer_deinit) struct buffer text = { 0 };
	if (instruction)
		annotation_put_instruction(code->binary, symbol, function, instruction, &text);
	enum address_origin origin =
		instruction && spot->hot ? address_origin_at(function, site.vaddr) : 0;
	SCOPED(vec_release) srcline_frames frames = { 0 };
	const char *place = NULL;
	if (find_frames(code, site.vaddr, &frames) && frames.at->file && frames.at->line)
		place = arena_printf(arena, "%s:%" PRIu64, path_base(frames.at->file),
				     frames.at->line);
	add_row(code, code->instructions,
		(struct cell[]){ cell_integer(code->function),
				 cell_text(symbol ? arena_printf(arena, "+0x%" PRIx64,
								 site.vaddr - symbol->vaddr)
						  : key_keep_label(&keys[KEY_SYMOFF], dataset,
								   spot->value, arena)),
				 brief_text(code, instruction ? buffer_str(&text) : NULL),
				 cell_text(origin == ORIGIN_CHASED   ? "chased"
					   : origin == ORIGIN_LOADED ? "loaded"
								     : NULL),
				 cell_text(place), cell_integer(follows),
				 cell_integer(spot->sums.blamed) },
		&spot->sums);
}

static int compare_spots(const void *left, const void *right)
{
	return COMPARE(((const struct spot *)left)->value[1],
		       ((const struct spot *)right)->value[1]);
}

/* Each hot one, between its neighbours. The spots are in the order of their addresses. */
static void add_instructions(struct code *code)
{
	SCOPED(disassembly_deinit) struct disassembly function = { 0 };
	uint64_t next = 0; /* the address after the last that was added */
	vec_for_each(hot, &code->spots) {
		if (!hot->hot)
			continue;
		decode_function_of(code->app->dataset, hot->value, &function);
		const struct insn *first = function.instructions.at;
		const struct insn *middle = disassembly_find(&function, hot->value[1]);
		if (!middle || middle->vaddr != hot->value[1]) {
			add_instruction(code, hot, &function, NULL, false);
			continue;
		}
		size_t index = middle - first,
		       end = MIN(index + AFTER + 1, function.instructions.len);
		for (size_t i = index - MIN(index, BEFORE); i < end; i++) {
			if (first[i].vaddr < next)
				continue;
			struct spot cold = { .value = { hot->value[0], first[i].vaddr } };
			const struct spot *sampled = bsearch(&cold, code->spots.at, code->spots.len,
							     sizeof(cold), compare_spots);
			add_instruction(code, sampled ?: &cold, &function, &first[i],
					first[i].vaddr == next);
			next = i + 1 < function.instructions.len ? first[i + 1].vaddr
								 : first[i].vaddr + 1;
		}
	}
}

static bool is_blamed(const struct code *code, const uint64_t *value)
{
	vec_for_each(finding, &code->advice->findings.list)
		if (finding->instruction[0] == value[0] && finding->instruction[1] == value[1])
			return true;
	return false;
}

/* `rows` are the function's among the instructions, the costliest first. */
static void add_function(struct code *code, size_t function, const u64_vec *rows)
{
	const struct result *result = code->hotspots->instructions;
	uint64_t binary = *result_key(code->hotspots->functions, function, PAIR_DSO), skid = 0;
	code->function = function;
	code->binary = binary == VALUE_UNKNOWN
			       ? NULL
			       : binary_set_get(code->app->dataset->binaries, binary);
	vec_for_each(row, rows) {
		const uint64_t *value = result_key(result, *row, 0);
		struct spot spot = { .value = { value[0], value[1] },
				     .sums = { result_tally(result, *row),
					       .blamed = is_blamed(code, value) } };
		page_count_tiers(result, *row, spot.sums.tiers);
		spot.hot = spot.sums.blamed || !code->spots.len ||
			   (code->spots.len < MOST_HOT && is_hot(code, &spot.sums));
		struct facet_bins bins =
			result_facet(result, *row, result->query.facets[FACET_LEVEL]);
		vec_for_each(bin, &bins) {
			skid += bin->value[1] ? bin->tally.samples : 0;
			/* A level's samples all give a latency, or none does. */
			if (!result->query.times && bin->tally.weight)
				spot.sums.tally.timed += tally_events(bin->tally);
		}
		vec_push(&code->spots, spot);
	}
	vec_sort(&code->spots, compare_spots);
	struct binary_status status =
		code->binary ? binary_status(code->binary) : (struct binary_status){ 0 };
	table_add_row(code->document, code->functions,
		      (struct cell[]){ cell_integer(function), cell_integer(skid),
				       cell_integer(status.dwarf_path != NULL),
				       cell_text(status.path ? NULL : status.problem) });
	add_source(code);
	add_instructions(code);
	vec_deinit(&code->spots);
}

void page_put_code(const struct app *app, const struct hotspots *hotspots,
		   const struct advice *advice, struct document *document, struct notes *after)
{
	struct code code = {
		app,
		hotspots,
		advice,
		document,
		.functions = page_table(document, "code", "func skid has_dwarf problem"),
		.remarks = page_table(document, "code_remarks", "func text"),
		.source = page_table(document, "source",
				     "func depth path line inlined text blamed " SUMS_COLUMNS),
		.instructions =
			page_table(document, "instructions",
				   "func address text origin place follows blamed " SUMS_COLUMNS),
	};
	const struct result *result = hotspots->instructions;
	size_t count = result_rows(hotspots->functions);
	SCOPED(free_ptr) u64_vec *rows = xcalloc(count, sizeof(*rows));
	for (size_t row = 0; row < result_rows(result); row++) {
		size_t function = hotspots_function_at(hotspots, result_event(result, row),
						       result_key(result, row, 0));
		if (function != ROWMAP_ABSENT && hotspots->detailed[function])
			vec_push(&rows[function], row);
	}
	for (size_t function = 0; function < count; function++) {
		if (rows[function].len)
			add_function(&code, function, &rows[function]);
		vec_deinit(&rows[function]);
	}
	size_t lines = code.quoted.strings.len;
	document_add_fact(document, "source_lines", NULL,
			  app->settings->no_source ? cell_unknown() : cell_integer(lines));
	if (lines)
		notes_add(after,
			  "the page holds the source text of %zu hot line%s: --no-source leaves it "
			  "out",
			  lines, plural(lines));
	/* That the C library's source is not here is worth no warning beside the program's own. */
	if (!lines && code.missing.set.strings.len)
		notes_add(after, "%s", code.missing.set.strings.at[0]);
	notes_add_all(after, &code.outdated);
	strset_deinit(&code.quoted);
	notes_deinit(&code.outdated);
	notes_deinit(&code.missing);
}
