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
