/* How a remedy is spelt in the program's language, so that none asks for what that cannot do. */
#pragma once

#include "report/analysis/evidence/walk.h"

struct idiom {
	/* What gives data a line of its own, with the line's size in between: "alignas(", ")". */
	const char *own_line[2];
	bool aligns;		 /* and else it pads */
	const char *wrap, *part; /* what leads up to that for one variable, and for several */
	const char *prefetch;	 /* what to do that with */
	/* Sentences. */
	const char *to_align, *huge_pages, *keep_memory;
	const char *line_up_nodes; /* NULL if an arena can do that */
	bool column_major;
};

/* By the managed heap that the data is in, or else by the DWARF of the instruction; C's if neither
 * tells. The arguments are values of the keys of their names. */
const struct idiom *idiom_of(struct dataset *dataset, const uint64_t *symoff, uint64_t object);

static inline const struct idiom *idiom_of_walk(const struct walk *walk)
{
	return idiom_of(walk->all->dataset, walk->leader->symoff, walk->object);
}
