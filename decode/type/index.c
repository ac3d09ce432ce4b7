#include "decode/type/index.h"

#include <dwarf.h>
#include <gelf.h>

#include "base/buffer.h"
#include "decode/elf/die_walk.h"
#include "decode/elf/language.h"
#include "decode/type/location.h"

void die_index_init(struct die_index *index, struct debug_info *info, Dwarf *dwarf)
{
	*index = (struct die_index){ .info = info, .dwarf = dwarf };
	rowmap_init(&index->walked, 1, 0);
	rowmap_init(&index->go_types, 1, 0);
	rowmap_init(&index->name_of, 1, 1);
}

void die_index_deinit(struct die_index *index)
{
	rowmap_deinit(&index->walked);
	rowmap_deinit(&index->go_types);
	vec_deinit(&index->go_entries);
	rowmap_deinit(&index->name_of);
	strset_deinit(&index->names);
	vec_deinit(&index->definitions);
	vec_deinit(&index->statics);
}

static void add_variable(struct die_index *index, Dwarf_Die *die)
{
	/* What has a list of locations moves about, and long lists are costly to read. */
	Dwarf_Attribute location;
	Dwarf_Block block;
	if (!dwarf_attr(die, DW_AT_location, &location) || dwarf_formblock(&location, &block) != 0)
		return;
	piece_vec pieces = { 0 };
	location_read(die, &pieces);
	/* Linkers leave what they discard at 0, 1 or -1. */
	vec_for_each(piece, &pieces)
		if (piece->kind == PIECE_STATIC && (uint64_t)piece->offset + 1 > 2)
			vec_push(&index->statics,
				 (struct static_piece){ piece->offset, piece->first, piece->size,
							*die });
	vec_deinit(&pieces);
}

/* Extends `scope` by the type's name. */
static void add_type(struct die_index *index, Dwarf_Die *die, struct buffer *scope)
{
	const char *name = dwarf_diename(die);
	if (!name)
		return;
	/* A definition may stand outside its scope, and refer to a declaration inside. */
	Dwarf_Die declaration;
	const uint64_t *declared =
		die_follow(die, DW_AT_specification, &declaration)
			? rowmap_get(&index->name_of, &(uint64_t){ (uintptr_t)declaration.addr })
			: NULL;
	buffer_puts(scope, name);
	size_t id = declared ? *declared : strset_id(&index->names, buffer_str(scope), scope->len);
	*rowmap_at(&index->name_of, &(uint64_t){ (uintptr_t)die->addr }) = id;
	if (!dwarf_hasattr(die, DW_AT_declaration))
		vec_push(&index->definitions, (struct definition){ id, *die });
	buffer_puts(scope, "::");
}

static void add_entry(struct die_index *index, Dwarf_Die *die, struct buffer *scope)
{
	switch (dwarf_tag(die)) {
	case DW_TAG_variable:
		add_variable(index, die);
		break;
	case DW_TAG_namespace:
		if (dwarf_diename(die))
			buffer_printf(scope, "%s::", dwarf_diename(die));
		break;
	case DW_TAG_structure_type:
	case DW_TAG_class_type:
	case DW_TAG_union_type:
	case DW_TAG_enumeration_type:
	case DW_TAG_typedef:
		add_type(index, die, scope);
		break;
	default:
		break;
	}
}

static void walk_unit(struct die_index *index, Dwarf_Die *unit)
{
	size_t known = index->walked.len;
	if (rowmap_intern(&index->walked, &(uint64_t){ (uintptr_t)unit->addr }) < known)
		return;
	SCOPED(buffer_deinit) struct buffer scope = { 0 };
	/* Of the scope within each entry of the path. */
	size_t inner_lens[DIE_WALK_DEEPEST + 1] = { 0 };
	struct die_walk walk = { .path = { *unit } };
	for (Dwarf_Die *die; (die = die_walk_next(&walk, true));) {
		scope.len = inner_lens[walk.depth - 1];
		add_entry(index, die, &scope);
		inner_lens[walk.depth] = scope.len;
	}
}

static int compare_statics(const void *left, const void *right)
{
	const struct static_piece *a = left, *b = right;
	return a->vaddr != b->vaddr
		       ? COMPARE(a->vaddr, b->vaddr)
		       : COMPARE((uintptr_t)a->variable.addr, (uintptr_t)b->variable.addr);
}

static void walk_all(struct die_index *index)
{
	if (index->complete)
		return;
	Dwarf_Die die;
	for (Dwarf_CU *unit = NULL;
	     dwarf_get_units(index->dwarf, unit, &unit, NULL, NULL, &die, NULL) == 0;) {
		if (!die.addr)
			continue;
		die = debug_info_entries(index->info, die);
		walk_unit(index, &die);
	}
	vec_sort(&index->statics, compare_statics);
	index->sorted_statics = index->statics.len;
	index->complete = true;
}

const char *die_index_name(struct die_index *index, Dwarf_Die *die)
{
	Dwarf_Die unit;
	if (dwarf_diecu(die, &unit, NULL, NULL))
		walk_unit(index, &unit);
	const uint64_t *id = rowmap_get(&index->name_of, &(uint64_t){ (uintptr_t)die->addr });
	return id ? index->names.strings.at[*id] : NULL;
}

bool die_index_definition(struct die_index *index, const char *name, size_t *next, Dwarf_Die *out)
{
	walk_all(index);
	size_t id = strset_find(&index->names, name);
	while (*next < index->definitions.len) {
		const struct definition *definition = &index->definitions.at[(*next)++];
		if (definition->name == id) {
			*out = definition->die;
			return true;
		}
	}
	return false;
}

/* UINT64_MAX if there is no such symbol. */
static uint64_t symbol_address(Elf *elf, const char *name)
{
	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
		GElf_Shdr header;
		GElf_Sym symbol;
		if (!gelf_getshdr(section, &header) || header.sh_type != SHT_SYMTAB)
			continue;
		Elf_Data *data = elf_getdata(section, NULL);
		for (int i = 0; data && gelf_getsym(data, i, &symbol); i++)
			if (symbol.st_value &&
			    str_eq(elf_strptr(elf, header.sh_link, symbol.st_name) ?: "", name))
				return symbol.st_value;
	}
	return UINT64_MAX;
}

static void list_go_types(struct die_index *index)
{
	enum { AT_GO_RUNTIME_TYPE = 0x2904 };
	index->go_base = symbol_address(dwarf_getelf(index->dwarf), "runtime.types");
	Dwarf_Die die;
	for (Dwarf_CU *unit = NULL;
	     dwarf_get_units(index->dwarf, unit, &unit, NULL, NULL, &die, NULL) == 0;) {
		if (!die.addr || language_of(&die) != LANGUAGE_GO)
			continue;
		for (int end = dwarf_child(&die, &die); !end; end = dwarf_siblingof(&die, &die)) {
			Dwarf_Attribute attribute;
			Dwarf_Addr offset;
			if (dwarf_attr(&die, AT_GO_RUNTIME_TYPE, &attribute) &&
			    dwarf_formaddr(&attribute, &offset) == 0 && offset &&
			    rowmap_intern(&index->go_types, &(uint64_t){ offset }) ==
				    index->go_entries.len)
				vec_push(&index->go_entries, die);
		}
	}
}

bool die_index_go_type(struct die_index *index, uint64_t vaddr, Dwarf_Die *out)
{
	if (!index->go_base)
		list_go_types(index);
	size_t row = vaddr > index->go_base
			     ? rowmap_find(&index->go_types, &(uint64_t){ vaddr - index->go_base })
			     : ROWMAP_ABSENT;
	if (row != ROWMAP_ABSENT)
		*out = index->go_entries.at[row];
	return row != ROWMAP_ABSENT;
}

const struct static_piece *die_index_static(struct die_index *index, uint64_t vaddr)
{
	walk_all(index);
	size_t count = count_items_up_to(index->statics.at, index->sorted_statics,
					 sizeof(struct static_piece), vaddr);
	return count ? &index->statics.at[count - 1] : NULL;
}
