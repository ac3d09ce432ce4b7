/* Contended cache lines, ranked, each with who touched which of its bytes. */
#include <inttypes.h>

#include "base/human.h"
#include "report/analysis/name_list.h"
#include "report/analysis/sharing.h"
#include "report/provenance/provenance.h"
#include "report/query/field.h"
#include "report/view/view.h"

enum { LINES_SHOWN = 20, DETAILS_SHOWN = 5, NAMES_SHOWN = 4, NAMES_FOR_SCRIPTS = 64 };

struct c2c {
	struct dataset *dataset;
	struct document *document;
	bool for_people, measured; /* the latter if any HITM could be the hardware's */
	const struct sharing *sharing;
};

/* The accesses to a line, or to one offset of it. */
struct summary {
	struct name_list objects, offsets, fields, threads, nodes, functions, srclines;
	uint64_t contended, loads, stores;
};

static void summary_deinit(struct summary *summary)
{
	struct name_list *lists[] = { &summary->objects, &summary->offsets, &summary->fields,
				      &summary->threads, &summary->nodes,   &summary->functions,
				      &summary->srclines };
	for (size_t i = 0; i < ARRAY_LEN(lists); i++)
		name_list_deinit(lists[i]);
}

/* An `offset` of VALUE_UNKNOWN takes the whole line. */
static void summarize(struct dataset *dataset, const struct shared_line *line, uint64_t offset,
		      struct summary *summary)
{
	vec_for_each(access, line) {
		uint64_t its = access->addr % line->size, samples = access->tally.samples;
		if (offset != VALUE_UNKNOWN && its != offset)
			continue;
		uint64_t events = tally_events(access->tally),
			 contended = access->contention ? events : 0;
		summary->contended += access->contention ? samples : 0;
		summary->loads += access->load ? samples : 0;
		summary->stores += access->store ? samples : 0;
		name_list_add_value(&summary->objects, dataset, KEY_OBJECT, &access->object,
				    contended);
		name_list_add(&summary->offsets, human_count(its).text, 0);
		name_list_add_member(&summary->fields, dataset, access->field, contended);
		name_list_add_value(&summary->threads, dataset, KEY_TID, &access->tid, 0);
		name_list_add_value(&summary->nodes, dataset, KEY_NODE, &access->node, 0);
		name_list_add_value(&summary->functions, dataset, KEY_SYM, &access->sym, events);
		name_list_add_value(&summary->srclines, dataset, KEY_SYMLINE, &access->symline,
				    events);
	}
}

static struct cell list(const struct c2c *c2c, const struct name_list *names)
{
	return cell_text(name_list_text(names, c2c->for_people ? NAMES_SHOWN : NAMES_FOR_SCRIPTS,
					&c2c->document->arena));
}

static struct cell address_of(const struct c2c *c2c, const struct shared_line *line)
{
	return cell_text(arena_printf(&c2c->document->arena, "0x%" PRIx64, line->address));
}

static uint64_t measured_samples(const struct shared_line *line)
{
	return line->by_kind[CONTENTION_LOCAL] + line->by_kind[CONTENTION_REMOTE] +
	       line->by_kind[CONTENTION_PEER];
}

static struct cell measured(const struct shared_line *line, enum contention kind)
{
	return measured_samples(line) == line->contended.samples ? cell_integer(line->by_kind[kind])
								 : cell_unknown();
}

static struct table *add_lines(const struct c2c *c2c, const struct shared_line *lines, size_t count,
			       const char *title)
{
	struct table *table = document_add_table(c2c->document, "rows", title);
	const struct table_column columns[] = {
		{ "line", "Line", COLUMN_TEXT },
		{ "object", "Object", COLUMN_TEXT },
		{ "verdict", "Verdict", COLUMN_TEXT },
		{ "contended", "Contended", COLUMN_INTEGER },
		{ "hitm_local", c2c->measured ? "Local HITM" : NULL, COLUMN_INTEGER },
		{ "hitm_remote", c2c->measured ? "Remote HITM" : NULL, COLUMN_INTEGER },
		{ "loads", "Loads", COLUMN_INTEGER },
		{ "stores", "Stores", COLUMN_INTEGER },
		{ "threads", "Threads", COLUMN_INTEGER },
		{ "share", "Share", COLUMN_PERCENT },
		{ "peer", NULL, COLUMN_INTEGER },
		{ "offsets", NULL, COLUMN_TEXT },
		{ "fields", NULL, COLUMN_TEXT },
		{ "tids", NULL, COLUMN_TEXT },
		{ "nodes", NULL, COLUMN_TEXT },
		{ "syms", NULL, COLUMN_TEXT },
		{ "srclines", NULL, COLUMN_TEXT },
		{ "source", NULL, COLUMN_TEXT },
		{ "seconds", c2c->sharing->gaps.total.time ? "Seconds" : NULL, COLUMN_SECONDS },
		{ "stall", c2c->sharing->contended.modelled ? "Stall" : NULL, COLUMN_SHARE },
	};
	table_add_columns(table, columns, ARRAY_LEN(columns));
	for (const struct shared_line *line = lines; count--; line++) {
		SCOPED(summary_deinit) struct summary all = { 0 };
		summarize(c2c->dataset, line, VALUE_UNKNOWN, &all);
		table_add_row(c2c->document, table,
			      (struct cell[]){ address_of(c2c, line),
					       list(c2c, &all.objects),
					       cell_text(verdict_name(line->verdict)),
					       cell_integer(line->contended.samples),
					       measured(line, CONTENTION_LOCAL),
					       measured(line, CONTENTION_REMOTE),
					       cell_integer(all.loads),
					       cell_integer(all.stores),
					       cell_if_any(line->threads),
					       cell_number(sharing_share(c2c->sharing, line)),
					       measured(line, CONTENTION_PEER),
					       list(c2c, &all.offsets),
					       list(c2c, &all.fields),
					       list(c2c, &all.threads),
					       list(c2c, &all.nodes),
					       list(c2c, &all.functions),
					       list(c2c, &all.srclines),
					       provenance_source(c2c->document),
					       cell_seconds(line->contended.time),
					       cell_number(tally_stall_share(line->contended)) });
	}
	return table;
}

static void add_offsets(const struct c2c *c2c, const struct shared_line *line)
{
	struct cell address = address_of(c2c, line);
	struct table *table =
		document_add_table(c2c->document, "offsets",
				   arena_printf(&c2c->document->arena, "Line %s: %s", address.text,
						verdict_name(line->verdict)));
	static const struct table_column columns[] = {
		{ "line", NULL, COLUMN_TEXT },
		{ "offset", "Offset", COLUMN_INTEGER },
		{ "contended", "Contended", COLUMN_INTEGER },
		{ "loads", "Loads", COLUMN_INTEGER },
		{ "stores", "Stores", COLUMN_INTEGER },
		{ "field", "Data", COLUMN_TEXT },
		{ "tids", "Threads", COLUMN_TEXT },
		{ "nodes", "Nodes", COLUMN_TEXT },
		{ "syms", "Functions", COLUMN_TEXT },
		{ "srclines", "Source", COLUMN_TEXT },
	};
	table_add_columns(table, columns, ARRAY_LEN(columns));
	SCOPED(u64_vec_deinit) u64_vec offsets = { 0 };
	vec_for_each(access, line)
		vec_push(&offsets, access->addr % line->size);
	u64_vec_sort_unique(&offsets);
	vec_for_each(offset, &offsets) {
		SCOPED(summary_deinit) struct summary here = { 0 };
		summarize(c2c->dataset, line, *offset, &here);
		table_add_row(c2c->document, table,
			      (struct cell[]){
				      address, cell_integer(*offset), cell_integer(here.contended),
				      cell_integer(here.loads), cell_integer(here.stores),
				      list(c2c, c2c->for_people && !here.fields.weights.len
							? &here.objects
							: &here.fields),
				      list(c2c, &here.threads), list(c2c, &here.nodes),
				      list(c2c, &here.functions), list(c2c, &here.srclines) });
	}
}

static struct error *run(struct app *app, struct document *document)
{
	TRY(app_open(app));
	const struct settings *settings = app->settings;
	SCOPED(sharing_deinit) struct sharing sharing = { 0 };
	struct query query = sharing_query(app->dataset);
	struct result *totals;
	TRY(aggregate(app->dataset, &query, &totals));
	TRY(sharing_find(app->dataset, totals, &sharing));

	TRY(provenance_describe(app, sharing.totals, document));
	if (!sharing.has_evidence)
		notes_add(
			app->notes,
			"to see contention, record with 'memrec -d COMMAND' or 'perf c2c record'");
	struct c2c c2c = { app->dataset, document, .for_people = settings->format == FORMAT_TABLE,
			   .sharing = &sharing };
	size_t count = 0;
	bool inferred = false;
	vec_for_each(line, &sharing.lines) {
		inferred |= line->at->timer;
		c2c.measured |= measured_samples(line) > 0;
		count += sharing_share(&sharing, line) >= settings->percent_limit;
	}
	size_t shown = c2c.for_people ? MIN(count, LINES_SHOWN) : count;
	struct table *table = add_lines(
		&c2c, sharing.lines.at, shown,
		!sharing.has_evidence
			? NULL
			: arena_printf(&document->arena, "%s contended sample%s on %s line%s",
				       human_count(sharing.contended.samples).text,
				       plural(sharing.contended.samples),
				       human_count(sharing.lines.len).text,
				       plural(sharing.lines.len)));
	if (!sharing.lines.len && gaps_allow_all_clear(&sharing.gaps))
		table_add_remark(document, table,
				 "No sample shows threads taking a line from each other.");
	if (sharing.lines.len && sharing.gaps.total.time)
		table_add_remark(document, table, "Shares are of the %s s of %s.",
				 human_seconds((double)sharing.gaps.total.time / 1e9).text,
				 dataset_time_name(app->dataset));
	if (sharing.lines.len && dataset_has(app->dataset, CAP_MODELLED_TIME))
		table_add_remark(document, table,
				 "The counts are samples, of which the simulator takes more among "
				 "misses than among hits.");
	if (inferred)
		table_add_remark(
			document, table,
			"A timer's samples count as contended where threads used the line at "
			"the same time on different CPUs.");
	if (shown < count)
		table_add_remark(document, table, "These are the first %d; --format=csv has all.",
				 LINES_SHOWN);
	size_t detailed = settings->format == FORMAT_CSV ? 0
			  : c2c.for_people		 ? MIN(count, DETAILS_SHOWN)
							 : count;
	for (size_t i = 0; i < detailed; i++)
		add_offsets(&c2c, &sharing.lines.at[i]);
	view_put_gaps(app, &sharing.gaps, document);
	return NULL;
}

const struct view c2c_view = {
	.name = "c2c",
	.help = "contended cache lines: false and true sharing",
	.options = "format,percent-limit",
	.run = run,
};
