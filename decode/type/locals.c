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

static void add_variable(struct reader *reader, Dwarf_Die *scope, Dwarf_Die *variable)
{
	location_read(variable, &reader->pieces);
	const struct type *type =
		reader->pieces.len ? type_pool_type_of(reader->pool, variable) : NULL;
	vec_for_each(piece, &reader->pieces) {
		if (!type || piece->kind == PIECE_STATIC || piece->first >= type->size ||
		    !apply_frame_base(reader, piece))
			continue;
		struct local local = { type, *piece };
		if (!piece->size || piece->size > type->size - piece->first)
			local.piece.size = type->size - piece->first;
		if (piece->end != UINT64_MAX) {
			vec_push(reader->locals, local);
			continue;
		}
		Dwarf_Addr base;
		for (ptrdiff_t at = 0; (at = dwarf_ranges(scope, at, &base, &local.piece.start,
							  &local.piece.end)) > 0;)
			vec_push(reader->locals, local);
	}
}

void locals_read(struct type_pool *pool, Dwarf_Die *function, local_vec *locals)
{
	struct reader reader = { pool, locals, 0, { 0 } };
	Dwarf_Attribute attribute;
	Dwarf_Op *ops;
	size_t len;
	if (dwarf_attr(function, DW_AT_frame_base, &attribute) &&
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
