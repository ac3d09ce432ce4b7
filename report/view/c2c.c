/* Contended cache lines, ranked, each with who touched which of its bytes. */
#include <inttypes.h>

#include "base/human.h"
#include "report/analysis/line_callers.h"
#include "report/analysis/name_list.h"
#include "report/analysis/sharing.h"
#include "report/calls/branches.h"
#include "report/provenance/provenance.h"
#include "report/query/field.h"
#include "report/query/sweep.h"
#include "report/view/view.h"

enum { LINES_SHOWN = 20, DETAILS_SHOWN = 5, NAMES_SHOWN = 4, NAMES_FOR_SCRIPTS = 64 };

struct c2c {
	struct dataset *dataset;
	struct document *document;
	bool for_people, measured; /* the latter if any HITM could be the hardware's */
	const struct sharing *sharing;
	struct call_style style;
	struct line_callers callers; /* if that shows them */
};

static void c2c_deinit(struct c2c *c2c)
{
	line_callers_deinit(&c2c->callers);
}

/* The accesses to a line, or to one offset of it. */
struct summary {
	struct name_list data, objects, offsets, fields, threads, nodes, functions, srclines;
	uint64_t contended, loads, stores;
};

static void summary_deinit(struct summary *summary)
{
	struct name_list *lists[] = { &summary->data,	   &summary->objects, &summary->offsets,
				      &summary->fields,	   &summary->threads, &summary->nodes,
				      &summary->functions, &summary->srclines };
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
		name_list_add_value(&summary->data, dataset, KEY_DATA, &access->object, contended);
		if (access->object != VALUE_UNKNOWN)
			name_list_add(
				&summary->objects,
				object_of_data(dataset, dataset_name(dataset, access->object)),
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

/* The lines of text for the calls that lead to a cache line, with the samples of each. */
struct line_calls {
	const struct line_callers *callers;
	struct branches branches;
	VEC(struct line_samples) samples;
	uint64_t accesses;
};

static void line_calls_deinit(struct line_calls *calls)
{
	branches_deinit(&calls->branches);
	vec_deinit(&calls->samples);
}

static void count_stack(void *context, size_t text_line, size_t stack)
{
	struct line_calls *calls = context;
	while (calls->samples.len <= text_line)
		vec_push(&calls->samples, (struct line_samples){ 0 });
	line_callers_count(calls->callers, stack, &calls->samples.at[text_line]);
}

/* Scripts get every chain whole, innermost first. */
static void find_calls(struct c2c *c2c, const struct shared_line *line, struct line_calls *calls)
{
	struct call_style style = c2c->for_people ? c2c->style
						  : (struct call_style){ .shape = CALLS_WHOLE,
									 .grain = c2c->style.grain,
									 .has_threshold = true };
	*calls =
		(struct line_calls){ &c2c->callers,
				     .branches = { c2c->dataset, style, style.order == ORDER_CALLER,
						   .count = count_stack, .context = calls } };
	SCOPED(call_tree_deinit) struct call_tree tree = branches_tree(&calls->branches);
	line_callers_fill(&c2c->callers, line - c2c->sharing->lines.at, &tree);
	calls->accesses = call_tree_root(&tree).amount;
	branches_add(&calls->branches, &tree, calls->accesses);
}

static struct cell chains_of(struct c2c *c2c, const struct shared_line *line)
{
	SCOPED(line_calls_deinit) struct line_calls calls;
	find_calls(c2c, line, &calls);
	SCOPED(buffer_deinit) struct buffer text = { 0 };
	for (size_t i = 0; i < MIN(calls.branches.lines.len, NAMES_FOR_SCRIPTS); i++) {
		buffer_puts(&text, i ? "; " : "");
		branches_put_line(&calls.branches, i, &text);
	}
	if (calls.branches.lines.len > NAMES_FOR_SCRIPTS)
		buffer_printf(&text, " and %zu more", calls.branches.lines.len - NAMES_FOR_SCRIPTS);
	return cell_text(arena_strdup(&c2c->document->arena, buffer_str(&text)));
}

static void add_callers(struct c2c *c2c, const struct shared_line *line)
{
	SCOPED(line_calls_deinit) struct line_calls calls;
	find_calls(c2c, line, &calls);
	struct table *table = document_add_table(c2c->document, "callers", NULL);
	const struct table_column columns[] = {
		{ "line", NULL, COLUMN_TEXT },
		{ "share", line->at->timer ? "Time" : "Accesses", COLUMN_PERCENT },
		{ "contended", line->at->timer ? NULL : "Contended", COLUMN_INTEGER },
		{ "loads", "Loads", COLUMN_INTEGER },
		{ "stores", "Stores", COLUMN_INTEGER },
		{ "chain", "Code that touches the line, and its callers", COLUMN_TEXT },
	};
	table_add_columns(table, columns, ARRAY_LEN(columns));
	struct cell address = address_of(c2c, line), blank = cell_text("");
	SCOPED(buffer_deinit) struct buffer text = { 0 };
	for (size_t i = 0; i < calls.branches.lines.len; i++) {
		const struct branch_line *branch = &calls.branches.lines.at[i];
		text.len = 0;
		branches_put_line(&calls.branches, i, &text);
		struct cell cells[] = { address, blank, blank,
					blank,	 blank, cell_text(buffer_str(&text)) };
		if (branch->kind != LINE_CONTINUED) {
			struct line_samples sum = calls.samples.at[i];
			cells[1] = cell_number(calls.branches.style.shape == CALLS_FRACTAL
						       ? branch->of_parent
						       : 100 * (double)sum.accesses /
								 (double)calls.accesses);
			cells[2] = line->at->timer ? cell_unknown() : cell_integer(sum.contended);
			cells[3] = cell_integer(sum.loads);
			cells[4] = cell_integer(sum.stores);
		}
		table_add_row(c2c->document, table, cells);
	}
	text.len = 0;
	branches_explain(&calls.branches, "the line", &text);
	if (text.len)
		table_add_remark(c2c->document, table, "%s", buffer_str(&text));
}

static bool has_fields(const struct c2c *c2c, const struct shared_line *lines, size_t count)
{
	SCOPED(summary_deinit) struct summary all = { 0 };
	for (size_t i = 0; i < count && !all.fields.weights.len; i++)
		summarize(c2c->dataset, &lines[i], VALUE_UNKNOWN, &all);
	return all.fields.weights.len;
}

static struct table *add_lines(struct c2c *c2c, const struct shared_line *lines, size_t count,
			       const char *title)
{
	struct table *table = document_add_table(c2c->document, "rows", title);
	const struct table_column columns[] = {
		{ "line", "Line", COLUMN_TEXT },
		{ "object", "Object", COLUMN_TEXT },
		{ NULL, c2c->for_people && has_fields(c2c, lines, count) ? "Mostly" : NULL,
		  COLUMN_TEXT },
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
		{ "data", NULL, COLUMN_TEXT },
		{ "callers", NULL, COLUMN_TEXT },
	};
	bool with_chains = c2c->style.shown && !c2c->for_people;
	table_add_columns(table, columns, ARRAY_LEN(columns) - !with_chains);
	for (const struct shared_line *line = lines; count--; line++) {
		SCOPED(summary_deinit) struct summary all = { 0 };
		summarize(c2c->dataset, line, VALUE_UNKNOWN, &all);
		table_add_row(
			c2c->document, table,
			(struct cell[]){
				address_of(c2c, line),
				list(c2c, c2c->for_people ? &all.data : &all.objects),
				cell_text(name_list_text(&all.fields, 1, &c2c->document->arena)
						  ?: ""),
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
				cell_number(tally_stall_share(line->contended)),
				list(c2c, &all.data),
				with_chains ? chains_of(c2c, line) : cell_unknown() });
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
							? &here.data
							: &here.fields),
				      list(c2c, &here.threads), list(c2c, &here.nodes),
				      list(c2c, &here.functions), list(c2c, &here.srclines) });
	}
}

static const struct {
	enum contention contention;
	const char *name;
} hitm_kinds[] = {
	[HITM_LOCAL] = { CONTENTION_LOCAL, "local HITM" },
	[HITM_REMOTE] = { CONTENTION_REMOTE, "remote HITM" },
	[HITM_PEER] = { CONTENTION_PEER, "peer snoops" },
};

/* Puts first the lines that have such contention, by how much, and gives their number. */
static struct error *rank_by_kind(struct sharing *sharing, enum hitm_kind kind, size_t *count)
{
	SCOPED(vec_release)
	VEC(struct {
		uint64_t rank;
		struct shared_line line;
	}) ranked = { 0 };
	bool any_measured = false;
	*count = 0;
	vec_for_each(line, &sharing->lines) {
		uint64_t events = 0;
		vec_for_each(access, line)
			if (access->contention == hitm_kinds[kind].contention)
				events += tally_events(access->tally);
		vec_push(&ranked, (typeof(*ranked.at)){ ~events, *line });
		*count += events > 0;
		any_measured |= measured_samples(line) > 0;
	}
	if (sharing->lines.len && !any_measured)
		return error_new(
			ERR_UNSUPPORTED,
			"only hardware tells %s from other contention, and this trace's is "
			"simulated or inferred: leave out -d",
			hitm_kinds[kind].name);
	vec_radix_sort(&ranked);
	for (size_t i = 0; i < ranked.len; i++)
		sharing->lines.at[i] = ranked.at[i].line;
	return NULL;
}

/* Puts first the lines that are wanted, in their order, and gives their number. */
static struct error *choose_lines(const struct settings *settings, struct sharing *sharing,
				  size_t *count)
{
	size_t ranked = sharing->lines.len;
	if (settings->display)
		TRY(rank_by_kind(sharing, settings->display, &ranked));
	*count = 0;
	for (struct shared_line *line = sharing->lines.at; ranked--; line++) {
		struct shared_line chosen = *line;
		if (sharing_share(sharing, line) < settings->percent_limit)
			continue;
		*line = sharing->lines.at[*count];
		sharing->lines.at[(*count)++] = chosen;
	}
	return NULL;
}

struct touches {
	struct rowmap addresses; /* of the lines' accesses */
	_Atomic bool *touched;	 /* by row of that */
};

static struct error *note_touches(void *context, size_t worker UNUSED, struct slice *slice)
{
	struct touches *touches = context;
	uint64_t addresses[SCAN_ROWS];
	keys[KEY_ADDR].fill(&keys[KEY_ADDR], slice, (struct key_out){ addresses, 1 });
	for (size_t i = 0; i < slice->rows; i++) {
		size_t row = rowmap_find(&touches->addresses, &addresses[i]);
		if (row != ROWMAP_ABSENT)
			touches->touched[row] = true;
	}
	return NULL;
}

/* As choose_lines(), among those that it chose. */
static struct error *focus_lines(struct dataset *dataset, const struct filter *focus,
				 struct shared_line *lines, size_t *count)
{
	struct touches touches;
	rowmap_init(&touches.addresses, 1, 0);
	for (size_t i = 0; i < *count; i++)
		vec_for_each(access, &lines[i])
			rowmap_intern(&touches.addresses, &access->addr);
	touches.touched = xcalloc(touches.addresses.len + 1, sizeof(*touches.touched));
	struct error *err = sweep_run(dataset,
				      &(struct sweep){ keys[KEY_ADDR].needs, focus,
						       .visit = note_touches, .context = &touches },
				      1);
	size_t kept = 0;
	for (size_t i = 0; i < *count; i++) {
		struct shared_line line = lines[i];
		bool touched = false;
		vec_for_each(access, &line)
			touched |= touches.touched[rowmap_find(&touches.addresses, &access->addr)];
		if (touched) {
			lines[i] = lines[kept];
			lines[kept++] = line;
		}
	}
	*count = kept;
	free((void *)touches.touched);
	rowmap_deinit(&touches.addresses);
	return err;
}

struct error *view_c2c(struct app *app, const struct filter *focus, struct document *document)
{
	TRY(app_open(app));
	const struct settings *settings = app->settings;
	bool is_brief = settings->format == FORMAT_TABLE && !settings->show_all;
	SCOPED(sharing_deinit)
	struct sharing sharing = { .examines_all = !is_brief,
				   .ranks_by = hitm_kinds[settings->display].contention };
	struct query query = sharing_query(app->dataset, &sharing);
	struct result *totals;
	TRY(aggregate(app->dataset, &query, &totals));
	TRY(sharing_find(app->dataset, totals, &sharing));

	TRY(provenance_describe(app, sharing.totals, document));
	if (!sharing.has_evidence && result_total(sharing.totals).samples)
		notes_add(
			app->notes,
			"to see contention, record with 'memrec -d COMMAND' or 'perf c2c record'");
	SCOPED(c2c_deinit)
	struct c2c c2c = { app->dataset, document, .for_people = settings->format == FORMAT_TABLE,
			   .sharing = &sharing, .style = settings_call_style(settings) };
	size_t count;
	TRY(choose_lines(settings, &sharing, &count));
	size_t unfocused = count;
	if (focus && count)
		TRY(focus_lines(app->dataset, focus, sharing.lines.at, &count));
	bool inferred = false;
	vec_for_each(line, &sharing.lines) {
		inferred |= line->at->timer;
		c2c.measured |= measured_samples(line) > 0;
	}
	size_t shown = is_brief ? MIN(count, LINES_SHOWN) : count;
	size_t detailed = is_brief ? MIN(count, DETAILS_SHOWN) : count;
	if (c2c.style.shown && detailed) {
		TRY(line_callers_find(app->dataset, sharing.lines.at, detailed,
				      c2c.style.grain != GRAIN_FUNCTION, &c2c.callers));
		provenance_note_gap(app, c2c.callers.calls.stacks, &stack_key);
	}
	struct table *table = add_lines(
		&c2c, sharing.lines.at, shown,
		!sharing.has_evidence
			? NULL
			: arena_printf(&document->arena, "%s contended sample%s on %s line%s",
				       human_count(sharing.contended.samples).text,
				       plural(sharing.contended.samples),
				       human_count(sharing.line_count).text,
				       plural(sharing.line_count)));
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
	if (settings->display && sharing.lines.len)
		table_add_remark(document, table,
				 count ? "Only lines with %s are listed, ranked by that."
				       : "None of them has %s: leave out -d to see them.",
				 hitm_kinds[settings->display].name);
	if (count < unfocused)
		table_add_remark(document, table, "Not shown: %zu line%s outside this zoom.",
				 unfocused - count, plural(unfocused - count));
	if (shown < count)
		table_add_remark(document, table,
				 "These are the first %d; --show-all or --format=csv has all.",
				 LINES_SHOWN);
	detailed = settings->format == FORMAT_CSV ? 0 : detailed;
	for (size_t i = 0; i < detailed; i++) {
		add_offsets(&c2c, &sharing.lines.at[i]);
		if (c2c.style.shown && c2c.for_people)
			add_callers(&c2c, &sharing.lines.at[i]);
	}
	/* JSON makes one array only of neighbours. */
	for (size_t i = 0; c2c.style.shown && !c2c.for_people && i < detailed; i++)
		add_callers(&c2c, &sharing.lines.at[i]);
	view_put_gaps(app, &sharing.gaps, document);
	return NULL;
}

static struct error *run(struct app *app, struct document *document)
{
	return view_c2c(app, NULL, document);
}

const struct view c2c_view = {
	.name = "c2c",
	.help = "contended cache lines: false and true sharing",
	.options = "format,percent-limit,call-graph,inverted,display,show-all,header,header-only",
	.run = run,
};
