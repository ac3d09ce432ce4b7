/* Loads symbols that are in no ordinary file: a kernel's list, the vDSO, a JIT map.
 *
 * A timeline gives one to a binary, which then owns it, and asks it once, on any thread, when an
 * address first needs a name. So a loader keeps its own copy of what it needs from the trace. */
#pragma once

#include "decode/binary/binary.h"

struct symbol_loader {
	/* A failure is noted as the reason why there are no symbols. */
	struct error *(*load)(struct symbol_loader *loader, struct symtab *table);
	void (*destroy)(void *loader);
};

/* What those who make loaders know of the trace. */
struct loader_context {
	const struct sideband *sideband;
	struct binary_set *set;
	struct strset saved; /* the paths of the binaries whose symbols the trace holds */
};

static inline bool loader_context_has_saved(const struct loader_context *trace, const char *path)
{
	return strset_find(&trace->saved, path) != STRSET_ABSENT;
}
