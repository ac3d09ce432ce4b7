#include "decode/type/location.h"

#include <dwarf.h>

static bool read_first(Dwarf_Attribute *attribute, Dwarf_Op *op, struct piece *piece)
{
	Dwarf_Attribute entry;
	Dwarf_Addr address = op->number;
	if (op->atom == DW_OP_addr ||
	    ((op->atom == DW_OP_addrx || op->atom == DW_OP_GNU_addr_index) &&
	     dwarf_getlocation_attr(attribute, op, &entry) == 0 &&
	     dwarf_formaddr(&entry, &address) == 0)) {
		piece->kind = PIECE_STATIC;
		piece->offset = (int64_t)address;
	} else if (op->atom == DW_OP_fbreg) {
		piece->kind = PIECE_FRAME;
		piece->offset = (int64_t)op->number;
	} else if (op->atom >= DW_OP_breg0 && op->atom <= DW_OP_breg31) {
		piece->kind = PIECE_MEMORY;
		piece->reg = op->atom - DW_OP_breg0;
		piece->offset = (int64_t)op->number;
	} else if (op->atom >= DW_OP_reg0 && op->atom <= DW_OP_reg31) {
		piece->kind = PIECE_REGISTER;
		piece->reg = op->atom - DW_OP_reg0;
	} else {
		return false;
	}
	return true;
}

static bool read_piece(Dwarf_Attribute *attribute, Dwarf_Op *ops, size_t len, struct piece *piece)
{
	if (!len || !read_first(attribute, ops, piece))
		return false;
	for (size_t i = 1; i < len; i++) {
		if (ops[i].atom == DW_OP_deref && i + 1 == len && piece->kind != PIECE_REGISTER &&
		    piece->kind != PIECE_STATIC)
			piece->indirect = true;
		else if (ops[i].atom == DW_OP_plus_uconst && piece->kind != PIECE_REGISTER)
			piece->offset = (int64_t)((uint64_t)piece->offset + ops[i].number);
		else if (ops[i].atom == DW_OP_stack_value && piece->kind == PIECE_MEMORY)
			piece->kind = PIECE_REGISTER;
		else
			return false;
	}
	return true;
}

static void read_expression(Dwarf_Attribute *attribute, Dwarf_Op *ops, size_t len, uint64_t start,
			    uint64_t end, piece_vec *pieces)
{
	uint64_t first = 0;
	for (size_t from = 0, to = 0; from < len; from = ++to) {
		for (; to < len && ops[to].atom != DW_OP_piece; to++)
			if (ops[to].atom == DW_OP_bit_piece)
				return;
		struct piece piece = { .first = first,
				       .size = to < len ? ops[to].number : 0,
				       .start = start,
				       .end = end };
		if (read_piece(attribute, ops + from, to - from, &piece))
			vec_push(pieces, piece);
		first += piece.size;
	}
}

bool location_attribute(Dwarf_Die *die, unsigned name, Dwarf_Attribute *out)
{
	if (!dwarf_attr(die, name, out))
		return false;
	/* Go keeps DWARF 3's form in DWARF 4, which libdw refuses. A short one has the same bytes.
	 */
	if (out->form == DW_FORM_block1 && *out->valp <= INT8_MAX)
		out->form = DW_FORM_exprloc;
	return true;
}

void location_read(Dwarf_Die *variable, piece_vec *pieces)
{
	pieces->len = 0;
	Dwarf_Attribute attribute;
	if (!location_attribute(variable, DW_AT_location, &attribute))
		return;
	Dwarf_Addr base, start, end;
	Dwarf_Op *ops;
	size_t len;
	for (ptrdiff_t at = 0;
	     (at = dwarf_getlocations(&attribute, at, &base, &start, &end, &ops, &len)) > 0;)
		read_expression(&attribute, ops, len, start, end, pieces);
}
