#include "report/analysis/evidence/line_use.h"

#include <math.h>

enum { MOST_UNROLLED = 16 };
/* An access that is made at fewer of the steps than this does not count as a use. */
#define RARE 0.1

static double accesses_of(const struct reference *reference)
{
	const struct tally *of = reference->accesses.of;
	return (double)(of[SUBSET_ALL].period + of[SUBSET_FAULTS].period) /
	       (double)reference->repeats;
}

static int compare_parts(const void *left, const void *right)
{
	return COMPARE(((const struct part *)left)->offset, ((const struct part *)right)->offset);
}

/* Sorts them, and joins those that touch. Returns their bytes. */
static uint64_t join(part_vec *parts, uint64_t step)
{
	for (size_t i = 0, count = parts->len; i < count; i++) {
		struct part part = { parts->at[i].offset % step, MIN(parts->at[i].size, step) };
		parts->at[i] = (struct part){ part.offset, MIN(part.size, step - part.offset) };
		if (part.offset + part.size > step)
			vec_push(parts, (struct part){ 0, part.offset + part.size - step });
	}
	vec_sort(parts, compare_parts);
	size_t kept = 0;
	uint64_t bytes = 0;
	vec_for_each(part, parts) {
		struct part *last = kept ? &parts->at[kept - 1] : NULL;
		if (last && part->offset <= last->offset + last->size)
			last->size = MAX(last->size, part->offset + part->size - last->offset);
		else
			parts->at[kept++] = *part;
	}
	parts->len = kept;
	vec_for_each(part, parts)
		bytes += part->size;
	return bytes;
}

static bool covers(const part_vec *parts, uint64_t offset)
{
	vec_for_each(part, parts)
		if (offset - part->offset < part->size)
			return true;
	return false;
}

/* How often the parts' pattern repeats within the step. */
static uint64_t repeats_in(const part_vec *parts, uint64_t step)
{
	for (uint64_t count = MIN(parts->len, MOST_UNROLLED); count > 1; count--) {
		bool repeats = step % count == 0;
		vec_for_each(part, parts)
			repeats &= covers(parts, (part->offset + step / count) % step) &&
				   covers(parts,
					  (part->offset + part->size - 1 + step / count) % step);
		if (repeats)
			return count;
	}
	return 1;
}

/* False if some reference's place within the step keeps changing. */
static bool add_sampled_parts(const struct walk *walk, double steps, part_vec *parts)
{
	bool steady = true;
	vec_for_each(reference, &walk->references) {
		struct part part = { .size = (*reference)->size };
		if (accesses_of(*reference) < RARE * steps)
			continue;
		steady &= reference_offset(*reference, &part.offset);
		vec_push(parts, part);
	}
	return steady;
}

static double most_accesses(const struct walk *walk)
{
	double most = 0;
	vec_for_each(reference, &walk->references)
		most = fmax(most, (*reference)->counted ? accesses_of(*reference) : 0);
	return most;
}

/* Where only the sizes of a round's accesses are known, each of those that miss is a step. */
static uint64_t use_by_sizes(struct walk *walk, uint64_t step)
{
	uint64_t bytes[2] = { 0 }, missing = 0;
	uint64_t misses = walk->leader->accesses.of[SUBSET_BEYOND_L1].period;
	vec_for_each(reference, &walk->references) {
		bytes[(*reference)->stores] +=
			accesses_of(*reference) >= RARE * walk->steps ? (*reference)->size : 0;
		missing += 2 * (*reference)->accesses.of[SUBSET_BEYOND_L1].period > misses;
	}
	walk->used = MIN(MAX(bytes[0], bytes[1]), step);
	walk->fetched = MIN(step, MAX(missing, 1) * walk->leader->line_size);
	return missing && step % missing == 0 && step / missing >= walk->leader->line_size ? missing
											   : 1;
}

static uint64_t use_by_parts(struct walk *walk, uint64_t step, part_vec *parts)
{
	const uint64_t line = walk->leader->line_size;
	walk->used = join(parts, step);
	uint64_t end = 0;
	vec_for_each(part, parts) {
		uint64_t from = MAX(part->offset, end), to = part->offset + part->size;
		uint64_t lines = from < to ? (to - from + line - 1) / line : 0;
		walk->fetched += lines * line;
		end = lines ? from + lines * line : end;
	}
	walk->fetched = MIN(walk->fetched, step);
	return repeats_in(parts, step);
}

/* The loop round a column's moves it on by less than a line. */
static bool is_column_by_code(const struct reference *reference)
{
	return !stride_is_zero(reference->along) && reference->across.bytes &&
	       magnitude(reference->across.bytes) < reference->line_size &&
	       (reference->along.kind == STRIDE_VARIABLE || reference->lead == LEAD_POINTERS ||
		reference->lead == LEAD_INDICES ||
		magnitude(reference->along.bytes) > magnitude(reference->across.bytes));
}

void line_use_find(struct walk *walk)
{
	const struct reference *leader = walk->leader;
	walk->steps = most_accesses(walk);
	walk->column =
		(leader->motion == MOTION_VARIABLE_STEPS || leader->motion == MOTION_SCATTERED) &&
		is_column_by_code(leader);
	if (leader->motion != MOTION_STEPS)
		return;
	uint64_t step = magnitude(leader->step), offset, unrolled;
	SCOPED(vec_release) part_vec parts = { 0 };
	bool sampled = leader->counted && add_sampled_parts(walk, walk->steps, &parts);
	if (!sampled) {
		parts.len = 0;
		vec_append(&parts, &leader->parts);
	}
	unrolled = parts.len ? use_by_parts(walk, step, &parts) : use_by_sizes(walk, step);
	/* An array of structs is no matrix, in however many blocks it is. */
	bool records = walk->record && walk->record->size && step % walk->record->size == 0 &&
		       step / walk->record->size <= unrolled;
	walk->column =
		is_column_by_code(leader) || (!records && !reference_offset(leader, &offset));
	if (records)
		unrolled = step / walk->record->size;
	walk->step = step / unrolled;
	walk->used /= unrolled;
	walk->fetched /= unrolled;
	walk->steps *= (double)unrolled;
}

uint64_t line_use_with_others(const struct walk *walk)
{
	uint64_t step = magnitude(walk->leader->step);
	double steps = most_accesses(walk);
	SCOPED(vec_release) part_vec parts = { 0 };
	if (!steps || !add_sampled_parts(walk, steps, &parts))
		return walk->used;
	vec_for_each(other, &walk->all->list) {
		const struct tally *of = other->accesses.of;
		bool rides = other != walk && other->leader->step == walk->leader->step &&
			     (double)of[SUBSET_BEYOND_L1].period < RARE * most_accesses(other);
		if (rides && walks_overlap(walk, other))
			add_sampled_parts(other, steps, &parts);
	}
	return join(&parts, step) / (step / walk->step);
}
