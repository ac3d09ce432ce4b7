#include "decode/type/type.h"

bool type_is_opaque(const struct type *type)
{
	for (size_t i = 0; i < type->member_count; i++)
		if (!type->members[i].hidden)
			return false;
	return type->member_count;
}

bool type_is_linked(const struct type *type)
{
	size_t len = strlen(type->name);
	for (size_t i = 0; i < type->member_count; i++) {
		const struct type *inner = type->members[i].type;
		while (type_is_opaque(inner) && inner->member_count == 1)
			inner = inner->members[0].type;
		const char *name = inner->name;
		if (str_starts(type->members[i].name, "_vptr") ||
		    (str_starts(name, type->name) && str_starts(name + len, " *")))
			return true;
	}
	return false;
}

/* How many members have the byte, and the last of them. */
static size_t find_members(struct place place, const struct member **last)
{
	size_t count = 0;
	for (size_t i = 0; i < place.type->member_count; i++) {
		const struct member *member = &place.type->members[i];
		if (member->offset > place.offset)
			break;
		if (member_covers(member, place.offset)) {
			*last = member;
			count++;
		}
	}
	return count;
}

bool place_descend(struct place *place)
{
	const struct type *element = place->type->element;
	const struct member *member = NULL;
	if (element)
		*place = (struct place){ element, place->offset % element->size };
	else if (find_members(*place, &member) == 1)
		*place = (struct place){ member->type, place->offset - member->offset };
	else
		return false;
	return true;
}

struct place place_innermost(struct place place)
{
	while (place_descend(&place))
		;
	return place;
}

struct place place_fold(struct place place)
{
	while (place.type->element)
		place_descend(&place);
	for (struct place inner = place, outer = place; place_descend(&inner); outer = inner)
		if (outer.type->element)
			place.offset -= outer.offset - inner.offset;
	return place;
}

struct place place_unwrap(struct place place)
{
	struct place inner = place;
	bool pads = place.type->is_union && place.type->member_count == 1 &&
		    place.type->declared_count > 1;
	if (!(place.type->counted_block || pads) || !place_descend(&inner))
		return place;
	while (type_is_opaque(inner.type))
		if (!place_descend(&inner))
			return place;
	return inner.type->kind == TYPE_STRUCT ? inner : place;
}

bool place_holds(struct place place, const struct type *type)
{
	do {
		if (!place.offset && place.type->shape == type->shape)
			return true;
		for (size_t i = 0; i < place.type->base_count; i++)
			if (place.type->bases[i].offset == place.offset &&
			    place.type->bases[i].type->shape == type->shape)
				return true;
	} while (place_descend(&place));
	return false;
}

/* An address does not tell which member of a union was meant, so the first few are named. */
static void put_alternatives(struct place place, struct buffer *out)
{
	enum { MOST_NAMED = 4 };
	size_t count = 0;
	for (size_t i = 0; i < place.type->member_count && count <= MOST_NAMED; i++) {
		if (member_covers(&place.type->members[i], place.offset)) {
			buffer_puts(out, count ? "|" : ".{");
			buffer_puts(out,
				    count++ < MOST_NAMED ? place.type->members[i].name : "...");
		}
	}
	buffer_putc(out, '}');
}

/* Hidden members are left out of the path, except for the first choice among several in a library's
 * type that stands alone, such as a node of a std::map. */
bool place_put_field(struct place place, struct buffer *out)
{
	buffer_puts(out, place.type->name);
	const struct member *member = NULL;
	bool named = false, hidden = false;
	do {
		const struct type *type = place.type;
		if (type->element && !(hidden && type->element->size == 1)) {
			buffer_puts(out, "[]");
		} else if (!type->element && find_members(place, &member) == 1) {
			hidden = member->hidden && (named || type->member_count == 1 ||
						    type->is_union || type->is_descriptor);
			named |= !hidden;
			if (!hidden)
				buffer_printf(out, ".%s", member->name);
		}
	} while (place_descend(&place));
	if (place.type->kind != TYPE_STRUCT)
		return true;
	bool covered = find_members(place, &member);
	if (type_is_opaque(place.type) && (covered || named || place.type->is_descriptor))
		return true;
	if (covered)
		put_alternatives(place, out);
	else if (place.type->partial)
		return false;
	else
		buffer_puts(out, ".(padding)");
	return true;
}
