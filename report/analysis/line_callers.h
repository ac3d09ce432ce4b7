/* Who called the code that touches some cache lines. */
#pragma once

#include "report/analysis/shared_line.h"
#include "report/calls/calls.h"

struct line_callers {
	struct calls calls;
	struct key line_key; /* its value is the index in `lines` */
	struct rowmap lines;
	u64_vec *stacks; /* by line: rows of calls.stacks */
};

/* Of some stacks' samples. A timer's do not tell which of them were contended. */
struct line_samples {
	uint64_t samples, contended, loads, stores;
	uint64_t accesses; /* that they stand for */
};

/* Sweeps. Deinitialize `callers`, even if this fails. */
struct error *line_callers_find(struct dataset *dataset, const struct shared_line *lines,
				size_t count, bool by_call, struct line_callers *callers);
void line_callers_deinit(struct line_callers *callers);
void line_callers_count(const struct line_callers *callers, size_t stack, struct line_samples *sum);
/* Adds a path for each of the line's stacks, weighed by its accesses. */
void line_callers_fill(struct line_callers *callers, size_t line, struct call_tree *tree);
