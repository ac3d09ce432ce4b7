#include "decode/type/declarator.h"
#include "decode/elf/die_array.h"

#include <dwarf.h>
#include <inttypes.h>

#include "base/text/text.h"
#include "decode/binary/srcline.h"
#include "decode/elf/die_walk.h"
#include "decode/type/index.h"
#include "decode/type/packing.h"
#include "decode/type/pool.h"

/* Damaged DWARF may have cycles. */
enum { MOST_DEPTH = 64, MOST_STEPS = 1 << 15, INDENT = 4 };

#define TEXT(...) arena_printf(&writer->arena, __VA_ARGS__)

static const struct {
	int tag;
	const char *word;
} qualifiers[] = { { DW_TAG_const_type, "const " },
		   { DW_TAG_volatile_type, "volatile " },
		   { DW_TAG_atomic_type, "_Atomic " },
		   { DW_TAG_restrict_type, "__restrict " } };

/* What has been gathered on the way from a member to its innermost type. */
struct declaration {
	const char *text;
	unsigned qualifiers;	     /* a bit for each of those above that is yet to be written */
	const struct type *by_value; /* the member's, unless the way has passed a pointer */
	uint64_t line;		     /* the member's */
};

static const char *declare(struct declarator *writer, Dwarf_Die die, struct declaration so_far);

void declarator_deinit(struct declarator *writer)
{
	arena_deinit(&writer->arena);
	vec_deinit(&writer->defined);
}

const char *declarator_printable(struct declarator *writer, const char *name)
{
	SCOPED(buffer_deinit) struct buffer text = { 0 };
	text_put_printable(&text, name);
	return arena_strdup(&writer->arena, buffer_str(&text));
}

const char *declarator_alignment(struct declarator *writer, uint64_t align, bool for_objects)
{
	return !align ? ""
	       : for_objects
		       ? TEXT("%s(%" PRIu64 ") ", writer->is_cxx ? "alignas" : "_Alignas", align)
		       : TEXT("__attribute__((aligned(%" PRIu64 "))) ", align);
}

static const char *qualify(struct declarator *writer, unsigned bits, const char *text)
{
	for (size_t i = ARRAY_LEN(qualifiers); i--;)
		if (bits & BIT(i))
			text = TEXT("%s%s", qualifiers[i].word, text);
	return text;
}

static const char *fail(struct declarator *writer)
{
	writer->failed = true;
	return "";
}

/* The brackets of an array, or the parameters of a function. */
static const char *suffix_of(struct declarator *writer, Dwarf_Die *die)
{
	SCOPED(buffer_deinit) struct buffer text = { 0 };
	bool is_array = dwarf_tag(die) == DW_TAG_array_type;
	bool prototyped = writer->is_cxx || dwarf_hasattr(die, DW_AT_prototyped);
	Dwarf_Die child;
	for (int end = dwarf_child(die, &child); !end; end = dwarf_siblingof(&child, &child)) {
		int tag = dwarf_tag(&child);
		uint64_t bound;
		if (!is_array && prototyped)
			buffer_printf(&text, "%s%s", text.len ? ", " : "",
				      tag == DW_TAG_formal_parameter
					      ? declarator_of(writer, child, "")
					      : "...");
		else if (is_array && (die_number(&child, DW_AT_count, &bound) ||
				      die_number(&child, DW_AT_upper_bound, &bound)))
			buffer_printf(&text, "[%" PRIu64 "]", subrange_count(&child));
		else if (is_array)
			buffer_puts(&text, "[]");
	}
	return TEXT(is_array ? "%s" : "(%s)",
		    !text.len && prototyped && !writer->is_cxx ? "void" : buffer_str(&text));
}

static const char *enumerators_of(struct declarator *writer, Dwarf_Die *die)
{
	SCOPED(buffer_deinit) struct buffer text = { 0 };
	Dwarf_Die child;
	uint64_t next = 0, value;
	for (int end = dwarf_child(die, &child); !end; end = dwarf_siblingof(&child, &child)) {
		if (!dwarf_diename(&child) || !die_number(&child, DW_AT_const_value, &value))
			return fail(writer);
		buffer_printf(&text, "%s%s", text.len ? ", " : "",
			      declarator_printable(writer, dwarf_diename(&child)));
		if (value != next)
			buffer_printf(&text, " = %" PRId64, (int64_t)value);
		next = value + 1;
	}
	int size = dwarf_bytesize(die);
	return TEXT("{ %s }%s", buffer_str(&text),
		    size == 4 ? ""
			      : TEXT(" __attribute__((mode(%cI)))", size == 1	? 'Q'
								    : size == 2 ? 'H'
										: 'D'));
}

static const char *body_of(struct declarator *writer, const struct type *type)
{
	SCOPED(packing_deinit) struct packing packing = { 0 };
	bool is_plain = type && (type->is_union ? !type->partial && !type->packed
						: packing_init(&packing, type) && !packing.latest);
	if (!is_plain)
		return fail(writer);
	SCOPED(buffer_deinit) struct buffer text = { 0 };
	writer->indent += INDENT;
	for (size_t i = 0; i < type->declared_count; i++)
		declarator_put_member(writer, &type->declared[i], 0, &text);
	writer->indent -= INDENT;
	return TEXT("{\n%s%*s}%s", buffer_str(&text), (int)writer->indent + INDENT, "",
		    type->over_aligned ? TEXT(" __attribute__((aligned(%" PRIu64 ")))", type->align)
				       : "");
}

/* In C, a tag that is defined within the struct would be lost with the old definition. */
static bool is_defined_within(const struct declarator *writer, Dwarf_Die *die, uint64_t line)
{
	Dwarf_Die outer = writer->type->die;
	struct srcline_frame start = srcline_declaration(&outer), own = srcline_declaration(die);
	int start_column = 0, own_column = 0;
	dwarf_decl_column(&outer, &start_column);
	dwarf_decl_column(die, &own_column);
	return !writer->is_cxx && start.file && own.file && str_eq(start.file, own.file) &&
	       own.line <= line && !dwarf_hasattr(die, DW_AT_declaration) &&
	       (COMPARE(own.line, start.line) ?: COMPARE(own_column, start_column)) > 0;
}

static const char *tagged(struct declarator *writer, Dwarf_Die *die, struct declaration so_far)
{
	int tag = dwarf_tag(die);
	bool is_enum = tag == DW_TAG_enumeration_type;
	const char *keyword = is_enum ? "enum" : tag == DW_TAG_union_type ? "union" : "struct";
	const char *name =
		declarator_printable(writer, die_index_name(writer->type->index, die) ?: "");
	bool defined = u64_vec_has(&writer->defined, (uintptr_t)die->addr);
	if (*name && (defined || !is_defined_within(writer, die, so_far.line)))
		return writer->is_cxx ? name : TEXT("%s %s", keyword, name);
	/* Enumerators can be named only once. */
	if (defined && is_enum)
		return dwarf_hasattr(die, DW_AT_type) ? declarator_of(writer, *die, "")
						      : fail(writer);
	vec_push(&writer->defined, (uintptr_t)die->addr);
	return TEXT("%s %s%s%s", keyword, name, *name ? " " : "",
		    is_enum ? enumerators_of(writer, die) : body_of(writer, so_far.by_value));
}

static const char *usual_spelling(struct declarator *writer, const char *name, int size)
{
	static const char *const spellings[][2] = {
		{ "short int", "short" },
		{ "short unsigned int", "unsigned short" },
		{ "long int", "long" },
		{ "long unsigned int", "unsigned long" },
		{ "long long int", "long long" },
		{ "long long unsigned int", "unsigned long long" },
	};
	for (size_t i = 0; i < ARRAY_LEN(spellings); i++)
		if (str_eq(name, spellings[i][0]))
			return spellings[i][1];
	if (str_eq(name, "complex")) /* Clang says no more */
		return TEXT("_Complex %s", size == 8	? "float"
					   : size == 16 ? "double"
							: "long double");
	return str_starts(name, "complex ") ? TEXT("_Complex%s", strchr(name, ' ')) : name;
}

static const char *specifier_of(struct declarator *writer, Dwarf_Die *die,
				struct declaration so_far)
{
	const char *name = dwarf_diename(die);
	switch (dwarf_tag(die)) {
	case DW_TAG_structure_type:
	case DW_TAG_class_type:
	case DW_TAG_union_type:
	case DW_TAG_enumeration_type:
		return tagged(writer, die, so_far);
	case DW_TAG_typedef:
		name = die_index_name(writer->type->index, die) ?: name;
		break;
	case DW_TAG_base_type:
		name = name ? usual_spelling(writer, name, dwarf_bytesize(die)) : NULL;
		break;
	case DW_TAG_unspecified_type:
		break;
	default:
		name = NULL;
	}
	return name && !str_eq(name, "__unknown__") ? declarator_printable(writer, name)
						    : fail(writer);
}

/* `die` is a type. */
static const char *wrap(struct declarator *writer, Dwarf_Die die, struct declaration so_far)
{
	die_follow(&die, DW_AT_signature, &die);
	int tag = dwarf_tag(&die);
	const char *text = so_far.text;
	for (size_t i = 0; i < ARRAY_LEN(qualifiers); i++) {
		if (tag == qualifiers[i].tag) {
			so_far.qualifiers |= BIT(i);
			return declare(writer, die, so_far);
		}
	}
	const char *sign = tag == DW_TAG_pointer_type		 ? "*"
			   : tag == DW_TAG_reference_type	 ? "&"
			   : tag == DW_TAG_rvalue_reference_type ? "&&"
								 : NULL;
	Dwarf_Word size;
	if (sign)
		so_far = (struct declaration){
			.text = TEXT("%s%s", sign, qualify(writer, so_far.qualifiers, text)),
			.line = so_far.line
		};
	else if (dwarf_hasattr(&die, DW_AT_GNU_vector) && dwarf_aggregate_size(&die, &size) == 0)
		so_far.text =
			TEXT("__attribute__((vector_size(%" PRIu64 "))) %s", (uint64_t)size, text);
	else if (tag == DW_TAG_array_type || tag == DW_TAG_subroutine_type)
		so_far.text = TEXT(*text == '*' || *text == '&' ? "(%s)%s" : "%s%s", text,
				   suffix_of(writer, &die));
	else
		return qualify(
			writer, so_far.qualifiers,
			TEXT("%s%s%s", specifier_of(writer, &die, so_far), *text ? " " : "", text));
	return declare(writer, die, so_far);
}

/* `die` has a type, or else stands for void. */
static const char *declare(struct declarator *writer, Dwarf_Die die, struct declaration so_far)
{
	if (!die_follow(&die, DW_AT_type, &die))
		return qualify(writer, so_far.qualifiers, TEXT("void %s", so_far.text));
	if (writer->failed || writer->depth == MOST_DEPTH || writer->steps++ == MOST_STEPS)
		return fail(writer);
	writer->depth++;
	const char *text = wrap(writer, die, so_far);
	writer->depth--;
	return text;
}

const char *declarator_of(struct declarator *writer, Dwarf_Die die, const char *name)
{
	return declare(writer, die, (struct declaration){ .text = name });
}

void declarator_put_member(struct declarator *writer, const struct declared *member, uint64_t align,
			   struct buffer *out)
{
	Dwarf_Die die = member->die;
	struct declaration start = { .text = declarator_printable(writer, member->name ?: ""),
				     .by_value = member->type,
				     .line = srcline_declaration(&die).line };
	while (start.by_value->element)
		start.by_value = start.by_value->element;
	align = align > member->align ? align : member->over_aligned ? member->align : 0;
	buffer_printf(out, "%*s%s%s%s", (int)writer->indent + INDENT, "",
		      declarator_alignment(writer, align, !member->width),
		      dwarf_hasattr(&die, DW_AT_mutable) ? "mutable " : "",
		      declare(writer, die, start));
	if (member->width)
		buffer_printf(out, " : %" PRIu64, member->width);
	buffer_puts(out, ";\n");
}
