/* Turns the samples of a timer, with their user registers, into samples of the instructions and the
 * data on which the time was spent. docs/format.md says what the columns then mean.
 *
 * A finder is for one thread at a time. It remembers the functions that it has decoded, in bounded
 * memory, so it must not outlive their binaries. */
#pragma once

#include "decode/arch/arch.h"
#include "decode/process/code_place.h"

/* What a sample gains: the first also where only its time is wanted. */
#define STALL_TIME_COLUMNS (BIT(COL_EXACT_IP) | BIT(COL_ACTIVITY))
#define STALL_COLUMNS                                                                  \
	(STALL_TIME_COLUMNS | BIT(COL_ADDR) | BIT(COL_ADDR_KIND) | BIT(COL_DATA_SRC) | \
	 BIT(COL_ACCESS_SIZE))

struct stall_options {
	const struct instruction_set *set; /* its `sampled_mask` has the registers to sample */
	locate_fn *locate;
	void *context;
	/* Where samples may not land right after the slow instruction. They then stay where they
	 * are, and only the kernel's are charged to user code. */
	bool time_only;
	bool keeps_idle; /* the idle task's samples */
};

struct stall_finder;

struct stall_finder *stall_finder_create(const struct stall_options *options);
void stall_finder_destroy(struct stall_finder *finder);

/* Appends a row to `to`, which has room, for each row of `from` but the idle task's. `from` has
 * COL_IP, COL_MODE and COL_REGISTERS; `to` has any of its other columns and of STALL_COLUMNS. */
void stall_recover(struct stall_finder *finder, const struct batch *from, struct batch *to);
