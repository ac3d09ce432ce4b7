/* The advice, and the most contended lines with each thread's use of each of their bytes. */
#include <inttypes.h>

#include "report/analysis/advice.h"
#include "report/analysis/name_list.h"
#include "report/html/tables.h"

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
	SCOPED(name_list_deinit) struct name_list sources = { 0 };
	uint64_t size = 0, loads = 0, stores = 0, atomics = 0, contended = 0;
	vec_for_each(access, use) {
		uint64_t samples = access->tally.samples, events = tally_events(access->tally);
		size = MAX(size, access->size);
		loads += access->load ? samples : 0;
		stores += access->store ? samples : 0;
		atomics += access->locked ? samples : 0;
		contended += access->contention ? samples : 0;
		name_list_add_member(&fields, dataset, access->field, events);
		name_list_add_value(&functions, dataset, "sym", &access->sym, events);
		name_list_add_value(&sources, dataset, "symline", &access->symline, events);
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
				       cell_text(name_list_text(&sources, NAMES_SHOWN, arena)) });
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
		name_list_add_value(&objects, dataset, "object", access->object,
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
					"contended field functions sources");
	for (size_t i = 0; i < MIN(sharing->lines.len, MOST_LINES); i++)
		add_line(dataset, sharing, &sharing->lines.at[i], document, lines, uses);
	table_add_row(document, page_table(document, "sharing", "has_evidence lines contended"),
		      (struct cell[]){ cell_integer(sharing->has_evidence),
				       cell_integer(sharing->lines.len),
				       cell_integer(sharing->contended.samples) });
}

static void add_gaps(const struct scope *scope, const char *name, struct document *document)
{
	struct table *table = page_table(document, name, "text");
	vec_for_each(gap, &scope->gaps)
		table_add_row(
			document, table,
			(struct cell[]){ cell_text(scope_describe(scope, gap, &document->arena)) });
}

static void add_parts(const struct advice *advice, const struct remainder_parts *parts,
		      const char *side, struct document *document, struct table *table)
{
	vec_for_each(part, parts)
		table_add_row(document, table,
			      (struct cell[]){ cell_text(side), cell_text(part->name),
					       cell_number(scope_share_of_cost(&advice->scope,
									       part->cost)) });
}

static void add_remainder(const struct advice *advice, struct document *document)
{
	table_add_row(document, page_table(document, "unexplained", "share"),
		      (struct cell[]){ cell_number(advice_unexplained(advice)) });
	struct table *parts = page_table(document, "unexplained_parts", "side name share");
	add_parts(advice, &advice->remaining_functions, "functions", document, parts);
	add_parts(advice, &advice->remaining_objects, "objects", document, parts);
}

struct error *page_put_findings(const struct app *app, struct document *document)
{
	SCOPED(advice_deinit) struct advice advice = { 0 };
	TRY(advice_make(app->dataset, &advice));
	document_add_fact(document, "basis", NULL, cell_text(scope_basis(&advice.scope)));
	document_add_fact(document, "no_findings", NULL,
			  cell_text(advice_describe_none(&advice, &document->arena)));
	struct table *findings =
		page_table(document, "findings", "kind sym symline object share evidence advice");
	vec_for_each(finding, &advice.findings)
		table_add_row(document, findings,
			      (struct cell[]){ cell_text(finding_name(finding->kind)),
					       cell_text(finding->sym), cell_text(finding->symline),
					       cell_text(finding->object),
					       cell_number(finding->share),
					       cell_text(finding->evidence),
					       cell_text(finding_remedy(finding->kind)) });
	add_gaps(&advice.scope, "not_evaluated", document);
	add_remainder(&advice, document);
	add_gaps(&advice.sharing.scope, "sharing_gaps", document);
	add_sharing(app->dataset, &advice.sharing, document);
	return NULL;
}
