#include "report/analysis/rules/facts.h"

#include <math.h>

#include "base/human.h"
#include "decode/name/demangle.h"

#define L2_LINE_NS 0.7
#define L3_LINE_NS 1.8
#define RAM_LINE_NS 4.5
#define NOTABLE_WALKS 12.5 /* percent */
/* Cycles of a walk whose page table is in a cache, and what it adds if that is not: the tables of
 * so many bytes stay there. */
#define NEAR_WALK 30.0
#define FAR_WALK 120.0
#define NEAR_BYTES (128.0 * 1024 * 1024)
#define USUAL_WALK_SHARE 0.35 /* of the time of an access that needs a walk */

double stream_line_time(const struct walk *walk)
{
	struct cache_sizes sizes = cache_sizes_of(walk);
	uint64_t bytes = walk->extent.footprint;
	return bytes <= sizes.l2 ? L2_LINE_NS : bytes <= sizes.l3 ? L3_LINE_NS : RAM_LINE_NS;
}

/* The simulator's latencies leave out what a far page table adds, and the hardware's do not. */
double page_walk_share(const struct walk *walk)
{
	double latency = tally_mean(walk->accesses.of[SUBSET_PAGE_WALKS]);
	double far = FAR_WALK * exp(-NEAR_BYTES / (double)MAX(walk->extent.span, 1));
	return isnan(latency)
		       ? USUAL_WALK_SHARE
		       : fmin((NEAR_WALK + far) / (latency + far * walk->leader->counted), 0.9);
}

/* Of all its latency. */
static double page_walk_percent(const struct walk *walk)
{
	return page_walk_share(walk) *
	       tally_overhead(walk->accesses.of[SUBSET_PAGE_WALKS], walk->accesses.of[SUBSET_ALL]);
}

bool waits_beyond_l2(const struct walk *walk)
{
	struct tally all = walk->accesses.of[SUBSET_ALL], far = walk->accesses.of[SUBSET_BEYOND_L2];
	if (walk->leader->measured)
		return walk->wait > 0;
	if (page_walk_percent(walk) > 50)
		return false;
	return tally_overhead(far, all) >= (tally_cycles(all) ? 50 : 25);
}

const char *loop_name(const struct walk *walk, bool outer, struct arena *arena)
{
	const struct loop *loop = walk->leader->loop;
	uint64_t branch = outer ? loop->outer.branch : loop->shape.branch;
	const char *line =
		branch ? user_line_of(walk->all->dataset,
				      (uint64_t[]){ walk->leader->symoff[0], branch }, arena)
		       : NULL;
	return line    ? arena_printf(arena, "the loop at %s", line)
	       : outer ? "the loop round it"
		       : "this loop";
}

const char *record_name(const struct walk *walk, struct arena *arena)
{
	if (!walk->record)
		return NULL;
	SCOPED(buffer_deinit) struct buffer name = { 0 };
	demangle_abridge(walk->record->name, &name);
	return arena_strdup(arena, buffer_str(&name));
}

void put_layout_hint(const struct walk *walk, struct buffer *out)
{
	if (walk->record)
		buffer_puts(out, " 'memrep layout' prints the new definition.");
}

void put_huge_page_hint(const struct walk *walk, struct buffer *out)
{
	if (page_walk_percent(walk) >= NOTABLE_WALKS)
		buffer_printf(out, " Huge pages alone would save about %.0f%% of the wait.",
			      5 * round(page_walk_percent(walk) / 5));
}

void put_reach(const struct walk *walk, const struct accesses *accesses, struct buffer *out)
{
	if (walk->extent.footprint)
		buffer_printf(out, "; they range over about %s",
			      human_size(walk->extent.footprint).text);
	if (walk->leader->measured)
		buffer_puts(out, walk->extent.footprint
					 ? ", more than a core's own caches hold"
					 : ", in a loop whose other data outgrows the caches");
	else
		buffer_printf(out, ", and %.0f%% go beyond L2",
			      100 * accesses_part(accesses, SUBSET_BEYOND_L2, SUBSET_ALL));
}
