/* The advice, and the most contended lines with each thread's use of each of their bytes. */
#include <inttypes.h>

#include "report/analysis/advice/advice.h"
#include "report/analysis/name_list.h"
#include "report/html/tables.h"
#include "report/view/view.h"

enum { MOST_LINES = 12, MOST_USES = 128, NAMES_SHOWN = 3 };

/* One thread's accesses at one address. */
struct use {
	const struct line_access *at;
	size_t len;
	struct tally tally;
};

static int compare_uses(const void *left, const void *right)
{
	const struct use *a = left, *b = right;
	return COMPARE(tally_events(b->tally), tally_events(a->tally)) ?: COMPARE(a->at, b->at);
}

static void add_use(struct dataset *dataset, const struct shared_line *line, size_t index,
		    const struct use *use, struct document *document, struct table *table)
{
	SCOPED(name_list_deinit) struct name_list fields = { 0 };
	SCOPED(name_list_deinit) struct name_list functions = { 0 };
	SCOPED(name_list_deinit) struct name_list srclines = { 0 };
	uint64_t size = 0, loads = 0, stores = 0, atomics = 0, contended = 0;
	vec_for_each(access, use) {
		uint64_t samples = access->tally.samples, events = tally_events(access->tally);
		size = MAX(size, access->size);
		loads += access->load ? samples : 0;
		stores += access->store ? samples : 0;
		atomics += access->locked ? samples : 0;
		contended += access->contention ? samples : 0;
		name_list_add_member(&fields, dataset, access->field, events);
		name_list_add_value(&functions, dataset, KEY_SYM, &access->sym, events);
		name_list_add_value(&srclines, dataset, KEY_SYMLINE, &access->symline, events);
	}
	struct arena *arena = &document->arena;
	table_add_row(document, table,
		      (struct cell[]){ cell_integer(index),
				       use->at->tid == VALUE_UNKNOWN ? cell_unknown()
								     : cell_integer(use->at->tid),
				       cell_integer(use->at->addr % line->size), cell_if_any(size),
				       cell_integer(use->tally.samples), cell_integer(loads),
				       cell_integer(stores), cell_integer(atomics),
				       cell_integer(contended),
				       cell_text(name_list_text(&fields, NAMES_SHOWN, arena)),
				       cell_text(name_list_text(&functions, NAMES_SHOWN, arena)),
				       cell_text(name_list_text(&srclines, NAMES_SHOWN, arena)) });
}

static void add_line(struct dataset *dataset, const struct sharing *sharing,
		     const struct shared_line *line, struct document *document, struct table *lines,
		     struct table *table)
{
	SCOPED(name_list_deinit) struct name_list objects = { 0 };
	VEC(struct use) uses = { 0 };
	uint64_t samples = 0;
	vec_for_each(access, line) {
		if (!uses.len || access->tid != access[-1].tid || access->addr != access[-1].addr)
			vec_push(&uses, (struct use){ .at = access });
		vec_last(&uses)->len++;
		tally_add(&vec_last(&uses)->tally, access->tally);
		samples += access->tally.samples;
		name_list_add_value(&objects, dataset, KEY_DATA, &access->object,
				    access->contention ? tally_events(access->tally) : 0);
	}
	vec_sort(&uses, compare_uses);
	for (size_t i = 0; i < MIN(uses.len, MOST_USES); i++)
		add_use(dataset, line, lines->rows, &uses.at[i], document, table);
	vec_deinit(&uses);
	table_add_row(
		document, lines,
		(struct cell[]){
			cell_integer(lines->rows),
			cell_text(arena_printf(&document->arena, "0x%" PRIx64, line->address)),
			cell_integer(line->size),
			cell_text(name_list_text(&objects, NAMES_SHOWN, &document->arena)),
			cell_text(verdict_name(line->verdict)), cell_integer(samples),
			cell_integer(line->contended.samples), cell_if_any(line->threads),
			cell_number(sharing_share(sharing, line)) });
}

static void add_sharing(struct dataset *dataset, const struct sharing *sharing,
			struct document *document)
{
	struct table *lines =
		page_table(document, "lines",
			   "id address size object verdict samples contended threads share");
	struct table *uses = page_table(document, "line_uses",
					"line tid offset size samples loads stores atomics "
					"contended field functions srclines");
	for (size_t i = 0; i < MIN(sharing->lines.len, MOST_LINES); i++)
		add_line(dataset, sharing, &sharing->lines.at[i], document, lines, uses);
	table_add_row(document,
		      page_table(document, "sharing", "has_evidence lines contended has_time"),
		      (struct cell[]){ cell_integer(sharing->has_evidence),
				       cell_integer(sharing->line_count),
				       cell_integer(sharing->contended.samples),
				       cell_integer(sharing->gaps.total.time > 0) });
}

static void add_gaps(const struct gaps *gaps, const char *name, struct document *document)
{
	struct table *table = page_table(document, name, "text");
	vec_for_each(gap, &gaps->list) {
		const char *text = gaps_describe(gaps, gap, &document->arena);
		if (text)
			table_add_row(document, table, (struct cell[]){ cell_text(text) });
	}
}

/* The row of `pairs` in which the finding's function spends most on its data; or, if it is not
 * known to use that, on any. ROWMAP_ABSENT if it has none. */
static size_t pair_of(const struct hotspots *hotspots, const struct finding *finding,
		      bool *has_data)
{
	const struct result *pairs = hotspots->pairs;
	uint64_t object =
		finding->data ? dataset_name_id(pairs->dataset, finding->data) : VALUE_UNKNOWN;
	size_t key = hotspots_function_key(hotspots, finding->instruction), best = ROWMAP_ABSENT;
	*has_data = false;
	for (size_t row = 0; row < result_rows(pairs); row++) {
		if (rowmap_key(&hotspots->function_rows, hotspots->function_of[row])[1] != key)
			continue;
		bool matches = *result_key(pairs, row, PAIR_OBJECT) == object;
		struct tally its = result_tally(pairs, row);
		struct tally most =
			best == ROWMAP_ABSENT ? (struct tally){ 0 } : result_tally(pairs, best);
		int order = COMPARE(matches, *has_data) ?: COMPARE(its.time, most.time);
		order = order ?: COMPARE(tally_cycles(its), tally_cycles(most));
		if ((order ?: COMPARE(its.samples, most.samples)) > 0) {
			best = row;
			*has_data = matches;
		}
	}
	return best;
}

static void add_findings(const struct hotspots *hotspots, const struct advice *advice,
			 struct document *document)
{
	struct table *table =
		page_table(document, "findings",
			   "kind sym symoff line data share evidence advice speed_up func object");
	vec_for_each(finding, &advice->findings.list) {
		bool has_data;
		size_t pair = pair_of(hotspots, finding, &has_data);
		table_add_row(
			document, table,
			(struct cell[]){
				cell_text(rules[finding->rule]->name),
				page_name(document, finding->sym),
				page_name(document, finding->symoff),
				cell_text(finding->user_line ?: finding->srcline),
				page_name(document, finding->data), cell_number(finding->share),
				cell_text(finding->evidence), cell_text(finding->remedy),
				cell_text(finding_speed_up(finding, &document->arena)),
				cell_index(pair == ROWMAP_ABSENT ? pair
								 : hotspots->function_of[pair]),
				cell_index(has_data ? hotspots->object_of[pair] : ROWMAP_ABSENT) });
	}
}

void page_put_findings(const struct hotspots *hotspots, const struct advice *advice,
		       struct document *document)
{
	struct dataset *dataset = advice->findings.dataset;
	document_add_fact(document, "basis", NULL,
			  cell_text(cost_name(dataset, advice->findings.total)));
	document_add_fact(document, "no_findings", NULL,
			  cell_text(advice_describe_none(advice, &document->arena)));
	add_findings(hotspots, advice, document);
	view_put_unexplained(advice, document);
	add_gaps(&advice->gaps, "not_evaluated", document);
	add_gaps(&advice->sharing.gaps, "sharing_gaps", document);
	add_sharing(dataset, &advice->sharing, document);
}
