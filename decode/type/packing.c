#include "decode/type/packing.h"

enum { MOST_FIELDS = 1024, MOST_NESTED = 1 << 16 };

static uint64_t round_up(uint64_t number, uint64_t step)
{
	return (number + step - 1) / step * step;
}

/* `budget` bounds the work for structs that hold each other many times over. Where members
 * overlap, only the bytes that none of them covers count. */
static uint64_t padding_of(const struct type *type, unsigned *budget)
{
	if (type->element)
		return type->size / type->element->size * padding_of(type->element, budget);
	if (type->kind != TYPE_STRUCT || type->partial || !*budget)
		return 0;
	--*budget;
	uint64_t padding = 0, end = 0;
	for (size_t i = 0; i < type->member_count; i++) {
		const struct member *member = &type->members[i];
		uint64_t own_end = member->offset + member->type->size;
		if (member->offset >= end) {
			padding += member->offset - end;
			if (i + 1 == type->member_count || member[1].offset >= own_end)
				padding += padding_of(member->type, budget);
		}
		end = MAX(end, own_end);
	}
	return MIN(padding + type->size - MIN(end, type->size), type->size);
}

uint64_t type_padding(const struct type *type)
{
	return padding_of(type, &(unsigned){ MOST_NESTED });
}

/* The bit at which a member starts if `bit` is the first free one. A bit-field moves on only if it
 * would not fit in an aligned object of its type. */
static uint64_t start_of(const struct declared *member, uint64_t bit)
{
	uint64_t unit = 8 * member->align;
	return member->width && bit % unit + member->width <= 8 * member->type->size
		       ? bit
		       : round_up(bit, unit);
}

/* Returns the next free bit. */
static uint64_t place(struct movable *field, uint64_t bit)
{
	bit = field->align ? round_up(bit, 8 * field->align) : bit;
	field->offset = start_of(field->members, bit) / 8;
	for (size_t i = 0; i < field->count; i++)
		bit = start_of(&field->members[i], bit) + declared_bits(&field->members[i]);
	field->end = (bit + 7) / 8;
	return bit;
}

/* Returns the size. */
static uint64_t place_all(struct packing *packing, uint64_t start)
{
	uint64_t bit = 8 * start, align = packing->align;
	vec_for_each(field, &packing->fields) {
		bit = place(field, bit);
		align = MAX(align, field->align);
		for (size_t i = 0; i < field->count; i++)
			align = MAX(align, field->members[i].align);
	}
	return round_up((bit + 7) / 8, align);
}

static bool explains(struct packing *packing, uint64_t start)
{
	uint64_t bit = 8 * start;
	vec_for_each(field, &packing->fields) {
		for (size_t i = 0; i < field->count; i++) {
			if (start_of(&field->members[i], bit) != field->members[i].bit)
				return false;
			bit = field->members[i].bit + declared_bits(&field->members[i]);
		}
	}
	return place_all(packing, start) == packing->size;
}

static void add_fixed(struct packing *packing, const struct declared *member)
{
	const struct type *type = member->type;
	uint64_t used = type->kind == TYPE_STRUCT ? 0 : type->size;
	for (size_t i = 0; i < type->member_count; i++)
		used = MAX(used, type->members[i].offset + type->members[i].type->size);
	packing->align = MAX(packing->align, member->align);
	packing->earliest = MAX(packing->earliest, member->bit / 8 + used);
	packing->latest = MAX(packing->latest, member->bit / 8 + (used ? type->size : 0));
}

static int compare_places(const void *left, const void *right)
{
	const struct movable *a = left, *b = right;
	return COMPARE(a->members->bit, b->members->bit);
}

bool packing_init(struct packing *packing, const struct type *type)
{
	*packing = (struct packing){ .align = type->over_aligned ? type->align : 1,
				     .size = type->size };
	if (type->partial || type->packed || type->is_union || type->declared_count > MOST_FIELDS)
		return false;
	for (size_t i = 0; i < type->declared_count; i++) {
		const struct declared *member = &type->declared[i];
		const struct type *own = member->type;
		bool ends = i + 1 == type->declared_count;
		/* Before C99, an array of one stood for a flexible one. */
		bool open = own->flexible || (own->element && own->size == own->element->size);
		if (member->fixed)
			add_fixed(packing, member);
		else if (!own->size && !ends) /* the program relies on the place that it marks */
			return false;
		else if (member->width && packing->fields.len && member[-1].width)
			vec_last(&packing->fields)->count++;
		else
			vec_push(&packing->fields, (struct movable){ .members = member,
								     .count = 1,
								     .last = ends && open });
	}
	/* Rust chooses the order itself, unless the struct is #[repr(C)]. */
	if (type->language == LANGUAGE_RUST)
		vec_sort(&packing->fields, compare_places);
	if (!explains(packing, packing->earliest))
		packing->earliest = packing->latest;
	if (!explains(packing, packing->latest))
		packing->latest = packing->earliest;
	return packing->fields.len && explains(packing, packing->latest);
}

void packing_deinit(struct packing *packing)
{
	vec_deinit(&packing->fields);
}

/* Whether `a` should come next rather than `b`. Both have been placed there. */
static bool goes_first(const struct movable *a, const struct movable *b)
{
	/* Bit-fields need not fill their type, so they go with the small members. */
	uint64_t a_align = a->members->width ? 1 : a->members->align;
	uint64_t b_align = b->members->width ? 1 : b->members->align;
	int order = COMPARE(a->last, b->last) ?: COMPARE(a->rank, b->rank);
	order = order ?: COMPARE(b->align, a->align) ?: COMPARE(a->offset, b->offset);
	order = order ?: COMPARE(b_align, a_align);
	return (order ?: COMPARE(a->members, b->members)) < 0;
}

/* The best of the fields from `first` on that end by `limit`, or NULL. */
static struct movable *choose(struct packing *packing, size_t first, uint64_t bit, uint64_t limit)
{
	struct movable *best = NULL;
	for (size_t i = first; i < packing->fields.len; i++) {
		struct movable *field = &packing->fields.at[i];
		place(field, bit);
		if (limit != UINT64_MAX && (field->last || field->end > limit))
			continue;
		if (!best || goes_first(field, best))
			best = field;
	}
	return best;
}

bool packing_arrange(struct packing *packing)
{
	uint64_t bit = 8 * packing->latest;
	for (size_t i = 0; i < packing->fields.len; i++) {
		struct movable *next = choose(packing, i, bit, UINT64_MAX);
		/* A hole that was asked for keeps fields apart. */
		if (!next->align)
			next = choose(packing, i, bit, next->offset) ?: next;
		struct movable chosen = *next;
		*next = packing->fields.at[i];
		bit = place(&chosen, bit);
		packing->fields.at[i] = chosen;
	}
	uint64_t least = place_all(packing, packing->earliest);
	packing->size = place_all(packing, packing->latest);
	return packing->size == least;
}

uint64_t type_reordered_size(const struct type *type)
{
	bool asked = type->over_aligned;
	for (size_t i = 0; i < type->declared_count; i++)
		asked |= type->declared[i].over_aligned;
	SCOPED(packing_deinit) struct packing packing;
	return packing_init(&packing, type) && !asked && packing_arrange(&packing)
		       ? MIN(packing.size, type->size)
		       : type->size;
}
