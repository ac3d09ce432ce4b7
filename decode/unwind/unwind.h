/* Finds a sample's callers from its user registers and its copy of the stack.
 *
 * Each step follows the rule of the code that it is in (rule.h). Where the copy ends, the kernel's
 * chain of frame pointers takes over, if the sample has one, for as long as the rules say that the
 * functions keep them. A chain that stops before the outermost function ends in CHAIN_CUT. Only
 * addresses of mapped code get into a chain, so it gives away nothing else that the stack held.
 *
 * An unwinder is for one thread at a time, and must not outlive the binaries. */
#pragma once

#include "decode/process/code_place.h"
#include "decode/unwind/cuts.h"

/* What unwind_batch() reads, beside COL_CHAIN if that is there. */
#define UNWIND_COLUMNS (BIT(COL_PID) | BIT(COL_TIME) | BIT(COL_MODE) | BIT(COL_REGISTERS))

/* When an event's registers were taken, if its ip is the sampled instruction's. */
enum register_time {
	REGISTERS_AT_IP,
	REGISTERS_AFTER_IP,	/* PEBS: once the instruction was done */
	REGISTERS_AT_INTERRUPT, /* IBS: later, and only the kernel's chain says where */
};

enum register_time register_time_of(const struct machine *machine, const struct event *event);

struct unwinder;

struct unwinder *unwinder_create(const struct machine *machine, locate_fn *locate, void *context);
void unwinder_destroy(struct unwinder *unwinder);

/* The same rows with new call chains: the kernel's frames, then the user's. A row without a copy of
 * the stack keeps its chain, which on arm64 gains a leaf function's caller. The result borrows from
 * `batch` and, until the next call, from the unwinder. */
struct batch unwind_batch(struct unwinder *unwinder, const struct batch *batch,
			  enum register_time taken, struct chain_cuts *cuts);
