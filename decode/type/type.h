/* Data types as they lie in memory, and places in them.
 *
 * Typedefs and qualifiers are gone. What a struct inherits, and what its nameless structs and
 * unions hold, are its own members. Neighbouring bit-fields are one member, because compilers read
 * and write them together. So are the fields of all the variants of a Rust enum, which overlap as a
 * union's do. A Fortran array with a descriptor is that descriptor. A type never changes once made,
 * so any thread may read it. */
#pragma once

#include <elfutils/libdw.h>

#include "base/buffer.h"
#include "decode/elf/language.h"

enum type_kind { TYPE_SCALAR, TYPE_POINTER, TYPE_ARRAY, TYPE_STRUCT /* or class, or union */ };

struct member {
	const char *name;
	const struct type *type;
	uint64_t offset;
	bool open_ended; /* it is flexible, and no member lies behind it */
	bool hidden;	 /* the programmer knows only the whole, as of a mutex */
};

/* A member or a base as the source has it: one for each bit-field, and for each nameless struct. */
struct declared {
	const char *name; /* may be NULL */
	const struct type *type;
	uint64_t bit, width; /* where it starts; the width is 0 unless it is a bit-field */
	uint64_t align;
	bool over_aligned; /* it asks for more than its type has */
	bool fixed;	   /* the compiler chooses its place: a base, or a vtable pointer */
	Dwarf_Die die;
};

struct type {
	enum type_kind kind;
	const char *name; /* "struct particle", "long int", "char[16]" */
	uint64_t size, align;
	uint64_t shape; /* a hash: equal for the same type in other units and binaries */
	bool flexible;	/* it is, or ends in, an array without a bound */
	bool partial;	/* it has parts whose place or type DWARF does not give */
	bool bits;	/* a run of bit-fields */
	bool is_union, packed;
	bool over_aligned; /* it asks for more than its members have */
	bool is_descriptor;
	bool counted_block;  /* of Rust's Rc or Arc */
	bool erases_pointer; /* see library_erases_pointer() */
	enum language language;
	uint64_t multiple_of; /* if not 0, its values are */

	const struct type *pointee;	      /* of a pointer that has no entry of its own */
	const struct type *element;	      /* of an array */
	const struct member *members, *bases; /* the members by offset */
	size_t member_count, base_count;
	const struct declared *declared; /* in the source's order */
	size_t declared_count;
	Dwarf_Die die; /* to be read under the lock of the index's debug_info */
	struct die_index *index;
};

static inline uint64_t declared_bits(const struct declared *member)
{
	return member->width ?: 8 * member->type->size;
}

static inline bool member_covers(const struct member *member, uint64_t offset)
{
	return offset >= member->offset &&
	       (member->open_ended || offset - member->offset < member->type->size);
}

/* Whether it has members, and all are hidden. */
bool type_is_opaque(const struct type *type);
/* Whether it points to others of its kind, as a node does, or has a vtable pointer. */
bool type_is_linked(const struct type *type);

/* A byte of a type. The place is unknown if `type` is NULL. */
struct place {
	const struct type *type;
	uint64_t offset;
};

/* One step inwards, to the element or the only member that has the byte. False if there is none. */
bool place_descend(struct place *place);
/* As far as that leads. */
struct place place_innermost(struct place place);
/* The same byte in the first element of every array, and in an outermost array's element type. */
struct place place_fold(struct place place);
/* The same byte in the programmer's struct, if that is the value of an Rc or an Arc, or all that
 * a union holds besides padding. */
struct place place_unwrap(struct place place);
/* Whether an object of that type starts there, at any depth. */
bool place_holds(struct place place, const struct type *type);

/* Appends "struct outer.inner[].x". False if the byte may be in a part that is not known. */
bool place_put_field(struct place place, struct buffer *out);
