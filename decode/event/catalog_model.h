/* Which CPU model's definitions to read: the one that a CPU's ID maps to or, with no ID, the one
 * that fits what is asked for and what was counted. A model's name is the tree's. */
#pragma once

#include "decode/event/catalog.h"
#include "decode/event/catalog_tree.h"

/* `cpuid` is spelt as mapfile.csv or perf.data has it, or is a model's name. The model is NULL if
 * none matches. */
struct error *catalog_model_of(const struct catalog_tree *tree, const char *cpuid,
			       const char **model);
/* `wanted` are metrics, groups and events that only a model can define. The model is NULL if
 * nothing points to one. `counts` may be NULL. */
struct error *catalog_model_guess(const struct catalog_tree *tree, const str_vec *wanted,
				  const struct counts *counts, const char **model);
