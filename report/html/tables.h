/* What the page knows. Each function here adds named tables to one document, which page.c embeds as
 * JSON and the scripts draw; data.js lists the tables' columns.
 *
 * A page's size must not grow with the trace, so every table has a limit, and carries the totals
 * from which the scripts tell what was left out. */
#pragma once

#include "report/app/stat_input.h"
#include "report/html/large.h"
#include "report/html/page.h"
#include "report/query/field.h"
#include "report/query/sweep.h"

struct advice;

/* The keys of the hotspots' results, which all start with the event. */
enum { PAIR_SYM, PAIR_DSO, PAIR_OBJECT };
/* Their first facet's first word is the level. The second is the operation, or for instructions
 * whether there may be skid. */
enum { FACET_LEVEL };

/* Who accessed what. The page knows an event's function or object by its row in these results, and
 * across events by its key. Where there is time, it is what they go by, and events that share it
 * are pooled. */
struct hotspots {
	struct result *events; /* each one's totals, never pooled */
	struct result *levels; /* by `mem`, with the latencies as its facet */
	struct result *functions, *objects, *pairs;
	struct result *instructions;	 /* by `symoff` */
	uint64_t step;			 /* of the thinning that this trace needs */
	size_t *function_of, *object_of; /* by row of `pairs` */
	bool *detailed; /* by row of `functions`: the page has its code and callers */
	struct {
		uint64_t *functions, *objects, *pairs;
	} footprints; /* by row; NULL until footprints_find() */
	struct rowmap function_rows, function_keys, object_keys;
};

/* Makes the advice and runs `beside` in the same sweep. The functions of the findings are among the
 * detailed. Deinitialize `advice` and `hotspots`, which start as zeros, whether or not this fails.
 */
struct error *hotspots_find(struct dataset *dataset, struct advice *advice,
			    const struct sweep *beside, struct hotspots *hotspots);
void hotspots_deinit(struct hotspots *hotspots);
/* The row and the key of the function that has a value of `symoff`, or ROWMAP_ABSENT. */
size_t hotspots_function_at(const struct hotspots *hotspots, size_t event,
			    const uint64_t *instruction);
size_t hotspots_function_key(const struct hotspots *hotspots, const uint64_t *instruction);

/* footprints.c. The finder is NULL where the page shows none, and the others then do nothing. Its
 * sweep is to be run once, before footprints_find(). */
struct footprint_finder *footprint_finder_create(struct hotspots *hotspots);
void footprint_finder_release(struct footprint_finder **guarded);
const struct sweep *footprint_finder_sweep(const struct footprint_finder *finder);
void footprints_find(struct footprint_finder *finder);

/* "functions", "objects", "pairs" and "sizes". */
void page_put_hotspots(struct dataset *dataset, const struct hotspots *hotspots,
		       struct document *document);
/* "code", "code_remarks", "source" and "instructions". What only the page's writer needs to know
 * goes to `after`. */
void page_put_code(const struct app *app, const struct hotspots *hotspots,
		   const struct advice *advice, struct document *document, struct notes *after);
/* "flames", "nodes" and "frames", if there are call chains. */
struct error *page_put_calls(struct dataset *dataset, const struct hotspots *hotspots,
			     struct document *document);
/* False where no type can be known. */
bool structs_query(const struct dataset *dataset, struct query *query);
/* The page's `structs`, and "structs", "struct_functions" and "struct_objects". `types` is that
 * query's result, under the thinning. */
void page_put_structs(const struct result *types, const struct hotspots *hotspots,
		      const struct advice *advice, struct page *page);
/* The page's `diff`, and "old_findings". The operands are both traces, and the new one is open. */
struct error *page_put_diff(const struct app *app, struct page *page);
/* "events", "caveats", "activities", "levels" and "latencies". */
void page_put_levels(struct dataset *dataset, const struct hotspots *hotspots,
		     struct document *document);
/* "findings", "not_evaluated", the tables named "unexplained", "sharing",
 * "sharing_gaps", "lines" and "line_uses". */
void page_put_findings(const struct hotspots *hotspots, const struct advice *advice,
		       struct document *document);
/* "maps" and "strides". Its first sweep also runs `beside`, and its second answers `query`. Either
 * may be NULL. */
struct error *page_put_heatmaps(struct dataset *dataset, const struct hotspots *hotspots,
				const struct sweep *beside, const struct query *query,
				struct result **result, struct document *document);
/* For a document of its own: the whole run as `memrep stat` has it, and "tree", "timing" and
 * "series". The document borrows from `stats`. */
void page_put_counters(const struct app *app, const struct stat_input *stats,
		       struct document *document);

/* For the files that hold those. */

/* Adds a table whose columns have these names, with spaces between them. */
struct table *page_table(struct document *document, const char *name, const char *columns);
/* The time that an event's shares are of, in ns; 0 if they are of something else. */
uint64_t page_whole_time(const struct result *result, size_t event);
/* The share of that, or else the overhead, of some of an event's samples; and of a row's. */
double page_share_of(const struct result *result, size_t event, struct tally tally);
double page_share(const struct result *result, size_t row);
/* What each event with samples gets of a limit that they share. */
size_t page_events_part(const struct result *result, size_t limit);
/* A name, which may be NULL, in the document's arena, shortened if it is very long. */
struct cell page_name(struct document *document, const char *name);
/* The same for a row's label for a key. */
struct cell page_label(struct document *document, const struct result *result, size_t row,
		       size_t key);
/* Adds the time of each tier, or else its events, from a row's FACET_LEVEL. */
void page_count_tiers(const struct result *result, size_t row, uint64_t counts[TIER_COUNT]);
/* Those, with spaces between them. */
struct cell page_tiers(struct document *document, const uint64_t counts[TIER_COUNT]);

static inline struct cell cell_index(size_t index)
{
	return index == ROWMAP_ABSENT ? cell_unknown() : cell_integer(index);
}
