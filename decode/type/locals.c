#include "decode/type/locals.h"

#include <dwarf.h>

enum { MOST_NESTING = 128 };

struct reader {
	struct catalog *catalog;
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
		reader->pieces.len ? catalog_type_of(reader->catalog, variable) : NULL;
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

static void add_scope(struct reader *reader, Dwarf_Die *scope, unsigned depth)
{
	Dwarf_Die die;
	for (int end = dwarf_child(scope, &die); !end; end = dwarf_siblingof(&die, &die)) {
		int tag = dwarf_tag(&die);
		if (tag == DW_TAG_variable || tag == DW_TAG_formal_parameter)
			add_variable(reader, scope, &die);
		else if ((tag == DW_TAG_lexical_block || tag == DW_TAG_inlined_subroutine) &&
			 depth < MOST_NESTING)
			add_scope(reader, &die, depth + 1);
	}
}

void locals_read(struct catalog *catalog, Dwarf_Die *function, local_vec *locals)
{
	struct reader reader = { catalog, locals, 0, { 0 } };
	Dwarf_Attribute attribute;
	Dwarf_Op *ops;
	size_t len;
	if (dwarf_attr(function, DW_AT_frame_base, &attribute) &&
	    dwarf_getlocation(&attribute, &ops, &len) == 0 && len == 1)
		reader.frame_base = ops->atom;
	add_scope(&reader, function, 0);
	piece_vec_deinit(&reader.pieces);
}
