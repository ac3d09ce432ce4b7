/* What events must sample for their callers to be unwound, and the rings that this takes.
 *
 * A copy of the stack makes a sample a hundred times larger, so the rings grow with the rate at
 * which bytes are expected. Unless the user has chosen, the copies are as large as the rings allow.
 */
#pragma once

#include "record/core/sample_options.h"
#include "record/os/host.h"
#include "record/sources/event/plan.h"

/* Gives registers and stacks to the plan's events that have a call chain, as the options ask. */
struct error *stack_copies_plan(const struct sample_options *sampling, const struct host *host,
				struct plan *plan);
/* The bytes that a ring should hold for the plan's copies; 0 if it has none. */
uint64_t stack_copies_wanted_ring(const struct plan *plan);
