/* From the times of the loops to the settings with which the model takes as long. Times are the
 * cycles of a step. One that is NAN was not measured, and leaves its settings as they are. Each
 * function builds on the settings of those before it. Results may exceed a setting's range. */
#pragma once

#include "record/sources/sim/calibrate/loops.h"
#include "record/sources/sim/model/machine.h"

enum { MOST_CHASE_POINTS = 48 };
/* The model has one latency for a page walk, which is chosen for these working sets. */
enum { WALKS_FROM = 16 << 20, WALKS_UP_TO = 256 << 20 };

/* Random pointer chases. The working sets rise in size, and outnumber the levels. */
struct chase_times {
	uint64_t page; /* the size of a small one */
	bool has_huge; /* if so, small pages matter only from WALKS_FROM to WALKS_UP_TO */
	size_t count;
	struct chase_point {
		uint64_t bytes;
		double small, huge;
	} points[MOST_CHASE_POINTS];
};

struct core_times {
	double wide;
	double regular_branch, random_branch;
	double counter, split_counter, atomic_counter;
	double same_set, padded;
	double in_tlb1, in_tlb2; /* chases within L1 */
};

struct memory_times {
	double streams[SIM_CACHES]; /* from L2, L3 and RAM */
	uint64_t bytes, page;	    /* of the gathers, and of a small page */
	double small_gather, huge_gather;
	double serial_gather, filled_gathers[FILLERS]; /* in huge pages, if huge_gather is known */
	double small_fault, huge_fault;
};

struct sharing_times {
	double one_way;
	double alone[2], shared[2]; /* plain counters, and atomic */
};

void solve_core(const struct core_times *times, struct sim_geometry *geometry);
void solve_chases(const struct chase_times *times, struct sim_geometry *geometry);
void solve_memory(const struct memory_times *times, struct sim_geometry *geometry);
void solve_sharing(const struct sharing_times *times, struct sim_geometry *geometry);
