/* The loops that stay within a core. */
#include <math.h>

#include "base/util.h"
#include "record/sources/sim/calibrate/measure.h"
#include "record/sources/sim/calibrate/trials.h"
#include "record/sources/sim/model/sampler.h"

enum {
	ROUNDS = 15,
	STEPS = 1 << 16, /* more branches than a predictor can learn */
	WARM_UP = 1 << 10,
	FEWEST_IN_SET = 16,
	MOST_IN_SET = 32,
	LARGEST_WAY = 64 << 10,
	TLB2_PAGES = 256,     /* more than any first TLB has, and fewer than any second or L1 */
	FEWEST_WALKED = 4096, /* pages */
	AREA = 20 << 20,      /* room for any one loop's data */
};

static struct loop_data ring_of(char *memory, size_t links, size_t stride)
{
	struct loop_data ring = { memory, .stride = stride };
	loop_grow_ring(&ring, links * stride);
	return ring;
}

struct core_times unmeasured_core(void)
{
	return (struct core_times){ NAN,	  NAN, NAN, NAN, NAN, NAN, NAN, { NAN, NAN },
				    { NAN, NAN }, NAN, NAN, NAN, NAN, NAN, NAN };
}

static struct trial rows_trial(double *cycles, enum sim_op op, char *rows, size_t lines,
			       size_t stride)
{
	return (struct trial){ cycles,
			       op == SIM_STORE ? loop_update : loop_stream,
			       { rows, lines * stride, .stride = stride },
			       lines * WARM_UP,
			       lines };
}

/* Twice the pages that the TLBs hold, whose lines and page tables still fit L2. */
static void measure_walks(const struct test_memory *memory, const struct sim_geometry *geometry,
			  struct core_times *times)
{
	size_t pages = MAX(2 * geometry->tlbs[1].size, FEWEST_WALKED), line = geometry->line;
	pages = MIN(pages, memory->size / (memory->page + 2 * line));
	if (pages <= MAX(geometry->tlbs[0].size, geometry->tlbs[1].size))
		return;
	struct loop_data paged = ring_of(memory->small, pages, memory->page + line);
	struct loop_data packed = ring_of(memory->small + paged.size, pages, line);
	struct trial trials[] = {
		{ &times->paged, loop_chase, paged, 4 * pages, 2 * pages },
		{ &times->column, loop_stream, paged, 4 * pages, 2 * pages },
		{ &times->packed, loop_chase, packed, 4 * pages, 2 * pages },
	};
	trials_run(trials, ARRAY_LEN(trials), ROUNDS);
	if (!memory->huge)
		return;
	struct loop_data huge = ring_of(memory->huge, pages, memory->page + line);
	trials_run(&(struct trial){ &times->paged_huge, loop_chase, huge, 4 * pages, 2 * pages }, 1,
		   ROUNDS);
}

void measure_core(const struct test_memory *memory, const struct sim_geometry *geometry,
		  struct core_times *times)
{
	char *regular = memory->small, *random = regular + STEPS, *counters = random + STEPS;
	char *rows = regular + AREA, *near = rows + AREA, *far = near + AREA;
	uint64_t seed = 1;
	for (size_t i = 0; i < STEPS; i++) {
		regular[i] = (char)(i % 2);
		random[i] = (char)(sim_random(&seed) % 2);
	}
	const struct sim_shape *l1 = &geometry->caches[SIM_L1];
	size_t line = geometry->line, way = MIN(l1->size / l1->ways, LARGEST_WAY);
	size_t lines = MIN(MAX(3 * l1->ways, FEWEST_IN_SET), MOST_IN_SET);
	char *across = counters + 2 * line - sizeof(uint32_t) / 2;
	struct trial trials[] = {
		{ &times->wide, loop_wide, { .random = 1 }, STEPS / 4, 0 },
		{ &times->regular_branch, loop_branch, { regular, .size = STEPS }, STEPS, STEPS },
		{ &times->random_branch, loop_branch, { random, .size = STEPS }, STEPS, 0 },
		{ &times->counter, loop_count, { .memory = counters }, STEPS, 0 },
		{ &times->plain_counter, loop_count_plainly, { .memory = counters }, STEPS, 0 },
		{ &times->split_counter, loop_count_plainly, { .memory = across }, STEPS, 0 },
		{ &times->atomic_counter, loop_count_atomically, { .memory = counters }, STEPS, 0 },
		rows_trial(&times->same_set[SIM_LOAD], SIM_LOAD, rows, lines, way),
		rows_trial(&times->padded[SIM_LOAD], SIM_LOAD, rows, lines, way + line),
		rows_trial(&times->same_set[SIM_STORE], SIM_STORE, rows, lines, way),
		rows_trial(&times->padded[SIM_STORE], SIM_STORE, rows, lines, way + line),
		{ &times->in_tlb1, loop_chase, ring_of(near, TLB2_PAGES / 4, line), STEPS,
		  WARM_UP },
		{ &times->in_tlb2, loop_chase, ring_of(far, TLB2_PAGES, memory->page + line), STEPS,
		  WARM_UP },
	};
	trials_run(trials, ARRAY_LEN(trials), ROUNDS);
	if (!geometry->tlbs[1].size)
		times->in_tlb2 = NAN;
	measure_walks(memory, geometry, times);
}
