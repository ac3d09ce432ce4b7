/* The account of the call chains that were cut short, by why and where. */
#pragma once

#include "base/rowmap.h"
#include "decode/binary/binary.h"

enum chain_end {
	END_WHOLE,
	END_COPY,   /* the stack goes on beyond its copy */
	END_BINARY, /* a binary is not to be had */
	END_TABLES, /* code has no call frame information */
	END_STACK,  /* the stack could not be read, or led to no code */
	END_KINDS
};

struct chain_cuts {
	uint64_t chains;	/* all, cut or not */
	uint64_t largest_copy;	/* of those that were too small */
	struct rowmap by_cause; /* enum chain_end, a binary's ID or VALUE_UNKNOWN -> chains */
};

void chain_cuts_init(struct chain_cuts *cuts);
void chain_cuts_deinit(struct chain_cuts *cuts);
/* `binary` may be NULL. */
void chain_cuts_count(struct chain_cuts *cuts, enum chain_end end, const struct binary *binary);
void chain_cuts_add(struct chain_cuts *cuts, const struct chain_cuts *more);

/* How many were cut, why, and what to do, for the caller to free. NULL while they are few, as some
 * always are: under 1%, or under ten and a fifth. */
char *chain_cuts_explain(const struct chain_cuts *cuts, const struct binary_set *binaries);
