/* The members of a struct that is being made: its own, its bases', and those of its variants. */
#include <dwarf.h>
#include <inttypes.h>

#include "decode/name/library_type.h"
#include "decode/type/pool_private.h"

enum { MOST_INHERITED = 1 << 12 };

/* A struct that is being made. */
struct draft {
	struct type *type;
	const char *name; /* without a keyword */
	member_vec members, bases;
	VEC(struct declared) declared;
	/* The run of bit-fields that has not yet become a member. */
	struct buffer names, widths;
	uint64_t first_bit, end_bit;
};

/* Rust's enums with data are structs to DWARF. */
bool members_are_variants(Dwarf_Die *die)
{
	Dwarf_Die child;
	return dwarf_child(die, &child) == 0 && dwarf_tag(&child) == DW_TAG_variant_part &&
	       language_of(die) == LANGUAGE_RUST;
}

static void end_bit_fields(struct type_pool *pool, struct draft *draft)
{
	if (!draft->names.len)
		return;
	uint64_t offset = draft->first_bit / 8;
	const char *names = buffer_str(&draft->names);
	struct type *type = type_pool_new(pool, TYPE_SCALAR, buffer_str(&draft->widths),
					  (draft->end_bit + 7) / 8 - offset);
	type->bits = true;
	const char *name = arena_printf(&pool->arena, strchr(names, '|') ? "{%s}" : "%s", names);
	vec_push(&draft->members, (struct member){ .name = name, .type = type, .offset = offset });
	draft->names.len = draft->widths.len = 0;
}

static bool is_big_endian(const struct type_pool *pool)
{
	const char *ident = elf_getident(dwarf_getelf(pool->index.dwarf), NULL);
	return ident && ident[EI_DATA] == ELFDATA2MSB;
}

static void add_bit_field(struct type_pool *pool, struct draft *draft, Dwarf_Die *die,
			  const struct member *member, uint64_t width)
{
	uint64_t first = member->offset * 8, unit = member->type->size;
	Dwarf_Attribute attribute;
	Dwarf_Sword from_top;
	/* The older form counts from the most significant bit of a storage unit. */
	if (!read_number(die, DW_AT_data_bit_offset, &first) &&
	    dwarf_attr(die, DW_AT_bit_offset, &attribute) &&
	    dwarf_formsdata(&attribute, &from_top) == 0) {
		read_number(die, DW_AT_byte_size, &unit);
		first += is_big_endian(pool) ? (uint64_t)from_top : unit * 8 - from_top - width;
	}
	if (first >= MOST_BYTES) {
		draft->type->partial = true;
		return;
	}
	vec_last(&draft->declared)->bit = first;
	vec_last(&draft->declared)->width = width;
	bool starts = !draft->names.len;
	draft->first_bit = starts ? first : MIN(draft->first_bit, first);
	draft->end_bit = starts ? first + width : MAX(draft->end_bit, first + width);
	buffer_printf(&draft->names, "%s%s", starts ? "" : "|", member->name);
	buffer_printf(&draft->widths, "%s%" PRIu64, starts ? "bits: " : ", ", width);
}

/* False if they are too many: a struct with the same base twice has twice its members. */
static bool add_shifted(member_vec *to, const struct member *from, size_t count, uint64_t offset)
{
	if (to->len + count > MOST_INHERITED)
		return false;
	for (size_t i = 0; i < count; i++)
		vec_push(to, (struct member){ .name = from[i].name,
					      .type = from[i].type,
					      .offset = from[i].offset + offset,
					      .hidden = from[i].hidden });
	return true;
}

/* The fields of Rust's tuples are "__0" to DWARF. */
static const char *member_name(const struct draft *draft, Dwarf_Die *die)
{
	const char *name = dwarf_diename(die);
	bool numbered = name && draft->type->language == LANGUAGE_RUST && str_starts(name, "__") &&
			name[2] >= '0' && name[2] <= '9';
	return numbered ? name + 2 : name;
}

static bool is_hidden(const struct draft *draft, const char *member)
{
	return member && library_hides(draft->type->language, draft->name, member);
}

static void add_member(struct type_pool *pool, struct draft *draft, Dwarf_Die *die)
{
	struct member member = { .name = member_name(draft, die),
				 .type = type_pool_type_of(pool, die) };
	const struct type *type = member.type;
	member.hidden = is_hidden(draft, member.name);
	/* A virtual base has an expression for its place, which depends on the whole object. */
	if (!type || (dwarf_hasattr(die, DW_AT_data_member_location) &&
		      !read_number(die, DW_AT_data_member_location, &member.offset))) {
		draft->type->partial = true;
		return;
	}
	struct declared declared = { .name = member.name,
				     .type = type,
				     .bit = 8 * member.offset,
				     .fixed = dwarf_tag(die) == DW_TAG_inheritance ||
					      dwarf_hasattr(die, DW_AT_artificial),
				     .die = *die };
	alignment_set_member(&declared);
	vec_push(&draft->declared, declared);
	uint64_t width;
	if (member.name && read_number(die, DW_AT_bit_size, &width)) {
		add_bit_field(pool, draft, die, &member, width);
		return;
	}
	end_bit_fields(pool, draft);
	if (!member.name) {
		vec_push(&draft->bases, member);
		add_shifted(&draft->bases, type->bases, type->base_count, member.offset);
		bool whole = add_shifted(&draft->members, type->members, type->member_count,
					 member.offset);
		draft->type->partial |= type->partial || !whole;
	} else if (type->kind != TYPE_STRUCT || type->member_count || type->partial) {
		vec_push(&draft->members, member);
	}
}

/* A variant is a struct as large as the enum. Its fields become "Variant.field". */
static void add_variant(struct type_pool *pool, struct draft *draft, Dwarf_Die *variant)
{
	Dwarf_Die die;
	uint64_t offset = 0;
	const struct type *type =
		dwarf_child(variant, &die) == 0 ? type_pool_type_of(pool, &die) : NULL;
	size_t first = draft->members.len;
	if (!type || !dwarf_diename(&die) ||
	    !read_number(&die, DW_AT_data_member_location, &offset) ||
	    !add_shifted(&draft->members, type->members, type->member_count, offset) ||
	    type->partial)
		draft->type->partial = true;
	for (size_t i = first; i < draft->members.len; i++)
		draft->members.at[i].name = arena_printf(&pool->arena, "%s.%s", dwarf_diename(&die),
							 draft->members.at[i].name);
}

/* The tag is a field of its own, unless it is a value that another field never has: a niche. */
static void add_variants(struct type_pool *pool, struct draft *draft, Dwarf_Die *part)
{
	Dwarf_Die die;
	for (int end = dwarf_child(part, &die); !end; end = dwarf_siblingof(&die, &die))
		if (dwarf_tag(&die) == DW_TAG_variant)
			add_variant(pool, draft, &die);
	struct member tag = { .name = "(tag)", .hidden = is_hidden(draft, "") };
	if (!die_follow(part, DW_AT_discr, &die) || !(tag.type = type_pool_type_of(pool, &die)) ||
	    !read_number(&die, DW_AT_data_member_location, &tag.offset))
		return;
	vec_for_each(member, &draft->members)
		if (member_covers(member, tag.offset))
			return;
	vec_push(&draft->members, tag);
}

/* What only pads or aligns a union is no alternative to the rest. */
static void drop_fillers(member_vec *members)
{
	size_t kept = 0;
	vec_for_each(member, members)
		if (member->hidden || member->type->kind == TYPE_STRUCT ||
		    !is_filler_name(member->name))
			members->at[kept++] = *member;
	members->len = kept ?: members->len;
}

/* Members are nearly in order, and those of a union keep theirs. */
const struct member *members_keep_sorted(struct type_pool *pool, member_vec *members)
{
	struct member *kept = arena_alloc(&pool->arena, (members->len + 1) * sizeof(*kept));
	for (size_t i = 0; i < members->len; i++) {
		size_t to = i;
		for (; to && kept[to - 1].offset > members->at[i].offset; to--)
			kept[to] = kept[to - 1];
		kept[to] = members->at[i];
	}
	vec_deinit(members);
	return kept;
}

/* An array without a bound reaches onwards only from the end of a struct. Elsewhere it is a mark.
 */
static void drop_marks(member_vec *members)
{
	size_t kept = 0;
	vec_for_each(member, members)
		if (member->type->size || member == vec_last(members))
			members->at[kept++] = *member;
	members->len = kept;
}

void members_fill(struct type_pool *pool, struct type *type, Dwarf_Die *die)
{
	struct draft draft = { .type = type,
			       .name = die_index_name(&pool->index, die) ?: type->name };
	type->language = language_of(die);
	type->counted_block = library_is_counted_block(draft.name);
	type->erases_pointer = library_erases_pointer(draft.name);
	Dwarf_Die child;
	for (int end = dwarf_child(die, &child); !end; end = dwarf_siblingof(&child, &child)) {
		int tag = dwarf_tag(&child);
		if (tag == DW_TAG_inheritance ||
		    (tag == DW_TAG_member && !dwarf_hasattr(&child, DW_AT_declaration)))
			add_member(pool, &draft, &child);
		else if (tag == DW_TAG_variant_part && type->language == LANGUAGE_RUST)
			add_variants(pool, &draft, &child);
		else if (tag == DW_TAG_variant_part)
			type->partial = true;
	}
	end_bit_fields(pool, &draft);
	drop_marks(&draft.members);
	if (dwarf_tag(die) == DW_TAG_union_type)
		drop_fillers(&draft.members);
	uint64_t last = 0;
	vec_for_each(member, &draft.members)
		last = MAX(last, member->offset);
	vec_for_each(member, &draft.members) {
		member->open_ended = member->type->flexible && member->offset == last;
		type->shape = hash_name(hash_mix(type->shape, member->offset), member->name);
		type->shape = hash_mix(type->shape, member->type->shape);
		type->flexible = member->type->flexible;
	}
	type->member_count = draft.members.len;
	type->members = members_keep_sorted(pool, &draft.members);
	type->base_count = draft.bases.len;
	type->bases = members_keep_sorted(pool, &draft.bases);
	struct declared *declared =
		arena_alloc(&pool->arena, (draft.declared.len + 1) * sizeof(*declared));
	vec_for_each(member, &draft.declared)
		declared[type->declared_count++] = *member;
	type->declared = declared;
	type->is_union = dwarf_tag(die) == DW_TAG_union_type || members_are_variants(die);
	alignment_set_struct(type);
	vec_deinit(&draft.declared);
	buffer_deinit(&draft.names);
	buffer_deinit(&draft.widths);
}
