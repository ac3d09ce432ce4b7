/* What `memrep layout` draws of one struct, for other views to show. */
#pragma once

#include "fmt/table/document.h"
#include "report/view/layout/field_use.h"

/* Adds the table of the profile's struct at `index`, with whole names and no rows between the cache
 * lines, and perhaps one with a proposal. Returns the size of those lines. */
uint64_t layout_put_struct(const struct field_evidence *evidence, size_t index, bool proposes,
			   struct document *document);
