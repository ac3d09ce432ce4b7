/* Where a compiler would put a struct's members if they were declared in another order.
 *
 * The rules are those of C on System V. They are trusted for a struct only if they give the offsets
 * and the size that it has. Any thread may call this. */
#pragma once

#include "base/vec.h"
#include "decode/type/type.h"

/* Bytes of a struct that no member has, nested structs' included; 0 if not known (partial). */
uint64_t type_padding(const struct type *type);
/* Its size with its own members in the best order; its present size where that cannot help or is
 * not known (packed, over-aligned by request, partial, union). */
uint64_t type_reordered_size(const struct type *type);

/* What moves as one: a member, or a run of bit-fields. */
struct movable {
	const struct declared *members;
	size_t count;
	uint64_t offset, end; /* in bytes */
	uint64_t align;	      /* if not 0, it is to have at least this */
	unsigned rank;	      /* lower ones come first */
	bool last;	      /* it may reach beyond the struct, so it stays at the end */
};

struct packing {
	VEC(struct movable) fields;
	/* Where they may start, behind bases and a vtable pointer. DWARF does not always tell
	 * whether the padding at the end of a base is free. */
	uint64_t earliest, latest;
	uint64_t align; /* the least that the whole has */
	uint64_t size;
};

/* The struct as it is. False if the rules do not explain it. Deinitialize it either way. */
bool packing_init(struct packing *packing, const struct type *type);
void packing_deinit(struct packing *packing);
/* Orders the fields by rank, and then so as to leave the fewest holes, which later ranks may fill.
 * Sets their offsets and the size. False if the size cannot be told. */
bool packing_arrange(struct packing *packing);
