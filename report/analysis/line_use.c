#include "report/analysis/evidence.h"

uint64_t line_use_per_step(const struct traversal *traversal, const struct reference *like)
{
	const uint64_t step = like->step;
	bool touched[PAGE_BYTES] = { 0 };
	uint64_t distinct = 0, sum = 0;
	vec_for_each(reference, traversal) {
		if (reference->step != step || reference->line_size != like->line_size)
			continue;
		sum += reference->size;
		vec_for_each(bin, &reference->addresses) {
			for (uint64_t i = 0; step < PAGE_BYTES && i < MIN(reference->size, step);
			     i++) {
				bool *byte = &touched[(bin->value[0] + i) % step];
				distinct += !*byte;
				*byte = true;
			}
		}
	}
	return step < PAGE_BYTES ? MIN(distinct, sum) : sum;
}

double line_use(const struct traversal *traversal, const struct reference *like)
{
	double fetched = 0, used = 0, steps = 0;
	vec_for_each(reference, traversal) {
		if (reference->line_size != like->line_size)
			continue;
		const struct tally *of = reference->accesses.of;
		fetched += (double)like->line_size * (double)of[SUBSET_BEYOND_L1].period;
		if (reference->step != like->step)
			used += (double)reference->size * (double)of[SUBSET_ALL].period;
		else
			steps = MAX(steps, (double)of[SUBSET_ALL].period);
	}
	return fetched ? (used + steps * (double)line_use_per_step(traversal, like)) / fetched : 1;
}
