#include "report/calls/branches.h"

#include <inttypes.h>

enum {
	LINE_WIDTH = 76, /* of the frames on a line, unless there is only one */
	ARROW_WIDTH = 4,
	LAST_FRAMES = 6, /* that a bare -g shows after the last fork */
	INDENT = 3,
	MOST_INDENTS = 12,
};

#define NOTICEABLE_PERCENT 0.5 /* less that was pruned gets no line */

/* One tree on its way into lines. */
struct layout {
	struct branches *branches;
	struct call_tree *tree;
	uint64_t whole;
};

void branches_deinit(struct branches *branches)
{
	vec_deinit(&branches->lines);
}

struct call_tree branches_tree(const struct branches *branches)
{
	return (struct call_tree){ branches->dataset, branches->from_outermost,
				   .folds_repeats = branches->style.shape < CALLS_FLAT };
}

static void put_site(const struct branches *branches, struct site site, struct buffer *out)
{
	struct dataset *dataset = branches->dataset;
	uint64_t value[KEY_MOST_WORDS];
	instruction_value(site, value);
	if (branches->style.grain == GRAIN_FUNCTION ||
	    !key_put_label(&keys[KEY_SYMOFF], dataset, value, out))
		put_function_name(dataset, site, out);
	if (branches->style.grain != GRAIN_SRCLINE)
		return;
	*value = srcline_place_value(&keys[KEY_SYMLINE], dataset, site);
	if (*value != VALUE_UNKNOWN)
		buffer_printf(out, " (%s)", dataset_name(dataset, *value));
}

static void put_frame(const struct branches *branches, struct call_path *path, size_t level,
		      struct buffer *out)
{
	struct call_tree tree = branches_tree(branches);
	uint32_t frame = call_path_frame(&tree, path, level);
	put_site(branches, chains_site(branches->dataset->chains, frame & ~FRAME_REPEATED), out);
	buffer_puts(out, frame & FRAME_REPEATED ? " (repeated)" : "");
}

static double percent_of(uint64_t part, uint64_t whole)
{
	return 100 * (double)part / (double)MAX(whole, 1);
}

static bool is_large(const struct layout *layout, uint64_t amount, uint64_t parent)
{
	const struct call_style *style = &layout->branches->style;
	return percent_of(amount, style->shape == CALLS_FRACTAL ? parent : layout->whole) >=
	       call_style_threshold(style);
}

/* Counts the node's paths for the next line. */
static void count_paths(const struct layout *layout, struct call_node node)
{
	const struct branches *branches = layout->branches;
	for (size_t i = node.first; i < (size_t)node.first + node.count; i++)
		branches->count(branches->context, branches->lines.len,
				layout->tree->paths.at[i].row);
}

/* Adds the line, broken into several if its names are long. */
static void add_wrapped(struct branches *branches, struct branch_line line)
{
	SCOPED(buffer_deinit) struct buffer names = { 0 };
	uint32_t end = line.level + line.count, cut = line.cut;
	line.cut = 0;
	for (uint32_t level = line.level; branches->style.shape < CALLS_FOLDED && level < end;
	     level++) {
		size_t before = names.len;
		put_frame(branches, &line.path, level, &names);
		buffer_fill(&names, ' ', ARROW_WIDTH);
		if (names.len <= LINE_WIDTH || level == line.level)
			continue;
		line.count = level - line.level;
		vec_push(&branches->lines, line);
		line.kind = LINE_CONTINUED;
		line.level = level;
		names.len -= before;
	}
	line.count = end - line.level;
	line.cut = cut;
	vec_push(&branches->lines, line);
}

static void add_pruned(struct layout *layout, const struct call_node *nodes, size_t count,
		       uint64_t parent, uint32_t indent)
{
	uint64_t amount = 0;
	for (size_t i = 0; i < count; i++)
		amount += nodes[i].amount;
	layout->branches->pruned = true;
	if (percent_of(amount, layout->whole) < NOTICEABLE_PERCENT)
		return;
	for (size_t i = 0; i < count; i++)
		count_paths(layout, nodes[i]);
	vec_push(&layout->branches->lines,
		 (struct branch_line){ LINE_PRUNED, indent, .count = count,
				       .of_parent = (float)percent_of(amount, parent) });
}

/* Returns the level of the last frame before the node's paths part or end, and their children. */
static uint32_t follow(struct call_tree *tree, struct call_node node, call_nodes *children)
{
	while (!call_tree_expand(tree, node, children).count && children->len == 1)
		node = children->at[0];
	return node.level;
}

static void add_forks(struct layout *layout, const call_nodes *nodes, uint64_t parent,
		      uint32_t indent)
{
	struct branches *branches = layout->branches;
	size_t shown = 0, most = MIN(nodes->len, branches->style.most ?: SIZE_MAX);
	for (; shown < most && ((!indent && shown < branches->always) ||
				is_large(layout, nodes->at[shown].amount, parent));
	     shown++) {
		struct call_node node = nodes->at[shown];
		SCOPED(vec_release) call_nodes children = { 0 };
		uint32_t level = node.level - 1;
		uint32_t count = follow(layout->tree, node, &children) - level;
		bool is_short = branches->style.given || branches->from_outermost || children.len ||
				count <= LAST_FRAMES + 1;
		uint32_t cut = is_short ? 0 : count - LAST_FRAMES;
		branches->cut |= cut > 0;
		count_paths(layout, node);
		add_wrapped(branches,
			    (struct branch_line){
				    LINE_BRANCH, indent, layout->tree->paths.at[node.first], level,
				    count - cut, cut, (float)percent_of(node.amount, parent) });
		add_forks(layout, &children, node.amount, indent + 1);
	}
	if (shown < nodes->len)
		add_pruned(layout, nodes->at + shown, nodes->len - shown, parent, indent);
}

/* Splits the tree's paths into whole chains that are large enough, and the rest. */
static void find_chains(struct layout *layout, call_nodes *chains, call_nodes *rest)
{
	SCOPED(vec_release) call_nodes pending = { 0 };
	SCOPED(vec_release) call_nodes children = { 0 };
	vec_push(&pending, call_tree_root(layout->tree));
	while (pending.len) {
		struct call_node node = pending.at[--pending.len];
		if (!is_large(layout, node.amount, 0)) {
			vec_push(rest, node);
			continue;
		}
		struct call_node ended = call_tree_expand(layout->tree, node, &children);
		call_nodes *list = is_large(layout, ended.amount, 0) ? chains : rest;
		if (ended.count && ended.level)
			vec_push(list, ended);
		for (size_t i = children.len; i--;)
			vec_push(&pending, children.at[i]);
	}
}

struct ranked {
	uint64_t rank, index;
};

static void add_chains(struct layout *layout, struct call_node root)
{
	struct branches *branches = layout->branches;
	SCOPED(vec_release) call_nodes chains = { 0 };
	SCOPED(vec_release) call_nodes rest = { 0 };
	find_chains(layout, &chains, &rest);
	SCOPED(vec_release) VEC(struct ranked) order = { 0 };
	for (size_t i = 0; i < chains.len; i++)
		vec_push(&order, (struct ranked){ ~chains.at[i].amount, i });
	vec_radix_sort(&order);
	for (size_t i = 0; i < order.len; i++) {
		struct call_node chain = chains.at[order.at[i].index];
		if (branches->style.most && i >= branches->style.most) {
			vec_push(&rest, chain);
			continue;
		}
		count_paths(layout, chain);
		add_wrapped(branches,
			    (struct branch_line){ .path = layout->tree->paths.at[chain.first],
						  .count = chain.level });
	}
	if (rest.len)
		add_pruned(layout, rest.at, rest.len, root.amount, 0);
}

static bool is_flat(const struct branches *branches)
{
	return branches->style.shape >= CALLS_FLAT;
}

void branches_add(struct branches *branches, struct call_tree *tree, uint64_t whole)
{
	struct layout layout = { branches, tree, whole };
	struct call_node root = call_tree_root(tree);
	if (is_flat(branches)) {
		add_chains(&layout, root);
		return;
	}
	SCOPED(vec_release) call_nodes children = { 0 };
	call_tree_expand(tree, root, &children);
	add_forks(&layout, &children, root.amount, 0);
}

void branches_put_line(const struct branches *branches, size_t index, struct buffer *out)
{
	struct branch_line line = branches->lines.at[index];
	buffer_fill(out, ' ', (size_t)INDENT * MIN(line.indent, MOST_INDENTS));
	if (line.indent > MOST_INDENTS)
		buffer_printf(out, "[%" PRIu32 "] ", line.indent);
	if (line.kind == LINE_PRUNED && is_flat(branches))
		buffer_puts(out, "... other chains");
	else if (line.kind == LINE_PRUNED)
		buffer_printf(out, "... %" PRIu32 " smaller branch%s", line.count,
			      line.count == 1 ? "" : "es");
	if (line.kind == LINE_PRUNED)
		return;
	bool folded = branches->style.shape == CALLS_FOLDED;
	const char *arrow = folded ? ";" : branches->from_outermost ? " -> " : " <- ";
	if (!folded && (line.level || branches->from_row))
		buffer_puts(out, arrow + 1);
	for (size_t i = 0; i < line.count; i++) {
		buffer_puts(out, i ? arrow : "");
		put_frame(branches, &line.path, line.level + i, out);
	}
	if (line.cut)
		buffer_printf(out, "%s(%" PRIu32 " more)", arrow, line.cut);
}

void branches_explain(const struct branches *branches, const char *whole, struct buffer *out)
{
	const struct call_style *style = &branches->style;
	bool fractal = style->shape == CALLS_FRACTAL;
	if (fractal && branches->lines.len)
		buffer_puts(out, "A branch's share is of the line that it forks from. ");
	if (branches->pruned) {
		buffer_printf(out, "%s under %g%% of %s", is_flat(branches) ? "Chains" : "Branches",
			      call_style_threshold(style), fractal ? "that line" : whole);
		if (style->most)
			buffer_printf(out, ", and those after the first %" PRIu64 ",", style->most);
		buffer_puts(out, " are left out; '-g graph,0' shows all. ");
	} else if (branches->cut) {
		buffer_puts(out, "'-g graph' shows chains to their ends. ");
	}
	out->len -= out->len > 0;
}
