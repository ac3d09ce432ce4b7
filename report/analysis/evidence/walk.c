#include "report/analysis/evidence/walk.h"

#include <math.h>

#include "decode/arch/arch.h"
#include "report/analysis/evidence/line_use.h"
#include "report/provenance/model_text.h"

enum {
	FEWEST_TIMER_SAMPLES = 5,
	ENOUGH_ADDRESSES = 256,
	BARE_INSTRUCTIONS = 10 /* for each step */
};
enum { USUAL_L1 = 32 << 10, USUAL_L3 = 32 << 20 };
#define ONE_PASS 1.5 /* with room for sampling error */

struct cache_sizes cache_sizes_of(const struct walk *walk)
{
	struct cache_sizes sizes = { 0 };
	vec_for_each(input, &walk->all->dataset->inputs) {
		const struct machine *machine = &input->trace->sideband.machine;
		sizes.l1 = MAX(sizes.l1, machine->l1_size ?: USUAL_L1);
		sizes.l2 = MAX(sizes.l2, machine_private_cache(machine));
		sizes.l3 = MAX(sizes.l3, machine->l3_size ?: USUAL_L3);
	}
	const char *model = walk->leader->model;
	return (struct cache_sizes){ model_cache_size(model, "l1") ?: sizes.l1,
				     model_cache_size(model, "l2") ?: sizes.l2,
				     model_cache_size(model, "l3") ?: sizes.l3 };
}

bool walks_overlap(const struct walk *a, const struct walk *b)
{
	return a->object == b->object &&
	       addresses_overlap(&a->leader->addresses, &b->leader->addresses);
}

double walk_passes(const struct walk *walk)
{
	const struct extent_of_use *extent = &walk->extent;
	double moved = walk->steps * (double)walk->step;
	double span = (double)extent->span * (double)extent->everywhere /
		      (double)MAX(extent->footprint, 1);
	return span ? moved / (walk_is_dense(walk) ? (double)extent->everywhere : span) : 0;
}

bool walk_sets_up(const struct walk *walk)
{
	return accesses_part(&walk->accesses, SUBSET_STORES, SUBSET_ALL) >= STEADY &&
	       (walk->steps ? walk_passes(walk) < ONE_PASS
			    : walk->accesses.of[SUBSET_FAULTS].samples);
}

bool walk_is_bare(const struct walk *walk)
{
	const struct loop_shape *loop = &walk->leader->loop->shape;
	uint64_t unrolled = walk->step ? magnitude(walk->leader->step) / walk->step : 1;
	return loop->id && !loop->divides && !loop->calls && !loop->nests &&
	       loop->instructions <= BARE_INSTRUCTIONS * MAX(unrolled, walk->references.len);
}

/* The walks of a loop wait side by side, so each stands for a part of the loop's time. */
static double part_of_loop(const struct walk *walk)
{
	const struct loop *loop = walk->leader->loop;
	return walk_is_modelled(walk) && loop->stall
		       ? (double)loop->time * walk->wait / (double)loop->stall
		       : walk->wait;
}

double walk_saving_of_lines(const struct walk *walk, double part)
{
	return fmin(walk->wait, part_of_loop(walk) * (1 - part));
}

double walk_saving_down_to(const struct walk *walk, double floor, double usual)
{
	return walk_is_modelled(walk) ? fmax(0, fmin(walk->wait, part_of_loop(walk) - floor))
				      : usual * walk->wait;
}

/* Time on a load does not show that it waits for its data, as a chase within L1 and a division land
 * on loads too. Its data must also outgrow the core's own caches, and its loop have no division. */
static bool outgrows_caches(const struct walk *walk)
{
	/* Twice, since a footprint is an estimate and a cache that holds half hides half. */
	return walk->accesses.of[SUBSET_TIMER].samples >= FEWEST_TIMER_SAMPLES &&
	       walk->extent.footprint > 2 * cache_sizes_of(walk).l2 &&
	       !walk->leader->loop->shape.divides;
}

static double wait_of(const struct walk *walk)
{
	if (walk_is_modelled(walk))
		return (double)(walk->accesses.of[SUBSET_ALL].stall -
				walk->accesses.of[SUBSET_SPLIT].stall);
	if (walk->leader->measured)
		return outgrows_caches(walk) ? walk->cost : 0;
	return (double)cost_of(walk->accesses.of[SUBSET_BEYOND_L1], walk->all->total);
}

/* The innermost struct that is an array's element, or else the outermost. */
static void find_record(struct walk *walk)
{
	walk->element = walk->leader->size / walk->leader->repeats;
	vec_for_each(reference, &walk->references) {
		struct place place = reference_place(*reference);
		if (!place.type)
			continue;
		const struct type *outer = NULL;
		do {
			if (place.type->kind == TYPE_STRUCT && (!outer || outer->element))
				walk->record = place.type;
			outer = place.type;
		} while (place_descend(&place));
		if (place.type->kind != TYPE_STRUCT && place.type->size)
			walk->element = place.type->size;
		return;
	}
}

static bool moves_with(const struct reference *a, const struct reference *b)
{
	return a->object == b->object && a->measured == b->measured &&
	       a->line_size == b->line_size && a->contended == b->contended &&
	       a->motion == b->motion && a->step == b->step &&
	       ((a->along.kind == STRIDE_CONSTANT && b->along.kind == STRIDE_CONSTANT &&
		 a->along.base == b->along.base) ||
		addresses_overlap(&a->addresses, &b->addresses));
}

static int compare_costs(const void *left, const void *right, void *total)
{
	const struct reference *a = *(const struct reference *const *)left;
	const struct reference *b = *(const struct reference *const *)right;
	const struct tally *x = &a->accesses.of[SUBSET_ALL], *y = &b->accesses.of[SUBSET_ALL];
	return COMPARE(y->stall, x->stall)
		       ?: COMPARE(cost_of(*y, *(struct tally *)total), cost_of(*x, *(struct tally *)total))
		       ?: COMPARE(a, b);
}

static void describe(struct walk *walk)
{
	const struct reference *leader = walk->leader;
	vec_for_each(reference, &walk->references)
		accesses_add(&walk->accesses, &(*reference)->accesses);
	walk->object = leader->named_after;
	/* A timer has few for each reference. */
	SCOPED(vec_release) address_vec addresses = { 0 };
	vec_for_each(reference, &walk->references)
		if (!addresses.len || (leader->measured && addresses.len < ENOUGH_ADDRESSES))
			addresses_merge(&addresses, &(*reference)->addresses);
	walk->extent = addresses_extent(&addresses, leader->line_size);
	if (walk->extent.room > 1 && leader->motion == MOTION_SCATTERED)
		walk->extent.footprint = walk->extent.span = walk->extent.everywhere =
			walk->extent.room;
	walk->cost = (double)cost_of(walk->accesses.of[SUBSET_ALL], walk->all->total);
	walk->wait = wait_of(walk);
	find_record(walk);
	line_use_find(walk);
}

void walks_add_loop(struct walks *walks, const struct reference **references, size_t count)
{
	size_t first = walks->list.len;
	qsort_r(references, count, sizeof(const struct reference *), compare_costs, &walks->total);
	for (size_t i = 0; i < count; i++) {
		const struct tally *of = references[i]->accesses.of;
		if (!of[SUBSET_ALL].samples && !of[SUBSET_FAULTS].samples)
			continue;
		size_t home = first;
		while (home < walks->list.len &&
		       !moves_with(walks->list.at[home].leader, references[i]))
			home++;
		if (home == walks->list.len)
			vec_push(&walks->list, (struct walk){ walks, .leader = references[i] });
		vec_push(&walks->list.at[home].references, references[i]);
	}
	for (size_t i = first; i < walks->list.len; i++)
		describe(&walks->list.at[i]);
	/* An array of unknown size is taken to be like the other scattered data of its loop. */
	bool waits = false;
	for (size_t i = first; i < walks->list.len; i++) {
		const struct reference *leader = walks->list.at[i].leader;
		waits |= leader->measured && walks->list.at[i].wait &&
			 leader->motion == MOTION_SCATTERED && leader->loop->shape.id;
	}
	for (size_t i = first; waits && i < walks->list.len; i++) {
		struct walk *walk = &walks->list.at[i];
		if (walk->extent.room == 1 && walk->leader->motion == MOTION_SCATTERED) {
			walk->wait = walk->cost;
			walk->extent = (struct extent_of_use){ 0 };
		}
	}
}
