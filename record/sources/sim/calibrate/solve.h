/* From the times of the loops to the settings with which the model takes as long. Times are the
 * cycles of a step. One that is NAN was not measured, and leaves its settings as they are. Each
 * function builds on the settings of those before it. Results may exceed a setting's range.
 *
 * - Additions, branches, counters, and lines in one set give mhz, width, mispredict, forward,
 *   split, atomic and same-set.
 * - Chases from 8 KiB to 256 MiB or more, in huge pages, give l1, l2, latency and own-l3. l3 is
 *   where a stream slows, and far-walk what small pages add from 16 to 256 MiB.
 * - Chases and independent loads of a line a page give tlb-latency, host-page and the walkers.
 * - Streams, and independent misses with and without work between them, give bandwidth, the miss
 *   buffers and window. Mapping, touching and unmapping memory gives fault.
 * - Two threads on two cores, five times during the run, give contended and hold. */
#pragma once

#include "record/sources/sim/calibrate/loops.h"
#include "record/sources/sim/model/machine.h"

enum { MOST_CHASE_POINTS = 48 };
enum { HUGE_PAGE = 2 << 20 }; /* the model's */
/* The working sets for which the cost of a far walk is chosen. */
enum { WALKS_FROM = 16 << 20, WALKS_UP_TO = 256 << 20 };

/* Random pointer chases. The working sets rise in size, and outnumber the levels. */
struct chase_times {
	uint64_t page; /* the size of a small one */
	bool has_huge; /* if so, small pages matter only from WALKS_FROM to WALKS_UP_TO */
	size_t count;
	struct chase_point {
		uint64_t bytes;
		double small, huge;
		double stream; /* a line, when the same bytes are read in order */
	} points[MOST_CHASE_POINTS];
};

struct core_times {
	double wide;
	double regular_branch, random_branch;
	double counter, plain_counter, split_counter, atomic_counter;
	double same_set[SIM_OPS], padded[SIM_OPS];
	double in_tlb1, in_tlb2; /* chases within L1 */
	/* A line each of more pages than the TLBs hold: chased, and read in order. */
	double paged, column;
	double paged_huge; /* the same chase in huge pages */
	double packed;	   /* a chase of as many lines side by side */
};

struct memory_times {
	double streams[SIM_CACHES]; /* from L2, L3 and RAM */
	uint64_t page;		    /* the size of a small one */
	double huge_gather;
	double serial_gather, filled_gathers[FILLERS]; /* in huge pages, if huge_gather is known */
	double small_fault, huge_fault;
};

struct sharing_times {
	double one_way;
	double alone[SIM_HOLDERS], shared[SIM_HOLDERS];
	unsigned matches; /* that these are the means of */
};

/* Whether solve_chases() can find their cost. */
bool shows_far_walks(const struct chase_times *times, const struct sim_geometry *geometry);

void solve_core(const struct core_times *times, struct sim_geometry *geometry);
void solve_chases(const struct chase_times *times, struct sim_geometry *geometry);
void solve_memory(const struct memory_times *times, struct sim_geometry *geometry);
void solve_sharing(const struct sharing_times *times, struct sim_geometry *geometry);
