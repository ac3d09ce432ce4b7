/* Samples grouped by their whole call stack, instruction by instruction.
 *
 * A stack is the value of a key of its own: a name that spells out its sites. Sites do not depend
 * on how threads ran, so neither does the order of a result's rows. */
#pragma once

#include "decode/process/site.h"
#include "report/query/aggregate.h"

extern const struct key stack_key;

/* Replaces `sites` with those of a value of the key: the sampled instruction, then its callers. */
void stack_sites(struct dataset *dataset, uint64_t value, site_vec *sites);
/* Appends the function's name; without one, "binary+0x10"; without a binary, the address. */
void stack_put_function(struct dataset *dataset, struct site site, struct buffer *out);
