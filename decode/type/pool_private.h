/* What pool.c, members.c and alignment.c share. */
#pragma once

#include "decode/elf/die_walk.h"
#include "decode/type/index.h"
#include "decode/type/pool.h"

/* Sums of a few sizes and offsets cannot overflow. */
#define MOST_BYTES BIT(48)

struct type_pool {
	struct die_index index;
	struct rowmap made; /* from an entry to its place in `types` */
	VEC(const struct type *) types;
	struct arena arena;
	unsigned depth;
};

typedef VEC(struct member) member_vec;

static inline bool read_number(Dwarf_Die *die, unsigned name, uint64_t *out)
{
	uint64_t value;
	if (!die_number(die, name, &value) || value >= MOST_BYTES)
		return false;
	*out = value;
	return true;
}

static inline uint64_t hash_name(uint64_t hash, const char *name)
{
	for (; *name; name++)
		hash = hash_mix(hash, (uint8_t)*name);
	return hash;
}

struct type *type_pool_new(struct type_pool *pool, enum type_kind kind, const char *name,
			   uint64_t size);

bool members_are_variants(Dwarf_Die *die);
void members_fill(struct type_pool *pool, struct type *type, Dwarf_Die *die);
/* Moves them to the pool, in the order of their offsets. */
const struct member *members_keep_sorted(struct type_pool *pool, member_vec *members);

/* `die` is of a scalar, a pointer or a vector. */
uint64_t alignment_of_scalar(Dwarf *dwarf, Dwarf_Die *die, uint64_t size);
/* Sets the `align` and `over_aligned` of a member that has its entry and its type. */
void alignment_set_member(struct declared *member);
/* The same for a struct that has all its members. */
void alignment_set_struct(struct type *type);
