/* When each instruction of an out-of-order core retires.
 *
 * Instructions enter a window at a fixed rate, start once their inputs are there, and retire in
 * order. So misses overlap if they are independent and within one window. What many accesses share
 * (a level's bandwidth, the miss buffers, the page walkers) is each a queue that serves at a rate.
 *
 * All of it is worked out twice: as it is, and as if every access were a plain L1 hit. What the
 * first loses on the second is the stall. It goes to the accesses that missed a cache or the TLB,
 * or crossed a line, and the work between two accesses goes to the second. Times are in
 * picoseconds. Uses no libc. */
#pragma once

#include "record/sources/sim/model/branches.h"
#include "record/sources/sim/model/model.h"

/* A value is in a slot. The first is always ready; then come the registers, and then the results of
 * a block's nodes, in order. */
enum {
	SIM_READY = 0,
	SIM_FIRST_REGISTER = 1,
	SIM_FIRST_RESULT = 512,
	SIM_MAX_NODES_OF_BLOCK = 512
};
enum { SIM_NODE_INPUTS = 3 };

enum sim_node_kind {
	SIM_NODE_COMPUTE,
	SIM_NODE_DIVIDE, /* the same, on a unit that does one at a time */
	SIM_NODE_LOAD,
	SIM_NODE_STORE,
	SIM_NODE_PREFETCH,
	SIM_NODE_STRING, /* a load or store in one round of a repeated string instruction */
	SIM_NODE_BRANCH, /* the block ends here if its target is what runs next */
};

struct sim_node {
	uint8_t kind;	 /* enum sim_node_kind */
	uint8_t enters;	 /* how many instructions enter the window just before it */
	uint8_t latency; /* cycles, of what accesses no memory */
	uint16_t inputs[SIM_NODE_INPUTS]; /* slots; a store has its data in the last */
	union {
		struct sim_site *site;
		uint64_t target;
	};
};

/* A straight run of code, as the dependences among its operations. */
struct sim_block {
	uint64_t ip;
	uint16_t instructions, node_count, result_count;
	bool is_predicted; /* it has several successors, and is no return */
	const struct sim_node *nodes;
	const struct sim_result {
		uint16_t to, from; /* what a register holds afterwards */
	} * results;
};

/* The stall is a part of the duration. */
struct sim_time {
	uint64_t duration, stall;
};

struct sim_access {
	struct sim_site *site;
	uint64_t addr;
	struct sim_outcome outcome;
	/* The result. Its duration includes the work since the access before it. A plain hit has no
	 * stall: what it waited for goes to an access that missed. */
	struct sim_time time;
};

struct sim_moment {
	int64_t real, ideal;
};

enum { SIM_RECENT_STORES = 128, SIM_RECENT_LINES = 256, SIM_HELD_LINES = 16, SIM_TIMED_SETS = 64 };

struct sim_timing {
	const struct sim_geometry *geometry;
	int64_t cycle, step;		 /* of the clock; from one instruction to the next */
	int64_t transfer[SIM_CONTENDED]; /* of one line, by the level that has it */

	struct sim_moment entered, retired, committed; /* the latest instruction, and store */
	struct sim_moment divider;
	uint32_t instructions, stores; /* so far, as indices of these two: */
	struct sim_moment retirements[SIM_MAX_WINDOW], commits[SIM_MAX_WINDOW];
	struct sim_moment slots[SIM_FIRST_RESULT + SIM_MAX_NODES_OF_BLOCK];
	struct {
		uint64_t word;
		struct sim_moment ready;
	} stored[SIM_RECENT_STORES];

	/* When each queue is next free. */
	int64_t buses[SIM_CONTENDED], miss_buffers, walkers, sets[SIM_TIMED_SETS];
	struct sim_line_time {
		uint64_t line;
		int64_t time;
		uint8_t source;
		bool written;
	} arriving[SIM_RECENT_LINES];
	struct sim_held_line {
		uint64_t line;
		int64_t from, until;
	} held[SIM_HELD_LINES];
	uint64_t last_taken; /* the contended line that was fetched last */

	int64_t charged;	 /* up to when time has gone to accesses */
	int64_t lag;		 /* the most that `retired` has been behind its ideal */
	int64_t owed[SIM_OPS];	 /* stalls that wait for an access to take them */
	enum sim_op blamed;	 /* whose turn it is to be owed more */
	uint32_t without_access; /* instructions */
	struct sim_branches branches;
};

/* `timing` starts as zeros, and borrows the geometry. */
void sim_timing_init(struct sim_timing *timing, const struct sim_geometry *geometry);
/* Before blocks that do not follow the last: lets all that is under way end. */
void sim_timing_drain(struct sim_timing *timing);
/* Times a block that has made these accesses, and then gone to `next`, which is 0 if not known.
 * Returns 0, or where code has long run without any access, the time that has gone to none. */
uint64_t sim_timing_run(struct sim_timing *timing, const struct sim_block *block, uint64_t next,
			struct sim_access *accesses, size_t count);
/* The kernel's time for an access's page fault, or 0. */
uint64_t sim_timing_fault(const struct sim_timing *timing, enum sim_fault fault);
