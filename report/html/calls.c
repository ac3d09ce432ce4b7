/* Call trees: each event's from the outermost caller down, for its flame graph, and those of the
 * callers of each detailed function. A tree has room for so many nodes, and the largest get it. */
#include <math.h>

#include "report/calls/calls.h"
#include "report/html/tables.h"

enum { MOST_FLAME_NODES = 2500, MOST_CALLER_NODES = 60, DEEPEST = 200 };

/* In percent of a tree's root. */
#define LEAST_FLAME 0.05
#define LEAST_CALLER 1.0

struct trees {
	const struct hotspots *hotspots;
	struct calls calls;
	struct document *document;
	struct table *nodes, *frames;
	struct rowmap frame_ids;
};

struct branch {
	struct call_node node;
	size_t parent; /* a row of `nodes`, or ROWMAP_ABSENT */
};

typedef VEC(struct branch) branches;

static size_t frame_id(struct trees *trees, uint32_t frame)
{
	size_t id = rowmap_intern(&trees->frame_ids, &(uint64_t){ frame });
	if (id < trees->frames->rows)
		return id;
	struct dataset *dataset = trees->hotspots->functions->dataset;
	struct site site = chains_site(dataset->chains, frame);
	SCOPED(buffer_deinit) struct buffer name = { 0 };
	put_function_name(dataset, site, &name);
	uint64_t instruction[KEY_MOST_WORDS];
	instruction_value(site, instruction);
	table_add_row(
		trees->document, trees->frames,
		(struct cell[]){ page_name(trees->document, buffer_str(&name)),
				 cell_index(hotspots_function_key(trees->hotspots, instruction)) });
	return id;
}

static void offer_children(struct call_tree *tree, struct call_node node, size_t row, double least,
			   branches *waiting)
{
	SCOPED(vec_release) call_nodes children = { 0 };
	if (node.level < DEEPEST)
		call_tree_expand(tree, node, &children);
	vec_for_each(child, &children)
		if (child->amount && (double)child->amount >= least)
			vec_push(waiting, (struct branch){ *child, row });
}

/* `function` is ROWMAP_ABSENT for a flame graph. Shares are of `whole`. */
static void add_tree(struct trees *trees, struct call_tree *tree, size_t event, size_t function,
		     size_t room, double whole)
{
	double least = (double)call_tree_root(tree).amount / 100 *
		       (function == ROWMAP_ABSENT ? LEAST_FLAME : LEAST_CALLER);
	SCOPED(vec_release) branches waiting = { 0 };
	offer_children(tree, call_tree_root(tree), ROWMAP_ABSENT, least, &waiting);
	for (; room && waiting.len; room--) {
		struct branch *largest = waiting.at;
		vec_for_each(branch, &waiting)
			largest = branch->node.amount > largest->node.amount ? branch : largest;
		struct branch taken = *largest;
		*largest = waiting.at[--waiting.len];
		offer_children(tree, taken.node, trees->nodes->rows, least, &waiting);
		table_add_row(
			trees->document, trees->nodes,
			(struct cell[]){
				cell_integer(event), cell_index(function), cell_index(taken.parent),
				cell_integer(frame_id(trees, taken.node.frame & ~FRAME_REPEATED)),
				cell_integer(!!(taken.node.frame & FRAME_REPEATED)),
				cell_number(round(1e6 * (double)taken.node.amount / whole) /
					    1e4) });
	}
}

static uint64_t amount_of(const struct trees *trees, size_t stack)
{
	const struct result *stacks = trees->calls.stacks;
	return calls_amount(&trees->calls, result_tally(stacks, stack),
			    stacks->spans[result_event(stacks, stack)].total);
}

static void add_flame(struct trees *trees, size_t event, struct table *flames)
{
	const struct result *stacks = trees->calls.stacks;
	struct event_span span = stacks->spans[event];
	SCOPED(call_tree_deinit)
	struct call_tree tree = { stacks->dataset, .from_outermost = true, .folds_repeats = true };
	for (size_t stack = span.first; stack < span.first + span.rows; stack++)
		calls_add_path(&trees->calls, (struct call_member){ stack, SAMPLED_FRAME },
			       PART_WHOLE, amount_of(trees, stack), &tree);
	double sampled = (double)call_tree_root(&tree).amount;
	double whole = (double)page_whole_time(stacks, event) ?: sampled;
	add_tree(trees, &tree, event, ROWMAP_ABSENT, page_events_part(stacks, MOST_FLAME_NODES),
		 whole);
	table_add_row(trees->document, flames,
		      (struct cell[]){ cell_integer(event), cell_number(100 * sampled / whole),
				       cell_number(calls_broken_share(&trees->calls, event)) });
}

static bool has_chains(const struct dataset *dataset, const struct query *query, size_t pool)
{
	for (size_t i = 0; i < dataset->events.len; i++)
		if (query_event(query, dataset, i) == pool &&
		    dataset->events.at[i].columns & BIT(COL_CHAIN))
			return true;
	return false;
}

static void add_callers(struct trees *trees)
{
	const struct result *functions = trees->hotspots->functions, *stacks = trees->calls.stacks;
	SCOPED(free_ptr) call_members *members = calls_members(&trees->calls, functions, 0);
	for (size_t row = 0; row < result_rows(functions); row++) {
		size_t event = result_event(functions, row);
		SCOPED(call_tree_deinit)
		struct call_tree tree = { stacks->dataset, .folds_repeats = true };
		if (trees->hotspots->detailed[row] &&
		    has_chains(stacks->dataset, &stacks->query, event))
			vec_for_each(member, &members[row])
				calls_add_path(&trees->calls, *member, PART_CALLERS,
					       amount_of(trees, member->stack), &tree);
		add_tree(trees, &tree, event, row, MOST_CALLER_NODES,
			 (double)call_tree_root(&tree).amount);
		vec_deinit(&members[row]);
	}
}

struct error *page_put_calls(struct dataset *dataset, const struct hotspots *hotspots,
			     struct document *document)
{
	struct query query = hotspots->functions->query;
	query.facet_count = 0;
	query.beside = NULL;
	bool any = false;
	vec_for_each(event, &dataset->events) {
		if (!(event->columns & BIT(COL_CHAIN)))
			continue;
		any = true;
		/* A timer's own chains say where its time went, without the join. */
		if (query.pools_joined && event_has(event, CAP_CLOCK)) {
			query.pools_joined = false;
			query.filter = NULL;
		}
	}
	if (!any)
		return NULL;
	struct trees trees = {
		hotspots,
		.document = document,
		.nodes = page_table(document, "nodes", "event func parent frame repeated share"),
		.frames = page_table(document, "frames", "name key"),
	};
	struct table *flames = page_table(document, "flames", "event share broken");
	rowmap_init(&trees.frame_ids, 1, 0);
	struct error *err = calls_find(dataset, &query, false, false, &trees.calls);
	for (size_t event = 0; !err && event < dataset->events.len; event++)
		if (hotspots->functions->spans[event].rows &&
		    trees.calls.stacks->spans[event].rows && has_chains(dataset, &query, event))
			add_flame(&trees, event, flames);
	if (!err)
		add_callers(&trees);
	calls_deinit(&trees.calls);
	rowmap_deinit(&trees.frame_ids);
	return err;
}
