/* A walk down a matrix's columns, whose lines are gone before the next column needs them. */
#include <inttypes.h>
#include <math.h>

#include "base/human.h"
#include "report/analysis/rules/facts.h"
#include "report/analysis/rules/rule.h"

#define LEAST_MISSES 0.25 /* of its steps */
#define NEARLY_ALL 0.7
#define USUAL_SAVING 0.7
#define SAVED_BY_TILES 0.75 /* of what swapping would */
#define INSTRUCTIONS_PER_NS 9.0
enum { COLLIDING_STEP = 1024, TILE_BYTES = 256 };

static uint64_t rows_of(const struct walk *walk)
{
	return walk->step ? walk->extent.span / walk->step : 0;
}

static double misses_a_step(const struct walk *walk)
{
	return walk->steps ? (double)walk->accesses.of[SUBSET_BEYOND_L1].period / walk->steps
			   : accesses_part(&walk->accesses, SUBSET_BEYOND_L1, SUBSET_ALL);
}

static bool misses(const struct walk *walk)
{
	uint64_t line = walk->leader->line_size;
	if (!walk->leader->measured)
		return misses_a_step(walk) >=
		       fmax(LEAST_MISSES * (walk->step >= line),
			    2.0 * (double)(walk->used ?: walk->element) / (double)line);
	return walk->wait || rows_of(walk) * MIN(walk->step, line) > 2 * cache_sizes_of(walk).l1;
}

/* Along rows a bare loop is no longer one chain of additions either, and may be vectorised. */
static double saving_of_bare(const struct walk *walk, double floor)
{
	const struct loop *loop = walk->leader->loop;
	if (!walk_is_bare(walk))
		return 0;
	if (walk->leader->measured)
		return USUAL_SAVING * walk->cost;
	if (!walk_is_modelled(walk) || misses_a_step(walk) < NEARLY_ALL)
		return 0;
	double rounds = (double)walk->leader->accesses.of[SUBSET_ALL].period;
	double after = fmax(floor, rounds * loop->shape.instructions / INSTRUCTIONS_PER_NS);
	return walk->cost * (1 - after / (double)MAX(loop->time, 1));
}

/* Another array that the loop walks along its rows, and that the outer loop moves a row on. */
static bool has_crosswise_partner(const struct walk *walk)
{
	vec_for_each(other, &walk->all->list) {
		const struct stride *across = &other->leader->across;
		if (other->leader->loop == walk->leader->loop && walk_is_dense(other) &&
		    (across->kind == STRIDE_VARIABLE ||
		     magnitude(across->bytes) >= other->leader->line_size ||
		     (across->kind == STRIDE_IRREGULAR &&
		      2 * other->extent.footprint > walk->extent.footprint)))
			return true;
	}
	return false;
}

static bool judge(struct symptom *symptom)
{
	const struct walk *walk = symptom->walk;
	if (!walk->column || walk_is_dense(walk) || !misses(walk))
		return false;
	double floor = walk->steps * (double)(walk->used ?: walk->element) /
		       (double)walk->leader->line_size * stream_line_time(walk);
	symptom->saved =
		fmax(walk_saving_down_to(walk, floor, USUAL_SAVING), saving_of_bare(walk, floor));
	symptom->saved *= has_crosswise_partner(walk) ? SAVED_BY_TILES : 1;
	return true;
}

static void put_why(const struct walk *walk, const struct accesses *accesses, struct buffer *why)
{
	bool by_column = idiom_of_walk(walk)->column_major;
	const char *row = by_column ? "column" : "row";
	buffer_puts(why, by_column ? "it walks along a row" : "it walks down a column");
	if (walk->leader->motion == MOTION_SCATTERED)
		buffer_puts(why, ", through a pointer to each row");
	if (walk->step) {
		buffer_printf(why, ": it steps %s bytes at a time", human_count(walk->step).text);
		uint64_t element = walk->record && walk->record->size < walk->step
					   ? walk->record->size
					   : walk->element;
		if (element && walk->step % element == 0)
			buffer_printf(why, ", a %s of %s elements of %" PRIu64 " byte%s", row,
				      human_count(walk->step / element).text, element,
				      plural(element));
		buffer_printf(why, ", over about %s %ss",
			      human_count(human_rough(rows_of(walk))).text, row);
	}
	if (!walk->leader->measured)
		buffer_printf(why, ", and %.0f%% miss L1",
			      100 * accesses_part(accesses, SUBSET_BEYOND_L1, SUBSET_ALL));
}

static bool tell(struct fault *fault)
{
	const struct walk *walk = fault->walk;
	put_why(walk, &fault->accesses, &fault->why);
	const char *inner = loop_name(walk, false, fault->arena),
		   *outer = loop_name(walk, true, fault->arena);
	bool collides = walk->step && walk->step % COLLIDING_STEP == 0;
	uint64_t tile = MIN(MAX(TILE_BYTES / MAX(walk->element, 1), 8), collides ? 16 : 64);
	bool by_column = idiom_of_walk(walk)->column_major;
	if (has_crosswise_partner(walk))
		buffer_printf(&fault->remedy,
			      "Work in tiles of %" PRIu64 " by %" PRIu64
			      " elements. Swapping the loops would only move the stride to the "
			      "other array in %s.",
			      tile, tile, inner);
	else
		buffer_printf(&fault->remedy,
			      "Swap %s with %s, so that the inner one moves %s. If they "
			      "cannot be swapped, store the array transposed, or do %" PRIu64
			      " %s at a time.",
			      inner, str_eq(inner, outer) ? "the loop round it" : outer,
			      by_column ? "down a column, by the first index" : "along a row", tile,
			      by_column ? "rows" : "columns");
	if (collides)
		buffer_printf(
			&fault->remedy,
			" These %s also compete for the same cache sets: padding each by %" PRIu64
			" bytes ends that.",
			by_column ? "columns" : "rows", walk->leader->line_size);
	return true;
}

const struct rule large_stride_rule = {
	.name = "large-stride",
	.needs = NEED_STRIDES,
	.judge = judge,
	.rebuilds_loop = true,
	.supersedes = BIT(tlb_id) | BIT(random_access_id) | BIT(fat_struct_id),
	.counts = SUBSET_ALL,
	.tell = tell,
};
