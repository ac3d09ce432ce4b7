/* What a type's address must be a multiple of. DWARF gives that only where the source asks for it,
 * so the rest follows from the ABI's rules. These need the lock of the binary's debug_info. */
#include <dwarf.h>
#include <gelf.h>

#include "decode/type/pool_private.h"

enum { MOST_ALIASES = 100, MOST_ALIGNMENT = 1 << 28, WIDEST_ATOMIC = 16 };

static uint64_t lowest_bit(uint64_t number)
{
	return number & -number;
}

uint64_t alignment_of_scalar(Dwarf *dwarf, Dwarf_Die *die, uint64_t size)
{
	GElf_Ehdr header;
	unsigned machine = gelf_getehdr(dwarf_getelf(dwarf), &header) ? header.e_machine : EM_NONE;
	uint64_t encoding = 0, most = MOST_ALIGNMENT;
	die_number(die, DW_AT_encoding, &encoding);
	if (encoding == DW_ATE_complex_float)
		size /= 2;
	if (dwarf_tag(die) == DW_TAG_string_type || !size)
		return 1;
	if (machine == EM_386 && size < 16 && !dwarf_hasattr(die, DW_AT_GNU_vector))
		most = 4;
	else if (machine == EM_ARM || machine == EM_S390)
		most = 8;
	else if (machine == EM_AARCH64)
		most = 16;
	return MIN(lowest_bit(size), most);
}

/* 0 if the entry asks for none. */
static uint64_t asked(Dwarf_Die *die)
{
	uint64_t align;
	return die_number(die, DW_AT_alignment, &align) && align <= MOST_ALIGNMENT
		       ? lowest_bit(align)
		       : 0;
}

/* Typedefs and _Atomic, which a type has lost, may change its alignment. */
static uint64_t as_written(Dwarf_Die die, const struct type *type)
{
	const struct type *element = type;
	while (element->element)
		element = element->element;
	uint64_t align = type->align;
	for (unsigned i = 0; i < MOST_ALIASES && die_follow(&die, DW_AT_type, &die) &&
			     die.addr != element->die.addr;
	     i++) {
		if (dwarf_tag(&die) == DW_TAG_typedef && asked(&die))
			return asked(&die);
		if (dwarf_tag(&die) == DW_TAG_atomic_type && element->size <= WIDEST_ATOMIC &&
		    element->size == lowest_bit(element->size))
			align = MAX(align, element->size);
	}
	return align;
}

void alignment_set_member(struct declared *member)
{
	uint64_t align = as_written(member->die, member->type);
	member->over_aligned = asked(&member->die) > align;
	member->align = member->over_aligned ? asked(&member->die) : align;
}

/* DWARF does not mark a packed struct, but a member out of place or its size betrays it. */
void alignment_set_struct(struct type *type)
{
	uint64_t natural = 1, most = lowest_bit(type->size) ?: MOST_ALIGNMENT, bits = 0;
	for (size_t i = 0; i < type->declared_count; i++) {
		const struct declared *member = &type->declared[i];
		uint64_t excess = member->bit & (8 * member->align - 1);
		natural = MAX(natural, member->align);
		bits += declared_bits(member);
		if (!member->width && excess)
			most = MIN(most, MAX(lowest_bit(member->bit / 8), 1));
		else if (member->width && excess + member->width > 8 * member->type->size)
			most = 1;
	}
	type->packed = most < natural;
	/* Only `#pragma pack` with more than 1 leaves holes. */
	type->align = !type->packed ? natural : (bits + 7) / 8 < type->size ? most : 1;
	type->over_aligned = asked(&type->die) > type->align;
	type->align = MAX(type->align, asked(&type->die));
}
