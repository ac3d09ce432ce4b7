#include "decode/type/pool_clues.h"

#include <dwarf.h>

#include "base/rowmap.h"
#include "decode/binary/debug_info.h"
#include "decode/elf/die_walk.h"
#include "decode/name/demangle.h"

/* The DWARF round an instruction. It is locked while `info` is set. */
struct opened {
	struct debug_info *info;
	struct debug_scopes scopes;
};

static bool open_at(struct binary_set *set, struct site code, struct opened *out)
{
	struct binary *binary = code.binary == SITE_NONE ? NULL : binary_set_get(set, code.binary);
	out->info = binary && binary_status(binary).dwarf_path ? binary_debug_info(binary) : NULL;
	if (!out->info)
		return false;
	debug_info_lock(out->info);
	return debug_info_scopes(out->info, code.vaddr, &out->scopes) && out->scopes.len;
}

static void close_opened(struct opened *opened)
{
	if (opened->info)
		debug_info_unlock(opened->info);
}

static bool type_of(Dwarf_Die *die, Dwarf_Die *type)
{
	return die_follow(die, DW_AT_type, type) && !dwarf_peel_type(type, type);
}

static bool has_word(const char *text, const char *const *words)
{
	while (text && *words && !strcasestr(text, *words))
		words++;
	return text && *words;
}

static bool returns_bytes(Dwarf_Die *function)
{
	Dwarf_Die type;
	return type_of(function, &type) && dwarf_tag(&type) == DW_TAG_pointer_type &&
	       (!type_of(&type, &type) || dwarf_bytesize(&type) == 1);
}

static bool is_size(Dwarf_Die *parameter)
{
	Dwarf_Die type;
	uint64_t encoding = 0;
	if (!type_of(parameter, &type) || !die_number(&type, DW_AT_encoding, &encoding) ||
	    (encoding != DW_ATE_unsigned && encoding != DW_ATE_signed))
		return false;
	const char *name = die_text(parameter, DW_AT_name);
	return !has_word(name, (const char *[]){ "align", "flag", NULL }) &&
	       ((encoding == DW_ATE_unsigned && dwarf_bytesize(&type) == sizeof(uint64_t)) ||
		has_word(name, (const char *[]){ "size", "sz", "len", "bytes", NULL }));
}

/* Which argument is its only size, or 0. */
static unsigned size_argument(Dwarf_Die *function)
{
	struct die_walk walk = { .path = { *function } };
	die_follow(function, DW_AT_abstract_origin, walk.path);
	unsigned number = 0, found = 0, sizes = 0;
	for (Dwarf_Die *die = die_walk_next(&walk, true); die; die = die_walk_next(&walk, false)) {
		number += dwarf_tag(die) == DW_TAG_formal_parameter;
		if (dwarf_tag(die) == DW_TAG_formal_parameter && is_size(die))
			found = number, sizes++;
	}
	return sizes == 1 && returns_bytes(function) ? found : 0;
}

static bool put_function(Dwarf_Die *function, struct buffer *out)
{
	const char *name = die_text(function, DW_AT_linkage_name) ?: die_text(function, DW_AT_name);
	unsigned argument = name ? size_argument(function) : 0;
	if (argument)
		demangle(name, out);
	if (argument > 1)
		buffer_printf(out, ":%u", argument);
	return argument;
}

bool pool_function_at(struct binary_set *set, struct site code, struct buffer *out)
{
	SCOPED(close_opened) struct opened opened;
	return open_at(set, code, &opened) && put_function(&opened.scopes.at[0], out);
}

bool pool_function_beside(struct binary_set *set, struct site code, struct buffer *out)
{
	SCOPED(close_opened) struct opened opened;
	if (!open_at(set, code, &opened))
		return false;
	static const char *const likely[] = {
		"alloc", "get", "take", "push", "carve", "bump", NULL
	};
	static const char *const plain[] = { "malloc", "calloc", "realloc", NULL };
	struct die_walk walk = { .path = { debug_info_entries(opened.info, opened.scopes.unit) } };
	Dwarf_Die found;
	size_t count = 0;
	for (Dwarf_Die *die = die_walk_next(&walk, true); die;
	     die = die_walk_next(&walk, dwarf_tag(die) == DW_TAG_namespace)) {
		const char *name = die_text(die, DW_AT_name);
		if (dwarf_tag(die) != DW_TAG_subprogram || die->addr == opened.scopes.at[0].addr ||
		    !(dwarf_hasattr(die, DW_AT_low_pc) || dwarf_hasattr(die, DW_AT_ranges)) ||
		    !has_word(name, likely) || has_word(name, plain) || !size_argument(die))
			continue;
		found = *die;
		count++;
	}
	return count == 1 && put_function(&found, out);
}

/* The same for a struct in any unit. */
static uint64_t identity_of(Dwarf_Die *type)
{
	uint64_t line = 0;
	die_number(type, DW_AT_decl_line, &line);
	const char *name = die_text(type, DW_AT_name) ?: "";
	return hash_mix(hash_mix(hash_bytes(name, strlen(name)), line), dwarf_bytesize(type));
}

struct kinship {
	uint64_t identities[MOST_POOL_TYPES];
	size_t count;
	struct rowmap parts; /* a struct's entry -> BIT() of each of the types in it */
	uint64_t enclosed;   /* those that are in another of them */
	u64_vec families;    /* the values of `parts` that have several */
};

static bool is_struct(Dwarf_Die *die)
{
	int tag = dwarf_tag(die);
	return (tag == DW_TAG_structure_type || tag == DW_TAG_class_type ||
		tag == DW_TAG_union_type) &&
	       !dwarf_hasattr(die, DW_AT_declaration);
}

/* With the type itself. */
static uint64_t parts_of(struct kinship *kinship, Dwarf_Die type, unsigned depth)
{
	enum { DEEPEST = 32 };
	for (; depth < DEEPEST && dwarf_tag(&type) == DW_TAG_array_type; depth++)
		if (!type_of(&type, &type))
			return 0;
	if (depth >= DEEPEST || !is_struct(&type))
		return 0;
	size_t known = kinship->parts.len;
	size_t row = rowmap_intern(&kinship->parts, &(uint64_t){ (uintptr_t)type.addr });
	if (row < known)
		return *rowmap_values(&kinship->parts, row);
	uint64_t parts = 0, own = 0, identity = identity_of(&type);
	struct die_walk walk = { .path = { type } };
	Dwarf_Die part;
	for (Dwarf_Die *die = die_walk_next(&walk, true); die; die = die_walk_next(&walk, false))
		if ((dwarf_tag(die) == DW_TAG_member || dwarf_tag(die) == DW_TAG_inheritance) &&
		    !dwarf_hasattr(die, DW_AT_declaration) && type_of(die, &part))
			parts |= parts_of(kinship, part, depth + 1);
	for (size_t i = 0; i < kinship->count; i++)
		own |= kinship->identities[i] == identity ? BIT(i) : 0;
	if (own)
		kinship->enclosed |= parts & ~own;
	parts |= own;
	if (parts & (parts - 1))
		vec_push(&kinship->families, parts);
	return *rowmap_values(&kinship->parts, row) = parts;
}

static void search_unit(struct binary_set *set, struct site code, struct kinship *kinship)
{
	SCOPED(close_opened) struct opened opened;
	if (!open_at(set, code, &opened))
		return;
	struct die_walk walk = { .path = { debug_info_entries(opened.info, opened.scopes.unit) } };
	size_t known = kinship->parts.len;
	if (rowmap_intern(&kinship->parts, &(uint64_t){ (uintptr_t)walk.path->addr }) < known)
		return;
	for (Dwarf_Die *die; (die = die_walk_next(&walk, true));)
		if (is_struct(die))
			parts_of(kinship, *die, 0);
}

uint64_t pool_unrelated_types(struct binary_set *set, const struct pool_type *types, size_t count,
			      const site_vec *others)
{
	struct kinship kinship = { .count = count };
	rowmap_init(&kinship.parts, 1, 1);
	for (size_t i = 0; i < count; i++) {
		SCOPED(close_opened) struct opened opened;
		Dwarf_Die die = types[i].type->die;
		if (open_at(set, types[i].code, &opened) && die.addr)
			kinship.identities[i] = identity_of(&die);
	}
	for (size_t i = 0; i < count; i++)
		search_unit(set, types[i].code, &kinship);
	vec_for_each(code, others)
		search_unit(set, *code, &kinship);
	uint64_t left = (BIT(count) - 1) & ~kinship.enclosed;
	vec_for_each(family, &kinship.families) {
		uint64_t members = *family & left;
		left &= ~(members & (members - 1));
	}
	rowmap_deinit(&kinship.parts);
	vec_deinit(&kinship.families);
	return left;
}
