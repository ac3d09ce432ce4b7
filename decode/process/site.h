/* What an address meant in a process at a time.
 *
 * A resolver is one thread's way into a timeline. It caches its answers, each with the span of time
 * for which it holds, so samples may come in any order. */
#pragma once

#include "decode/process/timeline.h"

#define SITE_NONE UINT32_MAX

/* All IDs are the same for any order of lookups, and mean the same in timelines that share a set.
 */
struct site {
	/* What is mapped there, as an ID in the binary set, or SITE_NONE. Mappings without a file
	 * have IDs too, with "[heap]", "[stack]", "anon" and so on as their path. All of a binary's
	 * .bss is that binary's. */
	uint32_t binary;
	uint32_t symbol; /* for binary_symbol(), or SITE_NONE */
	/* In the binary's own addresses; the offset in the file if the file is not to be had or is
	 * no ELF file; else the address itself. So is an address without a symbol in a kernel, a
	 * module or the vDSO. */
	uint64_t vaddr;
};

struct resolver;

struct resolver *resolver_create(const struct timeline *timeline);
void resolver_destroy(struct resolver *resolver);

/* The function that holds `ip`. */
struct site resolve_code(struct resolver *resolver, uint64_t pid, uint64_t time, enum cpu_mode mode,
			 uint64_t ip);

/* For each row of a batch, whichever of these columns it has, the function or the variable. This is
 * the fast way. Data addresses 0 and VALUE_UNKNOWN are nowhere. */
#define CODE_COLUMNS (BIT(COL_IP) | BIT(COL_PID) | BIT(COL_TIME) | BIT(COL_MODE))
#define DATA_COLUMNS (BIT(COL_ADDR) | BIT(COL_PID) | BIT(COL_TIME))
#define SITE_COLUMNS (CODE_COLUMNS | BIT(COL_ADDR)) /* both */
void resolve_code_batch(struct resolver *resolver, const struct batch *batch, struct site *sites);
void resolve_data_batch(struct resolver *resolver, const struct batch *batch, struct site *sites);

typedef VEC(struct site) site_vec;

/* Replaces `callers` with the call sites in the row's chain, innermost first, without the sampled
 * instruction itself. The last of a chain that was cut short is in the function "[truncated]".
 * Needs CODE_COLUMNS and COL_CHAIN. */
void resolve_callers(struct resolver *resolver, const struct batch *batch, size_t row,
		     site_vec *callers);
