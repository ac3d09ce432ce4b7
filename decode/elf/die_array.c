#include "decode/elf/die_array.h"

#include <dwarf.h>

#include "decode/elf/die_walk.h"

enum { WORD = 8, LARGEST_DESCRIPTOR = 1 << 12 };

/* 0 in C, and 1 in Fortran. */
static uint64_t default_lower_bound(Dwarf_Die *range)
{
	Dwarf_Die unit;
	Dwarf_Sword bound;
	return dwarf_default_lower_bound(dwarf_srclang(dwarf_diecu(range, &unit, NULL, NULL)),
					 &bound) == 0
		       ? bound
		       : 0;
}

uint64_t subrange_count(Dwarf_Die *range)
{
	uint64_t count, upper, lower = default_lower_bound(range);
	if (die_number(range, DW_AT_count, &count))
		return count < BIT(48) ? count : 0;
	if (!die_number(range, DW_AT_upper_bound, &upper) ||
	    (dwarf_hasattr(range, DW_AT_lower_bound) &&
	     !die_number(range, DW_AT_lower_bound, &lower)))
		return 0;
	count = upper + 1 - lower;
	return count < BIT(48) ? count : 0;
}

/* The words of the descriptor that an expression reads. */
struct reads {
	size_t count;
	uint64_t last;
	size_t other_operations;
};

/* Makes the descriptor large enough to hold them. */
static struct reads find_reads(Dwarf_Die *die, unsigned name, struct descriptor *descriptor)
{
	struct reads reads = { 0 };
	Dwarf_Attribute attribute;
	Dwarf_Op *ops;
	size_t len;
	if (!dwarf_attr(die, name, &attribute) || dwarf_getlocation(&attribute, &ops, &len) != 0)
		return reads;
	if (name == DW_AT_data_location)
		descriptor->indirect = len > 2 && ops[1].atom == DW_OP_deref;
	for (size_t i = 0; i < len; i++) {
		size_t at = i + 1 + descriptor->indirect;
		uint64_t offset =
			at < len && ops[at].atom == DW_OP_plus_uconst ? ops[at++].number : 0;
		if (ops[i].atom != DW_OP_push_object_address || at >= len ||
		    ops[at].atom != DW_OP_deref ||
		    (descriptor->indirect && ops[i + 1].atom != DW_OP_deref) ||
		    offset >= LARGEST_DESCRIPTOR) {
			reads.other_operations++;
			continue;
		}
		reads.count++;
		reads.last = offset;
		descriptor->size = MAX(descriptor->size, offset + WORD);
		i = at;
	}
	return reads;
}

bool descriptor_read(Dwarf_Die *array, struct descriptor *out)
{
	*out = (struct descriptor){ 0 };
	Dwarf_Die range;
	uint8_t address_size;
	struct reads data = find_reads(array, DW_AT_data_location, out);
	if (data.count != 1 || data.other_operations ||
	    !dwarf_diecu(array, &range, &address_size, NULL) || address_size != WORD)
		return false;
	out->data = data.last;
	for (int end = dwarf_child(array, &range); !end; end = dwarf_siblingof(&range, &range)) {
		if (dwarf_tag(&range) != DW_TAG_subrange_type || out->rank++ == MOST_DIMENSIONS)
			return false;
		find_reads(&range, DW_AT_lower_bound, out);
		find_reads(&range, DW_AT_upper_bound, out);
		find_reads(&range, DW_AT_count, out);
		/* gfortran multiplies a stride in elements by their span, which all dimensions
		 * share. Others keep it in bytes. */
		struct reads stride = find_reads(&range, DW_AT_byte_stride, out);
		if (stride.count == stride.other_operations + 1 &&
		    (!out->stride_count || out->strides[out->stride_count - 1] != stride.last))
			out->strides[out->stride_count++] = stride.last;
	}
	return out->rank;
}
