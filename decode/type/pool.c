#include "decode/type/pool.h"

#include <dwarf.h>
#include <inttypes.h>

#include "decode/elf/die_walk.h"
#include "decode/type/alignment.h"
#include "decode/type/index.h"

enum { MOST_DEPTH = 100, MOST_DIMENSIONS = 32, MOST_INHERITED = 1 << 12 };
/* Sums of a few sizes and offsets cannot overflow. */
#define MOST_BYTES BIT(48)

struct type_pool {
	struct die_index index;
	struct rowmap made; /* from an entry to its place in `types` */
	VEC(const struct type *) types;
	struct arena arena;
	unsigned depth;
};

typedef VEC(struct member) member_vec;

/* A struct that is being made. */
struct draft {
	struct type *type;
	member_vec members, bases;
	VEC(struct declared) declared;
	/* The run of bit-fields that has not yet become a member. */
	struct buffer names, widths;
	uint64_t first_bit, end_bit;
};

static const struct type *type_from(struct type_pool *pool, Dwarf_Die *die);

struct type_pool *type_pool_create(struct debug_info *info, Dwarf *dwarf)
{
	struct type_pool *pool = xcalloc(1, sizeof(*pool));
	die_index_init(&pool->index, info, dwarf);
	rowmap_init(&pool->made, 1, 0);
	return pool;
}

void type_pool_destroy(struct type_pool *pool)
{
	if (!pool)
		return;
	die_index_deinit(&pool->index);
	rowmap_deinit(&pool->made);
	vec_deinit(&pool->types);
	arena_deinit(&pool->arena);
	free(pool);
}

static bool read_number(Dwarf_Die *die, unsigned name, uint64_t *out)
{
	uint64_t value;
	if (!die_number(die, name, &value) || value >= MOST_BYTES)
		return false;
	*out = value;
	return true;
}

static uint64_t hash_name(uint64_t hash, const char *name)
{
	for (; *name; name++)
		hash = hash_mix(hash, (uint8_t)*name);
	return hash;
}

static struct type *new_type(struct type_pool *pool, enum type_kind kind, const char *name,
			     uint64_t size)
{
	struct type *type = arena_alloc(&pool->arena, sizeof(*type));
	*type = (struct type){ .kind = kind,
			       .name = arena_strdup(&pool->arena, name),
			       .size = size,
			       .align = 1,
			       .index = &pool->index,
			       .shape = hash_name(size, name) };
	return type;
}

static const char *keyword_of(int tag)
{
	return tag == DW_TAG_structure_type	? "struct"
	       : tag == DW_TAG_class_type	? "class"
	       : tag == DW_TAG_union_type	? "union"
	       : tag == DW_TAG_enumeration_type ? "enum"
						: NULL;
}

static bool is_pointer(int tag)
{
	return tag == DW_TAG_pointer_type || tag == DW_TAG_reference_type ||
	       tag == DW_TAG_rvalue_reference_type;
}

static bool is_alias(int tag)
{
	return tag == DW_TAG_typedef || tag == DW_TAG_const_type || tag == DW_TAG_volatile_type ||
	       tag == DW_TAG_restrict_type || tag == DW_TAG_atomic_type;
}

/* Passes through typedefs, qualifiers and references to type units, and gives the last typedef's
 * name. False if that leads to void. */
static bool peel(struct type_pool *pool, Dwarf_Die *die, const char **alias)
{
	for (unsigned i = 0; i < MOST_DEPTH; i++) {
		int tag = dwarf_tag(die);
		if (tag == DW_TAG_typedef)
			*alias = die_index_name(&pool->index, die);
		if (!is_alias(tag) && !dwarf_hasattr(die, DW_AT_signature))
			return true;
		if (!die_follow(die, is_alias(tag) ? DW_AT_type : DW_AT_signature, die))
			break;
	}
	return false;
}

/* Makes no types, so that a pointer can be named while its struct is being made. */
static void put_name(struct type_pool *pool, Dwarf_Die die, unsigned depth, struct buffer *out)
{
	const char *alias = NULL;
	if (depth > MOST_DEPTH || !peel(pool, &die, &alias)) {
		buffer_puts(out, "void");
		return;
	}
	int tag = dwarf_tag(&die);
	const char *name =
		keyword_of(tag) ? die_index_name(&pool->index, &die) : dwarf_diename(&die);
	if (is_pointer(tag) || tag == DW_TAG_array_type) {
		if (die_follow(&die, DW_AT_type, &die))
			put_name(pool, die, depth + 1, out);
		else
			buffer_puts(out, "void");
		if (tag != DW_TAG_array_type && !str_ends(buffer_str(out), "*"))
			buffer_putc(out, ' ');
		buffer_puts(out, tag == DW_TAG_array_type     ? "[]"
				 : tag == DW_TAG_pointer_type ? "*"
							      : "&");
	} else if (keyword_of(tag) && (name || !alias)) {
		buffer_printf(out, "%s %s", keyword_of(tag), name ? name : "{...}");
	} else if (name || alias) {
		buffer_puts(out, name ? name : alias);
	} else {
		buffer_puts(out, tag == DW_TAG_subroutine_type ? "function" : "(nameless)");
	}
}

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
	if (read_number(range, DW_AT_count, &count))
		return count;
	if (!die_number(range, DW_AT_upper_bound, &upper) ||
	    (dwarf_hasattr(range, DW_AT_lower_bound) &&
	     !die_number(range, DW_AT_lower_bound, &lower)))
		return 0;
	count = upper + 1 - lower;
	return count < MOST_BYTES ? count : 0;
}

static struct type *array_of(struct type_pool *pool, const struct type *element, Dwarf_Die *range)
{
	uint64_t count = subrange_count(range);
	if (!element || !element->size || count > MOST_BYTES / element->size)
		return NULL;
	const struct type *innermost = element;
	while (innermost->element)
		innermost = innermost->element;
	SCOPED(buffer_deinit) struct buffer name = { 0 };
	buffer_printf(&name, "%s[", innermost->name);
	if (count)
		buffer_put_decimal(&name, count);
	buffer_printf(&name, "]%s", element->name + strlen(innermost->name));
	struct type *type = new_type(pool, TYPE_ARRAY, buffer_str(&name), count * element->size);
	type->shape = hash_mix(type->shape, element->shape);
	type->element = element;
	type->align = element->align;
	type->flexible = !count;
	return type;
}

static const struct type *make_array(struct type_pool *pool, Dwarf_Die *die)
{
	/* Such an object only describes an array that lies elsewhere, as Fortran's allocatable ones
	 * do. */
	if (dwarf_hasattr(die, DW_AT_data_location))
		return NULL;
	Dwarf_Die ranges[MOST_DIMENSIONS], child;
	size_t count = 0;
	for (int end = dwarf_child(die, &child); !end; end = dwarf_siblingof(&child, &child)) {
		if (dwarf_tag(&child) != DW_TAG_subrange_type || count == MOST_DIMENSIONS)
			return NULL;
		ranges[count++] = child;
	}
	const struct type *type = count ? type_pool_type_of(pool, die) : NULL;
	bool first_is_inner = dwarf_arrayorder(die) == DW_ORD_col_major;
	struct type *array = NULL;
	for (size_t i = 0; i < count; i++)
		type = array = array_of(pool, type, &ranges[first_is_inner ? i : count - 1 - i]);
	if (array && dwarf_hasattr(die, DW_AT_GNU_vector))
		array->align = alignment_of_scalar(pool->index.dwarf, die, array->size);
	return type;
}

static void end_bit_fields(struct type_pool *pool, struct draft *draft)
{
	if (!draft->names.len)
		return;
	uint64_t offset = draft->first_bit / 8;
	const char *names = buffer_str(&draft->names);
	struct type *type = new_type(pool, TYPE_SCALAR, buffer_str(&draft->widths),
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
					      .offset = from[i].offset + offset });
	return true;
}

static void add_member(struct type_pool *pool, struct draft *draft, Dwarf_Die *die)
{
	struct member member = { .name = dwarf_diename(die), .type = type_pool_type_of(pool, die) };
	const struct type *type = member.type;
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

/* Members are nearly in order, and those of a union keep theirs. */
static const struct member *keep_sorted(struct type_pool *pool, member_vec *members)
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

static void fill_struct(struct type_pool *pool, struct type *type, Dwarf_Die *die)
{
	struct draft draft = { .type = type };
	Dwarf_Die child;
	for (int end = dwarf_child(die, &child); !end; end = dwarf_siblingof(&child, &child)) {
		int tag = dwarf_tag(&child);
		if (tag == DW_TAG_inheritance ||
		    (tag == DW_TAG_member && !dwarf_hasattr(&child, DW_AT_declaration)))
			add_member(pool, &draft, &child);
		type->partial |= tag == DW_TAG_variant_part;
	}
	end_bit_fields(pool, &draft);
	drop_marks(&draft.members);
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
	type->members = keep_sorted(pool, &draft.members);
	type->base_count = draft.bases.len;
	type->bases = keep_sorted(pool, &draft.bases);
	struct declared *declared =
		arena_alloc(&pool->arena, (draft.declared.len + 1) * sizeof(*declared));
	vec_for_each(member, &draft.declared)
		declared[type->declared_count++] = *member;
	type->declared = declared;
	type->is_union = dwarf_tag(die) == DW_TAG_union_type;
	alignment_set_struct(type);
	vec_deinit(&draft.declared);
	buffer_deinit(&draft.names);
	buffer_deinit(&draft.widths);
}

/* C lets each file have its own struct of a name, and then a declaration may mean any. */
static const struct type *find_definition(struct type_pool *pool, const char *name)
{
	const struct type *found = NULL;
	Dwarf_Die die;
	for (size_t next = 0; name && die_index_definition(&pool->index, name, &next, &die);) {
		const struct type *type =
			dwarf_tag(&die) == DW_TAG_typedef ? NULL : type_from(pool, &die);
		if (type && found && type->shape != found->shape)
			return NULL;
		found = found ? found : type;
	}
	return found;
}

static const struct type *make_type(struct type_pool *pool, Dwarf_Die *named)
{
	Dwarf_Die die = *named, unit;
	const char *alias = NULL;
	if (!peel(pool, &die, &alias))
		return NULL;
	int tag = dwarf_tag(&die);
	if (die.addr != named->addr && (!alias || dwarf_diename(&die)))
		return type_from(pool, &die);
	if (tag == DW_TAG_array_type)
		return make_array(pool, &die);
	if (dwarf_hasattr(&die, DW_AT_declaration))
		return find_definition(pool, die_index_name(&pool->index, &die));

	uint64_t size;
	uint8_t address_size;
	if (!read_number(&die, DW_AT_byte_size, &size)) {
		if (!is_pointer(tag) || !dwarf_diecu(&die, &unit, &address_size, NULL))
			return NULL;
		size = address_size;
	}
	SCOPED(buffer_deinit) struct buffer name = { 0 };
	put_name(pool, *named, 0, &name);
	enum type_kind kind = is_pointer(tag)					  ? TYPE_POINTER
			      : keyword_of(tag) && tag != DW_TAG_enumeration_type ? TYPE_STRUCT
										  : TYPE_SCALAR;
	struct type *type = new_type(pool, kind, buffer_str(&name), size);
	type->die = die;
	if (kind == TYPE_STRUCT)
		fill_struct(pool, type, &die);
	else
		type->align = alignment_of_scalar(pool->index.dwarf, &die, size);
	return type;
}

/* A type is NULL while it is being made, which ends any cycle in damaged DWARF. */
static const struct type *type_from(struct type_pool *pool, Dwarf_Die *die)
{
	size_t id = rowmap_intern(&pool->made, &(uint64_t){ (uintptr_t)die->addr });
	if (id < pool->types.len)
		return pool->types.at[id];
	vec_push(&pool->types, NULL);
	const struct type *type = ++pool->depth < MOST_DEPTH ? make_type(pool, die) : NULL;
	pool->depth--;
	pool->types.at[id] = type;
	return type;
}

const struct type *type_pool_type_of(struct type_pool *pool, Dwarf_Die *die)
{
	Dwarf_Die type;
	return die_follow(die, DW_AT_type, &type) ? type_from(pool, &type) : NULL;
}

const struct type *type_pool_pointee(struct type_pool *pool, const struct type *pointer)
{
	Dwarf_Die die = pointer->die;
	return pointer->kind == TYPE_POINTER ? type_pool_type_of(pool, &die) : NULL;
}

const struct type *type_pool_named(struct type_pool *pool, const char *name)
{
	Dwarf_Die die;
	for (size_t next = 0; die_index_definition(&pool->index, name, &next, &die);) {
		const struct type *type = type_from(pool, &die);
		if (type && type->kind == TYPE_STRUCT)
			return type;
	}
	return NULL;
}

struct srcline_frame type_pool_declaration(struct type_pool *pool, uint64_t vaddr)
{
	const struct static_piece *found = die_index_static(&pool->index, vaddr);
	if (!found || found->vaddr != vaddr)
		return (struct srcline_frame){ 0 };
	Dwarf_Die variable = found->variable;
	return srcline_declaration(&variable);
}

struct place type_pool_static(struct type_pool *pool, uint64_t vaddr, uint64_t *left)
{
	const struct static_piece *found = die_index_static(&pool->index, vaddr);
	if (!found)
		return (struct place){ 0 };
	struct static_piece piece = *found;
	const struct type *type = type_pool_type_of(pool, &piece.variable);
	if (!type || piece.first >= type->size)
		return (struct place){ 0 };
	uint64_t size = type->size - piece.first, offset = vaddr - piece.vaddr;
	size = piece.size ? MIN(piece.size, size) : size;
	if (offset >= size)
		return (struct place){ 0 };
	if (left)
		*left = size - offset;
	return (struct place){ type, piece.first + offset };
}
