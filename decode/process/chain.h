/* The calls that led to a sample. */
#pragma once

#include "decode/process/site.h"

typedef VEC(struct site) site_vec;

/* Replaces `callers` with the call sites in the row's chain, innermost first, without the sampled
 * instruction itself. Needs CODE_COLUMNS and COL_CHAIN. */
void resolve_callers(struct resolver *resolver, const struct batch *batch, size_t row,
		     site_vec *callers);
