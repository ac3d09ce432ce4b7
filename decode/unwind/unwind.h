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
#define UNWIND_COLUMNS \
	(BIT(COL_PID) | BIT(COL_TIME) | BIT(COL_MODE) | BIT(COL_EXACT_IP) | BIT(COL_REGISTERS))

/* Whether the event's registers were taken after its ip was, as with PEBS and IBS. */
bool registers_are_late(const struct machine *machine, const struct event *event);

struct unwinder;

struct unwinder *unwinder_create(const struct machine *machine, locate_fn *locate, void *context);
void unwinder_destroy(struct unwinder *unwinder);

/* The same rows with new call chains: the kernel's frames, then the user's. A row without a copy of
 * the stack keeps its chain, which on arm64 gains a leaf function's caller. The result borrows from
 * `batch` and, until the next call, from the unwinder. */
struct batch unwind_batch(struct unwinder *unwinder, const struct batch *batch, bool late,
			  struct chain_cuts *cuts);
