#include "report/calls/call_tree.h"

#include "base/parse.h"

void call_tree_deinit(struct call_tree *tree)
{
	vec_deinit(&tree->paths);
}

struct call_node call_tree_root(const struct call_tree *tree)
{
	struct call_node root = { FRAME_NONE, .count = tree->paths.len };
	vec_for_each(path, &tree->paths)
		root.amount += path->amount;
	return root;
}

static uint32_t frame_after(const struct call_tree *tree, struct call_path *path, size_t steps)
{
	if (steps >= path->end - path->first)
		return FRAME_NONE;
	size_t index = tree->from_outermost ? path->first + steps : path->end - 1 - steps;
	return chains_at(tree->dataset->chains, path->chain, index, &path->hint);
}

uint32_t call_path_frame(const struct call_tree *tree, struct call_path *path, size_t level)
{
	if (!tree->folds_repeats)
		return frame_after(tree, path, level);
	if (level < path->level)
		path->level = path->step = 0;
	for (;;) {
		uint32_t frame = frame_after(tree, path, path->step), count = 1;
		if (frame == FRAME_NONE)
			return frame;
		while (frame_after(tree, path, path->step + count) == frame)
			count++;
		path->step += count;
		if (path->level++ == level)
			return count > 1 ? frame | FRAME_REPEATED : frame;
	}
}

static int compare_nodes(const void *left, const void *right, void *dataset)
{
	const struct call_node *a = left, *b = right;
	int order = COMPARE(b->amount, a->amount);
	order = order
			?: compare_frames(dataset, a->frame & ~FRAME_REPEATED,
					  b->frame & ~FRAME_REPEATED);
	return order ?: COMPARE(a->frame, b->frame);
}

struct call_node call_tree_expand(struct call_tree *tree, struct call_node node,
				  call_nodes *children)
{
	struct call_node ended = { FRAME_NONE, node.level, .first = node.first };
	children->len = 0;
	if (!node.count)
		return ended;
	struct call_path *paths = tree->paths.at + node.first;
	bool sorted = true;
	for (size_t i = 0; i < node.count; i++) {
		/* FRAME_NONE becomes 0. */
		paths[i].next = (uint32_t)(call_path_frame(tree, &paths[i], node.level) + 1);
		sorted &= !i || paths[i - 1].next <= paths[i].next;
	}
	if (!sorted)
		radix_sort(paths, node.count, sizeof(*paths));
	for (uint32_t i = 0; i < node.count; i++) {
		if (paths[i].next && (!i || paths[i].next != paths[i - 1].next))
			vec_push(children, (struct call_node){ paths[i].next - 1, node.level + 1,
							       .first = node.first + i });
		struct call_node *child = paths[i].next ? vec_last(children) : &ended;
		child->count++;
		child->amount += paths[i].amount;
	}
	if (children->len > 1)
		qsort_r(children->at, children->len, sizeof(*children->at), compare_nodes,
			tree->dataset);
	return ended;
}

/* Those of glibc, musl and Go, without leading underscores. */
static const char start_up_names[] =
	"start,start_c,libc_start_main,libc_start_main_impl,libc_start_call_main,"
	"generic_start_main,libc_start_main_stage2,dl_start_user,clone,clone3,GI___clone,"
	"GI___clone3,thread_start,start_thread,runtime.goexit,runtime.goexit.abi0,runtime.main";

static bool is_in_libc(struct binary *binary)
{
	const char *name = path_base(binary_path(binary));
	return str_starts(name, "libc.so") || str_starts(name, "libc-") ||
	       str_starts(name, "libpthread") || str_starts(name, "ld-musl");
}

static bool is_start_up(struct binary *binary, uint32_t symbol)
{
	const char *raw = binary_symbol(binary, symbol)->name, *name = raw + strspn(raw, "_");
	/* A program may have functions of its own by these names. */
	if ((str_eq(raw, "start") || str_eq(raw, "clone") || str_eq(raw, "start_c")) &&
	    !is_in_libc(binary))
		return false;
	SCOPED(free_ptr) char *bare = xasprintf("%.*s", (int)strcspn(name, "@"), name);
	return parse_list_has(start_up_names, ',', bare);
}

/* NULL unless the frame has a symbol. */
static const char *raw_name(struct dataset *dataset, uint32_t frame)
{
	struct site site = chains_site(dataset->chains, frame);
	return site.symbol == SITE_NONE
		       ? NULL
		       : binary_symbol(binary_set_get(dataset->binaries, site.binary), site.symbol)
				 ->name;
}

/* Whether the second frame tells that of the first: _start in a stripped program, or the mark of a
 * chain that was cut short where nothing more was to come. */
static bool begins_start_up(struct dataset *dataset, const frame_vec *frames)
{
	const char *second = frames->len > 1 ? raw_name(dataset, frames->at[1]) : NULL;
	if (!second)
		return false;
	struct site site = chains_site(dataset->chains, frames->at[1]);
	return str_starts(second, "__libc_start_main") ||
	       (str_eq(raw_name(dataset, frames->at[0]) ?: "", "[truncated]") &&
		(str_eq(second, "main") ||
		 is_start_up(binary_set_get(dataset->binaries, site.binary), site.symbol)));
}

size_t count_start_up_frames(struct dataset *dataset, const frame_vec *frames)
{
	enum { MOST_UNNAMED = 2 }; /* a stripped libc names neither clone3 nor start_thread */
	size_t count = begins_start_up(dataset, frames);
	for (size_t unnamed = 0; count + 1 < frames->len; count++) {
		struct site site = chains_site(dataset->chains, frames->at[count]);
		if (site.binary == SITE_NONE)
			break;
		struct binary *binary = binary_set_get(dataset->binaries, site.binary);
		if (site.symbol == SITE_NONE ? !is_in_libc(binary) || unnamed++ == MOST_UNNAMED
					     : !is_start_up(binary, site.symbol))
			break;
	}
	return count;
}

bool is_whole_stack(struct dataset *dataset, const frame_vec *frames)
{
	/* The kernel's are those of its threads and its idle loop. */
	static const char roots[] =
		"main,_start,ret_from_fork,ret_from_fork_asm,ret_from_kernel_thread,"
		"start_kernel_thread,common_startup_64,secondary_startup_64,"
		"secondary_startup_64_no_verify,__primary_switched,__secondary_switched";
	return count_start_up_frames(dataset, frames) ||
	       parse_list_has(roots, ',', raw_name(dataset, frames->at[0]) ?: "");
}
