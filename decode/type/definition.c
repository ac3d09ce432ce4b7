#include "decode/type/definition.h"

#include <dwarf.h>
#include <inttypes.h>

#include "decode/binary/srcline.h"
#include "decode/elf/die_array.h"
#include "decode/elf/die_walk.h"
#include "decode/type/declarator.h"
#include "decode/type/index.h"

struct type_source type_source(const struct type *type)
{
	Dwarf_Die die = type->die, unit;
	uint8_t pointer_size = 0;
	debug_info_lock(type->index->info);
	dwarf_diecu(&die, &unit, &pointer_size, NULL);
	const char *file = srcline_declaration(&die).file ?: "";
	debug_info_unlock(type->index->info);
	enum syntax syntax = type->language == LANGUAGE_C	  ? SYNTAX_C
			     : type->language == LANGUAGE_CXX	  ? SYNTAX_CXX
			     : type->language == LANGUAGE_FORTRAN ? SYNTAX_FORTRAN
								  : SYNTAX_LIST;
	return (struct type_source){ syntax, pointer_size,
				     (str_starts(file, "/usr/") && strstr(file, "/include/") &&
				      !str_starts(file, "/usr/src/")) ||
					     strstr(file, "/include/c++/") ||
					     type_is_opaque(type) };
}

/* Without keyword and scope. It is empty for a struct that has neither a tag nor a typedef. */
static const char *own_name(const struct type *type)
{
	Dwarf_Die die = type->die;
	const char *scope_end = strrchr(type->name, ':');
	return dwarf_diename(&die)
		       ?: strchr(type->name, '{') ? ""
		  : scope_end			  ? scope_end + 1
						  : type->name;
}

static const char *name_of(struct declarator *writer, const char *suffix)
{
	const char *name = own_name(writer->type);
	return declarator_printable(writer,
				    *suffix ? arena_printf(&writer->arena, "%.*s%s",
							   (int)strcspn(name, "<"), name, suffix)
					    : name);
}

static const char *access_of(Dwarf_Die die, const char *usual)
{
	uint64_t access;
	return !die_number(&die, DW_AT_accessibility, &access) ? usual
	       : access == DW_ACCESS_public		       ? "public"
	       : access == DW_ACCESS_protected		       ? "protected"
							       : "private";
}

static void put_head(struct declarator *writer, const char *usual_access, struct buffer *out)
{
	const struct type *type = writer->type;
	Dwarf_Die die = type->die;
	const char *tag = dwarf_diename(&die), *separator = ": ";
	buffer_printf(out, "%s%s %s%s%s",
		      tag		? strchr(tag, '<') ? "template <> " : ""
		      : *own_name(type) ? "typedef "
					: "",
		      dwarf_tag(&die) == DW_TAG_class_type ? "class" : "struct",
		      declarator_alignment(writer, type->over_aligned ? type->align : 0, false),
		      declarator_printable(writer, tag ?: ""), tag ? " " : "");
	for (size_t i = 0; i < type->declared_count; i++) {
		Dwarf_Die base = type->declared[i].die;
		if (dwarf_tag(&base) != DW_TAG_inheritance)
			continue;
		buffer_printf(out, "%s%s %s", separator, access_of(base, usual_access),
			      declarator_of(writer, base, ""));
		separator = ", ";
	}
	buffer_puts(out, *separator == ',' ? " {\n" : "{\n");
}

static void put_c(struct declarator *writer, const struct struct_part *part, const char *last,
		  struct buffer *out)
{
	Dwarf_Die die = writer->type->die;
	bool first = !*part->suffix;
	const char *usual = dwarf_tag(&die) == DW_TAG_class_type ? "private" : "public";
	const char *access = usual;
	if (first)
		put_head(writer, usual, out);
	else
		buffer_printf(out, "struct %s {\n", name_of(writer, part->suffix));
	vec_for_each(field, &part->packing.fields) {
		for (size_t i = 0; i < field->count; i++) {
			const struct declared *member = &field->members[i];
			if (!member->die.addr) {
				buffer_printf(out, "    struct %s *%s;\n", last, member->name);
				continue;
			}
			if (first && !str_eq(access, access_of(member->die, usual))) {
				access = access_of(member->die, usual);
				buffer_printf(out, "%s:\n", access);
			}
			declarator_put_member(writer, member, i ? 0 : field->align, out);
		}
	}
	bool by_typedef = first && !dwarf_diename(&die) && *own_name(writer->type);
	buffer_printf(out, "}%s%s;\n", by_typedef ? " " : "",
		      by_typedef ? name_of(writer, "") : "");
}

/* Pointers, descriptors, a type's parent and alignments have no simple form. */
static void put_component(struct declarator *writer, const struct movable *field,
			  struct buffer *out)
{
	const struct declared *member = field->members;
	const struct type *type = member->type;
	while (type->element)
		type = type->element;
	Dwarf_Die die = type->die, array = member->die, range;
	writer->failed |= !member->name || type->kind == TYPE_POINTER || type->is_descriptor ||
			  field->align || str_eq(member->name, own_name(type));
	if (writer->failed)
		return;
	if (dwarf_tag(&die) == DW_TAG_string_type)
		buffer_printf(out, "    character(len=%" PRIu64 ")", type->size);
	else
		buffer_printf(out, type->kind == TYPE_STRUCT ? "    type(%s)" : "    %s",
			      declarator_printable(writer, own_name(type)));
	buffer_printf(out, " :: %s", declarator_printable(writer, member->name));
	const char *separator = "(";
	if (member->type->element && die_follow(&array, DW_AT_type, &array)) {
		for (int end = dwarf_child(&array, &range); !end;
		     end = dwarf_siblingof(&range, &range), separator = ", ") {
			uint64_t lower = 1;
			buffer_puts(out, separator);
			if (die_number(&range, DW_AT_lower_bound, &lower) && lower != 1)
				buffer_printf(out, "%" PRId64 ":", (int64_t)lower);
			buffer_printf(out, "%" PRId64,
				      (int64_t)(lower + subrange_count(&range) - 1));
		}
	}
	buffer_puts(out, *separator == ',' ? ")\n" : "\n");
}

static void put_fortran(struct declarator *writer, const struct struct_part *part,
			struct buffer *out)
{
	buffer_printf(out, "type :: %s\n", name_of(writer, part->suffix));
	vec_for_each(field, &part->packing.fields)
		put_component(writer, field, out);
	buffer_printf(out, "end type %s\n", name_of(writer, part->suffix));
}

static void put_list(struct declarator *writer, const struct struct_part *part, struct buffer *out)
{
	buffer_printf(out, "Fields of %s%s:\n", name_of(writer, part->suffix),
		      writer->type->language == LANGUAGE_RUST
			      ? " (their order counts only with #[repr(C)])"
			      : "");
	vec_for_each(field, &part->packing.fields)
		for (size_t i = 0; i < field->count; i++)
			buffer_printf(out, "    %s%s\n",
				      declarator_printable(writer,
							   field->members[i].name ?: "(nameless)"),
				      !field->members[i].die.addr ? " (the pointer)"
				      : field->align && !i	  ? " (starts a cache line)"
								  : "");
}

static bool put_parts(const struct type *type, const struct struct_part *parts, size_t count,
		      enum syntax syntax, struct buffer *out)
{
	SCOPED(declarator_deinit)
	struct declarator writer = { .type = type, .is_cxx = syntax == SYNTAX_CXX };
	debug_info_lock(type->index->info);
	for (size_t i = 0; i < count; i++) {
		buffer_puts(out, i ? "\n" : "");
		if (syntax == SYNTAX_LIST)
			put_list(&writer, &parts[i], out);
		else if (syntax == SYNTAX_FORTRAN)
			put_fortran(&writer, &parts[i], out);
		else
			put_c(&writer, &parts[i], name_of(&writer, parts[count - 1].suffix), out);
	}
	debug_info_unlock(type->index->info);
	return !writer.failed;
}

enum syntax definition_put(const struct type *type, const struct struct_part *parts, size_t count,
			   struct buffer *out)
{
	size_t start = out->len;
	enum syntax syntax = type_source(type).syntax;
	if (put_parts(type, parts, count, syntax, out))
		return syntax;
	out->len = start;
	put_parts(type, parts, count, SYNTAX_LIST, out);
	return SYNTAX_LIST;
}
