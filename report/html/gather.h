/* What the page knows. Each function here adds named tables to one document, which page.c embeds as
 * JSON and the scripts draw; data.js lists the tables' columns.
 *
 * A page's size must not grow with the trace, so every table has a limit, and carries the totals
 * from which the scripts tell what was left out. */
#pragma once

#include "report/query/field.h"
#include "report/view/counted.h"

/* The keys of a census's results, which all start with the event. */
enum { PAIR_SYM, PAIR_DSO, PAIR_OBJECT };

/* Who accessed what. The page knows a function or an object by its row in these results. */
struct census {
	struct result *functions, *objects, *pairs;
	size_t *function_of, *object_of; /* by row of `pairs` */
};

/* Deinitialize `census`, which starts as zeros, whether or not this fails. */
struct error *census_take(struct dataset *dataset, struct census *census);
void census_deinit(struct census *census);

/* "functions", "objects", "pairs" and "sizes". */
void gather_census(struct dataset *dataset, const struct census *census, struct document *document);
/* The facts, and "events", "caveats", "levels" and "latencies". */
struct error *gather_levels(const struct invocation *invocation, struct document *document);
/* "findings", "not_evaluated", "unexplained", "unexplained_parts", "sharing", "sharing_gaps",
 * "lines" and "line_uses". */
struct error *gather_findings(const struct invocation *invocation, struct document *document);
/* "maps" and "strides". */
struct error *gather_heat(struct dataset *dataset, const struct census *census,
			  struct document *document);
/* For a document of its own: the whole run as `memrep stat` has it, and "tree", "timing" and
 * "series". The document borrows from `counted`. */
void gather_counters(const struct invocation *invocation, const struct counted *counted,
		     struct document *document);

/* For the files that hold those. */

/* Adds a table whose columns have these names, with spaces between them. */
struct table *gather_table(struct document *document, const char *name, const char *columns);
/* A value's label, in the document's arena, shortened if it is very long. */
struct cell gather_label(struct document *document, struct dataset *dataset, const struct key *key,
			 const uint64_t *value);
