#include "decode/elf/die_walk.h"

Dwarf_Die *die_walk_next(struct die_walk *walk, bool enter)
{
	Dwarf_Die *die = &walk->path[walk->depth];
	const void *previous = die->addr;
	if (enter && walk->depth < DIE_WALK_DEEPEST && dwarf_child(die, die + 1) == 0)
		return &walk->path[++walk->depth];
	for (; walk->depth; walk->depth--, die--)
		if (dwarf_siblingof(die, die) == 0)
			return (const void *)die->addr > previous ? die : NULL;
	return NULL;
}

const char *die_text(Dwarf_Die *die, unsigned name)
{
	Dwarf_Attribute attribute;
	return dwarf_formstring(dwarf_attr_integrate(die, name, &attribute));
}

bool die_number(Dwarf_Die *die, unsigned name, uint64_t *out)
{
	Dwarf_Attribute attribute;
	return dwarf_formudata(dwarf_attr_integrate(die, name, &attribute), out) == 0;
}

bool die_follow(Dwarf_Die *die, unsigned name, Dwarf_Die *out)
{
	Dwarf_Attribute attribute;
	return dwarf_formref_die(dwarf_attr_integrate(die, name, &attribute), out);
}
