/* A tree of calls as lines of text.
 *
 * A branch is a run of frames without a fork. It takes one line, or several if it is long, and
 * those that fork from it are indented below it. What is under the threshold is summed up in a line
 * of its own. Lines hold only numbers until they are drawn. */
#pragma once

#include "report/calls/call_tree.h"
#include "report/calls/style.h"

struct branch_line {
	enum { LINE_BRANCH, LINE_CONTINUED, LINE_PRUNED } kind;
	uint32_t indent;
	struct call_path path; /* one that goes through it */
	uint32_t level, count; /* of its frames in that path; or how many branches were pruned */
	uint32_t cut;	       /* frames that follow and are not shown */
	float of_parent;       /* in percent */
};

struct branches {
	struct dataset *dataset;
	struct call_style style;
	bool from_outermost;
	bool from_row; /* paths go on from a frame that the row above names */
	size_t always; /* so many of a tree's first branches are shown however small */
	/* Told of each path in a line that has figures, which a continued one has not. */
	void (*count)(void *context, size_t line, size_t row);
	void *context;

	VEC(struct branch_line) lines;
	bool pruned, cut; /* something was, in any tree */
};

void branches_deinit(struct branches *branches);
/* An empty tree of the kind that these take. */
struct call_tree branches_tree(const struct branches *branches);
/* Appends the tree's lines. The threshold is a percentage of `whole`. */
void branches_add(struct branches *branches, struct call_tree *tree, uint64_t whole);
void branches_put_line(const struct branches *branches, size_t index, struct buffer *out);
/* Appends sentences on how to read the lines, and on what was left out. `whole` is "the event". */
void branches_explain(const struct branches *branches, const char *whole, struct buffer *out);
