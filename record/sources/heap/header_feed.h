/* MEMREC_ALLOC(), MEMREC_FREE() and MEMREC_NAME() of programs that run natively. */
#pragma once

#include "record/core/link.h"
#include "record/sources/heap/heap.h"

/* Borrows the link. Without `takes_blocks` it records only names. */
struct heap_feed *header_feed_create(struct link *link, bool takes_blocks);

/* Whether a program on the command line announces or names blocks, and can bear the shim. Both end
 * when the memory around them is freed, which only the shim sees. */
bool header_wants_shim(const str_vec *command);
