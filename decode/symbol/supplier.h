/* A source of symbols that is no ordinary file: a kernel's list, the vDSO, a JIT map.
 *
 * A timeline gives one to a binary, which then owns it, and asks it once, on any thread, when an
 * address first needs a name. So a supplier keeps its own copy of what it needs from the trace. */
#pragma once

#include "decode/symbol/binary.h"

struct supplier {
	/* A failure is noted as the reason why there are no symbols. */
	struct error *(*load)(struct supplier *supplier, struct symtab *table);
	void (*destroy)(struct supplier *supplier);
};

/* What those who make suppliers know of the trace. */
struct supply {
	const struct sideband *sideband;
	struct binary_set *set;
	struct strset saved; /* the paths of the binaries whose symbols the trace holds */
};

static inline bool supply_is_saved(const struct supply *supply, const char *path)
{
	return strset_find(&supply->saved, path) != STRSET_ABSENT;
}
