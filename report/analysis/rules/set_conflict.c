/* Lines that would fit in a cache, but lie a power of two apart and so compete for few sets. */
#include <inttypes.h>

#include "base/human.h"
#include "report/analysis/rules/facts.h"
#include "report/analysis/rules/rule.h"

#define LEAST_CONFLICTS 0.5 /* of the misses */
#define USUAL_SAVING 0.8
/* A longer column is better walked the other way than padded. */
enum { LONGEST_COLUMN = 128 };
enum { LEAST_ALIGNMENT = 256, L1_WAY = 4096, MOST_WAYS = 12, FEWEST_BARE_SAMPLES = 20 };

/* How far apart the lines are that it uses together; 0 if that is no multiple of a large power of
 * two. */
static uint64_t colliding_distance(const struct walk *walk)
{
	uint64_t distance =
		walk->step
			?: addresses_alignment(&walk->leader->addresses, walk->leader->line_size);
	return distance % LEAST_ALIGNMENT == 0 ? distance : 0;
}

static uint64_t lines_of(const struct walk *walk)
{
	return walk->step ? walk->extent.span / walk->step + 1
			  : walk->extent.footprint / walk->leader->line_size;
}

/* A stream loses its line before it has used it up, or a variable between two uses, to the other
 * walks of its loop. */
static bool is_evicted(const struct walk *walk)
{
	double misses = (double)walk->accesses.of[SUBSET_BEYOND_L1].period;
	if (walk->leader->motion == MOTION_FIXED)
		return misses > walk->steps / 2;
	return walk_is_dense(walk) &&
	       misses > 1.5 * walk->steps * (double)walk->step / (double)walk->leader->line_size;
}

static bool judge(struct symptom *symptom)
{
	const struct walk *walk = symptom->walk;
	uint64_t distance = colliding_distance(walk), lines = lines_of(walk);
	if (walk->column && lines > LONGEST_COLUMN)
		return false;
	if (walk->leader->counted) {
		double conflicts =
			accesses_part(&walk->accesses, SUBSET_CONFLICTS, SUBSET_BEYOND_L1);
		symptom->saved = conflicts * walk->wait;
		return conflicts >= LEAST_CONFLICTS && (distance || is_evicted(walk));
	}
	/* Without kinds of miss: more lines than the sets that they fall in have ways, but few. */
	uint64_t sets = distance ? L1_WAY / MIN(distance & -distance, L1_WAY) : 0;
	symptom->saved = USUAL_SAVING * (walk->leader->measured ? walk->cost : walk->wait);
	return distance && lines > MOST_WAYS * sets &&
	       lines * walk->leader->line_size < cache_sizes_of(walk).l1 &&
	       (!walk->leader->measured ||
		(walk_is_bare(walk) &&
		 walk->accesses.of[SUBSET_TIMER].samples >= FEWEST_BARE_SAMPLES));
}

/* A loop that is unrolled whole has a walk for each line. This is the least distance between them.
 */
static uint64_t distance_of_fixed(const struct fault *fault, uint64_t *lines)
{
	SCOPED(u64_vec_deinit) u64_vec starts = { 0 };
	vec_for_each(symptom, &fault->symptoms) {
		const struct reference *leader = symptom->walk->leader;
		if (leader->motion == MOTION_FIXED)
			vec_push(&starts, leader->addresses.at->addr & -leader->line_size);
	}
	vec_radix_sort(&starts);
	uint64_t least = 0;
	*lines = 1;
	for (size_t i = 1; i < starts.len; i++) {
		uint64_t distance = starts.at[i] - starts.at[i - 1];
		*lines += distance != 0;
		least = distance && (!least || distance < least) ? distance : least;
	}
	return least % LEAST_ALIGNMENT == 0 ? least : 0;
}

static bool tell(struct fault *fault)
{
	const struct walk *walk = fault->walk;
	uint64_t line = walk->leader->line_size, lines = lines_of(walk);
	bool fixed = walk->leader->motion == MOTION_FIXED, even = fixed || walk->step;
	uint64_t distance = fixed ? distance_of_fixed(fault, &lines) : colliding_distance(walk);
	if (distance)
		buffer_printf(&fault->why,
			      "it uses about %s lines that are %s%s bytes apart, so they compete "
			      "for the same cache sets",
			      human_count(human_rough(lines)).text, even ? "" : "multiples of ",
			      human_count(distance).text);
	else
		buffer_puts(&fault->why,
			    "the arrays that it uses together are at the same place in their "
			    "pages, so their lines evict each other before they are used up");
	if (distance && even)
		buffer_printf(&fault->remedy, "Pad each %s by %" PRIu64 " bytes, from %s to %s.",
			      walk->record && walk->record->size == distance
				      ? record_name(walk, fault->arena)
				      : "row",
			      line, human_count(distance).text, human_count(distance + line).text);
	else
		buffer_printf(&fault->remedy,
			      "Start each %s %" PRIu64 " bytes further into its page than the one "
			      "before, by padding between them.",
			      distance ? "block" : "array", line);
	if (walk->leader->counted)
		buffer_printf(
			&fault->why, "; %.0f%% of its misses are such conflicts",
			100 * accesses_part(&fault->accesses, SUBSET_CONFLICTS, SUBSET_BEYOND_L1));
	return true;
}

const struct rule set_conflict_rule = {
	.name = "set-conflict",
	.needs = NEED_STRIDES | NEED_MISS_KINDS,
	.judge = judge,
	.rebuilds_loop = true,
	.supersedes = BIT(pointer_chase_id) | BIT(random_access_id) | BIT(large_stride_id) |
		      BIT(sparse_line_id) | BIT(fat_struct_id) | BIT(repeated_pass_id) |
		      BIT(tlb_id),
	.scope = SCOPE_DATA,
	.counts = SUBSET_ALL,
	.tell = tell,
};
