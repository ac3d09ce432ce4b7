#include "decode/type/locals.h"

#include <dwarf.h>

#include "decode/elf/die_walk.h"

struct reader {
	struct type_pool *pool;
	local_vec *locals;
	unsigned frame_base; /* its one operation, or 0 */
	piece_vec pieces;
};

static bool apply_frame_base(const struct reader *reader, struct piece *piece)
{
	if (piece->kind != PIECE_FRAME || reader->frame_base == DW_OP_call_frame_cfa)
		return true;
	piece->kind = PIECE_MEMORY;
	piece->reg = reader->frame_base - DW_OP_reg0;
	return reader->frame_base >= DW_OP_reg0 && reader->frame_base <= DW_OP_reg31;
}

static void add_piece(struct reader *reader, Dwarf_Die *scope, const struct type *type,
		      struct piece piece)
{
	if (!type || piece.first >= type->size)
		return;
	struct local local = { type, piece };
	if (!piece.size || piece.size > type->size - piece.first)
		local.piece.size = type->size - piece.first;
	if (piece.end != UINT64_MAX) {
		vec_push(reader->locals, local);
		return;
	}
	Dwarf_Addr base;
	for (ptrdiff_t at = 0;
	     (at = dwarf_ranges(scope, at, &base, &local.piece.start, &local.piece.end)) > 0;)
		vec_push(reader->locals, local);
}

/* Whether a parameter is in that place already, as the pointer to what OpenMP's threads share is.
 */
static bool is_taken(const local_vec *locals, const struct piece *piece)
{
	enum { FIRST_FEW = 64 };
	for (const struct local *local = locals->at;
	     local && local < locals->at + MIN(locals->len, FIRST_FEW); local++)
		if (local->piece.kind == piece->kind && local->piece.reg == piece->reg &&
		    local->piece.offset == piece->offset && local->piece.start < piece->end &&
		    local->piece.end > piece->start)
			return true;
	return false;
}

/* A variable that is passed by reference, as Fortran's are, counts as a pointer to it. */
static void add_variable(struct reader *reader, Dwarf_Die *scope, Dwarf_Die *variable)
{
	location_read(variable, &reader->pieces);
	const struct type *type =
		reader->pieces.len ? type_pool_type_of(reader->pool, variable) : NULL;
	vec_for_each(piece, &reader->pieces) {
		bool at_register =
			piece->kind == PIECE_MEMORY && !piece->offset && !piece->indirect;
		if (piece->kind == PIECE_STATIC || !apply_frame_base(reader, piece))
			continue;
		if (!piece->indirect)
			add_piece(reader, scope, type, *piece);
		if (at_register)
			piece->kind = PIECE_REGISTER;
		if ((at_register || piece->indirect) && !piece->size &&
		    !is_taken(reader->locals, piece))
			add_piece(reader, scope, type_pool_address_of(reader->pool, variable),
				  *piece);
	}
}

static bool is_placed_at(Dwarf_Die *variable, uint64_t vaddr)
{
	SCOPED(vec_release) piece_vec pieces = { 0 };
	location_read(variable, &pieces);
	vec_for_each(piece, &pieces)
		if (vaddr >= piece->start && vaddr < piece->end)
			return true;
	return false;
}

/* What all the pointers in a small object lead to, if they agree. */
static const struct type *elements_of(struct type_pool *pool, const struct type *container)
{
	enum { WORD = 8, LARGEST = 8 * WORD };
	const struct type *found = NULL;
	for (uint64_t at = 0; container && container->size <= LARGEST && at < container->size;
	     at += WORD) {
		struct place place = { container, at };
		if (place_innermost(place).type->kind == TYPE_SCALAR)
			continue;
		const struct type *element = type_pool_pointee_at(pool, place);
		if (!element || (found && found->shape != element->shape))
			return NULL;
		found = element;
	}
	return found;
}

const struct type *locals_lost_elements(struct type_pool *pool, Dwarf_Die *function, uint64_t entry)
{
	const struct type *lost = NULL, *result = type_pool_type_of(pool, function);
	/* A struct may be returned through a pointer that DWARF does not list. */
	if (result && result->kind != TYPE_SCALAR && result->kind != TYPE_POINTER)
		return NULL;
	/* An instance need not list the parameters that it has lost. */
	Dwarf_Die origin = *function, die, other;
	die_follow(function, DW_AT_abstract_origin, &origin);
	SCOPED(u64_vec_deinit) u64_vec placed = { 0 };
	for (int end = dwarf_child(function, &die); !end; end = dwarf_siblingof(&die, &die))
		if (dwarf_tag(&die) == DW_TAG_formal_parameter && is_placed_at(&die, entry))
			vec_push(&placed,
				 (uintptr_t)(die_follow(&die, DW_AT_abstract_origin, &other)
						     ? other.addr
						     : die.addr));
	for (int end = dwarf_child(&origin, &die); !end; end = dwarf_siblingof(&die, &die)) {
		if (dwarf_tag(&die) != DW_TAG_formal_parameter ||
		    u64_vec_has(&placed, (uintptr_t)die.addr))
			continue;
		const struct type *type = type_pool_type_of(pool, &die);
		if (type && type->kind == TYPE_SCALAR)
			continue;
		if (!type || lost)
			return NULL;
		lost = type;
	}
	const struct type *container = lost ? type_pool_pointee(pool, lost) : NULL;
	return container && type_is_opaque(container) ? elements_of(pool, container) : NULL;
}

void locals_read(struct type_pool *pool, Dwarf_Die *function, local_vec *locals)
{
	struct reader reader = { pool, locals, 0, { 0 } };
	Dwarf_Attribute attribute;
	Dwarf_Op *ops;
	size_t len;
	if (location_attribute(function, DW_AT_frame_base, &attribute) &&
	    dwarf_getlocation(&attribute, &ops, &len) == 0 && len == 1)
		reader.frame_base = ops->atom;
	struct die_walk walk = { .path = { *function } };
	bool is_scope = true;
	for (Dwarf_Die *die; (die = die_walk_next(&walk, is_scope));) {
		int tag = dwarf_tag(die);
		if (tag == DW_TAG_variable || tag == DW_TAG_formal_parameter)
			add_variable(&reader, &walk.path[walk.depth - 1], die);
		is_scope = tag == DW_TAG_lexical_block || tag == DW_TAG_inlined_subroutine;
	}
	vec_deinit(&reader.pieces);
}
