/* A better layout for a struct, where there is one. */
#pragma once

#include "decode/type/definition.h"
#include "report/view/layout/field_use.h"

enum proposal_kind { PROPOSAL_NONE, PROPOSAL_REORDER, PROPOSAL_SPLIT, PROPOSAL_SEPARATE };

/* It points into itself, so it must not be copied. */
struct proposal {
	enum proposal_kind kind;
	const struct type *type;
	uint64_t line_size;
	struct packing old;
	struct field_use *uses; /* by field of `old` */
	/* A split has a part for each group of hot fields, and then one for the cold ones, if any.
	 */
	struct struct_part parts[MOST_LOOPS + 1];
	size_t part_count;
	bool has_cold, by_pointer; /* without a pointer, the parts are parallel arrays */
	struct declared pointer;
	struct type pointer_type;
	struct arena arena;
};

void proposal_init(struct proposal *proposal, const struct field_evidence *evidence,
		   const struct struct_use *use, uint64_t line_size);
void proposal_deinit(struct proposal *proposal);
/* How many lines of one of its packings hold fields that these loops use. */
uint64_t proposal_lines(const struct proposal *proposal, const struct packing *packing,
			uint64_t loops);
