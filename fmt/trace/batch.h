/* Samples of one event, in columns. Every source and every reader yields these.
 *
 * Values are raw: what the kernel or the simulator said. decode/ gives them meaning. A batch owns
 * its arrays. */
#pragma once

#include "base/vec.h"

/* The numbers are stored in traces: add at the end, and never reuse one. */
enum column {
	COL_IP,
	COL_PID,
	COL_TID,
	COL_TIME, /* nanoseconds */
	COL_CPU,
	COL_PERIOD, /* how many events the sample stands for */
	COL_MODE,   /* enum cpu_mode */
	COL_ADDR,
	COL_PHYS_ADDR,
	COL_PAGE_SIZE,
	COL_DATA_SRC, /* union perf_mem_data_src */
	COL_WEIGHT1,  /* the three fields of union perf_sample_weight; 0 is "not given" */
	COL_WEIGHT2,
	COL_WEIGHT3,
	COL_MMCRA,	 /* POWER's register of that name */
	COL_ACCESS_SIZE, /* bytes */
	COL_STRIDE,	 /* signed distance from the instruction's previous access */
	COL_CHAIN, /* where the row's call chain ends in `frames`; it starts where the last ended */
	COL_EXACT_IP,  /* 1 if COL_IP is the very instruction, 0 if it has skid */
	COL_ADDR_KIND, /* enum addr_kind */
	COL_ACTIVITY,  /* enum activity */
	COL_DURATION,  /* the modelled CPU time that the sample stands for, in ns; often 0 */
	COL_STALL,     /* the part of that which was spent waiting for memory */
	COL_MISS_KIND, /* enum miss_kind; unknown for a hit in L1 */
	COL_CGROUP,    /* an ID, which the side-band may have a name for */
	COLUMN_COUNT,
	/* Where the row's user registers end in `registers`. They may hold secrets, so this is not
	 * among ALL_COLUMNS, no event has it, and no trace stores it. */
	COL_REGISTERS = COLUMN_COUNT,
};

/* How a data address was worked out from the registers that an interrupt found. */
enum addr_kind {
	ADDR_NONE,
	ADDR_EXACT,
	ADDR_NEXT_NODE, /* the load replaced its own pointer, so this is where it goes next */
	ADDR_BASE_ONLY, /* the array is known and the element is not, so this is the array's */
	ADDR_KINDS
};

/* What the CPU was doing on behalf of the instruction at COL_IP. */
enum activity {
	ACTIVITY_USER, /* the instruction itself */
	ACTIVITY_PAGE_FAULT,
	ACTIVITY_SYSTEM_CALL,
	ACTIVITY_KERNEL, /* anything else there, such as an interrupt's work or a kernel thread */
	ACTIVITIES
};

/* Why a line was not in the last cache that an access missed. */
enum miss_kind { MISS_COLD, MISS_CAPACITY, MISS_CONFLICT, MISS_COHERENCE, MISS_KINDS };

/* The values of PERF_RECORD_MISC_CPUMODE_MASK. */
enum cpu_mode {
	MODE_UNKNOWN,
	MODE_KERNEL,
	MODE_USER,
	MODE_HYPERVISOR,
	MODE_GUEST_KERNEL,
	MODE_GUEST_USER,
};

#define ALL_COLUMNS (BIT(COLUMN_COUNT) - 1)
/* In any column: this row lacks a value that others have, such as a thread that is not known. */
#define VALUE_UNKNOWN UINT64_MAX
/* A frame at or above this is one of perf's PERF_CONTEXT_* marks, which switch the mode. */
#define FIRST_CONTEXT_MARK ((uint64_t)-4095)

/* The last frame of a call chain that stops before the outermost function. It is no address of any
 * code, and no mark, as perf would not know that. */
#define CHAIN_CUT (FIRST_CONTEXT_MARK - 1)

/* The top of a thread's user stack, from its stack pointer on. Like the registers, it is never
 * stored. */
struct stack_copy {
	const uint8_t *bytes; /* in the record that it came with */
	uint32_t size, room;  /* if there was more room, the rest of the stack could not be read */
};

enum { LARGEST_STACK_COPY = 65528 }; /* that the kernel accepts */

struct batch {
	size_t event;	  /* index in the trace's events */
	uint64_t columns; /* BIT() of each column that is present */
	size_t rows, capacity;
	uint64_t *col[COL_REGISTERS + 1]; /* NULL where absent */
	u64_vec frames;	   /* call chains, innermost frame first, as perf gives them */
	u64_vec registers; /* of each row: nothing, or the words of `struct user_registers` */
	VEC(struct stack_copy) stacks; /* by row, with COL_REGISTERS, if the event has them */
	/* NULL unless a scanner was allowed to sum. Then each row stands for so many samples, and
	 * its COL_WEIGHT1 and COL_PERIOD are the sums of theirs. `costs` sums their products. Not
	 * owned. */
	uint64_t *counts, *costs;
};

void batch_init(struct batch *batch, size_t event, uint64_t columns, size_t capacity);
void batch_deinit(struct batch *batch);
void batch_clear(struct batch *batch);

/* Appends a row, taking the values of the columns that the batch has. There must be room. Frames
 * pushed since the previous row become its call chain, and likewise its registers. */
void batch_push(struct batch *batch, const uint64_t values[COLUMN_COUNT]);
/* Appends `count` rows of `from`, which has at least the columns of `to`. There must be room, and
 * `to` takes no registers. */
void batch_append(struct batch *to, const struct batch *from, size_t first, size_t count);

static inline uint64_t batch_value(const struct batch *batch, enum column column, size_t row,
				   uint64_t if_absent)
{
	return batch->col[column] ? batch->col[column][row] : if_absent;
}

/* The row's call chain. Its depth is 0 if the batch has none. */
static inline const uint64_t *batch_chain(const struct batch *batch, size_t row, size_t *depth)
{
	size_t start = row ? batch_value(batch, COL_CHAIN, row - 1, 0) : 0;
	*depth = batch_value(batch, COL_CHAIN, row, 0) - start;
	return *depth ? batch->frames.at + start : NULL;
}

struct user_registers {
	uint64_t abi;	   /* PERF_SAMPLE_REGS_ABI_32 or _64 */
	uint64_t mask;	   /* as in perf_event_attr */
	uint64_t values[]; /* one for each of its bits */
};

/* NULL if the row has none, as that of a kernel thread. */
static inline const struct user_registers *batch_registers(const struct batch *batch, size_t row)
{
	size_t start = row ? batch_value(batch, COL_REGISTERS, row - 1, 0) : 0;
	bool present = batch_value(batch, COL_REGISTERS, row, 0) > start;
	return present ? (const struct user_registers *)(batch->registers.at + start) : NULL;
}

/* The column's name in documents and messages, such as "data_src". */
const char *column_name(enum column column);
