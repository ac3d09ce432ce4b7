/* What the page knows. Each function here adds named tables to one document, which page.c embeds as
 * JSON and the scripts draw; data.js lists the tables' columns.
 *
 * A page's size must not grow with the trace, so every table has a limit, and carries the totals
 * from which the scripts tell what was left out. */
#pragma once

#include "report/app/stat_input.h"
#include "report/query/field.h"

/* The keys of the hotspots' results, which all start with the event. */
enum { PAIR_SYM, PAIR_DSO, PAIR_OBJECT };

/* Who accessed what. The page knows a function or an object by its row in these results. Where
 * there is time, it is what they go by, and events that share it are pooled. */
struct hotspots {
	struct result *events; /* each one's totals, never pooled */
	struct result *levels; /* by `mem`, with the latencies as its facet */
	struct result *functions, *objects, *pairs;
	size_t *function_of, *object_of; /* by row of `pairs` */
};

/* Deinitialize `hotspots`, which starts as zeros, whether or not this fails. */
struct error *hotspots_find(struct dataset *dataset, struct hotspots *hotspots);
void hotspots_deinit(struct hotspots *hotspots);

/* "functions", "objects", "pairs" and "sizes". */
void page_put_hotspots(struct dataset *dataset, const struct hotspots *hotspots,
		       struct document *document);
/* "events", "caveats", "activities", "levels" and "latencies". */
void page_put_levels(struct dataset *dataset, const struct hotspots *hotspots,
		     struct document *document);
/* The findings as "rows", "not_evaluated", the tables named "unexplained", "sharing",
 * "sharing_gaps", "lines" and "line_uses". */
struct error *page_put_findings(const struct app *app, struct document *document);
/* "maps" and "strides". */
struct error *page_put_heatmaps(struct dataset *dataset, const struct hotspots *hotspots,
				struct document *document);
/* For a document of its own: the whole run as `memrep stat` has it, and "tree", "timing" and
 * "series". The document borrows from `stats`. */
void page_put_counters(const struct app *app, const struct stat_input *stats,
		       struct document *document);

/* For the files that hold those. */

/* Adds a table whose columns have these names, with spaces between them. */
struct table *page_table(struct document *document, const char *name, const char *columns);
/* The time that an event's shares are of, in ns; 0 if they are of something else. */
uint64_t page_whole_time(const struct result *result, size_t event);
/* A row's share of that, or else its overhead. */
double page_share(const struct result *result, size_t row);
/* A row's label for a key, in the document's arena, shortened if it is very long. */
struct cell page_label(struct document *document, const struct result *result, size_t row,
		       size_t key);
