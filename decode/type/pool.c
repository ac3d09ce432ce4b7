#include "decode/type/pool.h"

#include <dwarf.h>

#include "decode/elf/die_array.h"
#include "decode/elf/die_walk.h"
#include "decode/type/pool_private.h"

enum { MOST_DEPTH = 100, WORD = 8 };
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

struct type *type_pool_new(struct type_pool *pool, enum type_kind kind, const char *name,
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
	} else if (name && (strchr("[(&*", *name) || str_starts(name, "struct "))) {
		buffer_puts(out, name); /* a slice, a tuple, or a nameless struct of Go's */
	} else if (keyword_of(tag) && (name || !alias)) {
		buffer_printf(out, "%s %s", members_are_variants(&die) ? "enum" : keyword_of(tag),
			      name ? name : "{...}");
	} else if (name || alias) {
		buffer_puts(out, name ? name : alias);
	} else {
		buffer_puts(out, tag == DW_TAG_subroutine_type ? "function" : "(nameless)");
	}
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
	struct type *type =
		type_pool_new(pool, TYPE_ARRAY, buffer_str(&name), count * element->size);
	type->shape = hash_mix(type->shape, element->shape);
	type->element = element;
	type->align = element->align;
	type->flexible = !count;
	return type;
}

static struct type *pointer_to(struct type_pool *pool, const struct type *pointee)
{
	SCOPED(free_ptr) char *name = xasprintf("%s *", pointee->name);
	struct type *type = type_pool_new(pool, TYPE_POINTER, name, WORD);
	type->pointee = pointee;
	type->align = WORD;
	return type;
}

/* It has only the words that lead to the elements. Their type is not made yet, as it may be the
 * struct that holds this. */
static const struct type *make_descriptor(struct type_pool *pool, Dwarf_Die *die)
{
	struct descriptor found;
	Dwarf_Die element;
	if (!descriptor_read(die, &found) || !die_follow(die, DW_AT_type, &element))
		return NULL;
	SCOPED(buffer_deinit) struct buffer name = { 0 };
	put_name(pool, element, 0, &name);
	struct type *data = type_pool_new(pool, TYPE_POINTER, "address", WORD);
	struct type *stride = type_pool_new(pool, TYPE_SCALAR, "stride", WORD);
	data->die = *die;
	if (peel(pool, &element, &(const char *){ NULL }))
		read_number(&element, DW_AT_byte_size, &stride->multiple_of);
	member_vec members = { 0 };
	vec_push(&members, (struct member){ "address", data, found.data, .hidden = true });
	for (size_t i = 0; i < found.stride_count; i++)
		vec_push(&members,
			 (struct member){ "stride", stride, found.strides[i], .hidden = true });

	for (size_t i = 0; i < found.rank; i++)
		buffer_puts(&name, i ? ",:" : "(:");
	buffer_puts(&name, ") descriptor");
	struct type *type = type_pool_new(pool, TYPE_STRUCT, buffer_str(&name), found.size);
	type->is_descriptor = type->partial = true;
	type->language = LANGUAGE_FORTRAN;
	type->align = WORD;
	type->die = *die;
	type->member_count = members.len;
	type->members = members_keep_sorted(pool, &members);
	return found.indirect ? pointer_to(pool, type) : type;
}

static const struct type *make_array(struct type_pool *pool, Dwarf_Die *die)
{
	if (dwarf_hasattr(die, DW_AT_data_location))
		return make_descriptor(pool, die);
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
	struct type *type = type_pool_new(pool, kind, buffer_str(&name), size);
	type->die = die;
	if (kind == TYPE_STRUCT)
		members_fill(pool, type, &die);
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

/* An array whose bounds are known only at run time stands for its elements. */
static const struct type *target_of(struct type_pool *pool, Dwarf_Die die)
{
	const struct type *type = type_pool_type_of(pool, &die);
	for (unsigned i = 0; i < MOST_DIMENSIONS && (!type || !type->size); i++) {
		if (!die_follow(&die, DW_AT_type, &die) ||
		    !peel(pool, &die, &(const char *){ NULL }) ||
		    dwarf_tag(&die) != DW_TAG_array_type ||
		    dwarf_hasattr(&die, DW_AT_data_location))
			break;
		type = type_pool_type_of(pool, &die);
	}
	return type;
}

const struct type *type_pool_pointee(struct type_pool *pool, const struct type *pointer)
{
	return pointer->kind != TYPE_POINTER ? NULL : pointer->pointee ?: target_of(pool, pointer->die);
}

const struct type *type_pool_address_of(struct type_pool *pool, Dwarf_Die *variable)
{
	const struct type *type = target_of(pool, *variable);
	while (type && type->element)
		type = type->element;
	return type ? pointer_to(pool, type) : NULL;
}

static const struct type *first_parameter(struct type_pool *pool, Dwarf_Die die)
{
	for (int end = dwarf_child(&die, &die); !end; end = dwarf_siblingof(&die, &die))
		if (dwarf_tag(&die) == DW_TAG_template_type_parameter)
			return type_pool_type_of(pool, &die);
	return NULL;
}

const struct type *type_pool_pointee_at(struct type_pool *pool, struct place place)
{
	const struct type *eraser = NULL;
	do
		eraser = place.type->erases_pointer ? place.type : eraser;
	while (place_descend(&place));
	const struct type *pointee = place.offset ? NULL : type_pool_pointee(pool, place.type);
	return eraser && pointee && str_eq(pointee->name, "u8") ? first_parameter(pool, eraser->die)
								: pointee;
}

const struct type *type_pool_go_type(struct type_pool *pool, uint64_t vaddr)
{
	Dwarf_Die die;
	return die_index_go_type(&pool->index, vaddr, &die) ? type_from(pool, &die) : NULL;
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
