/* A binary's DWARF, open through libdw, with an index from addresses to functions.
 *
 * Opening reads only each unit's address ranges; a unit's functions are indexed when an address
 * first falls in it. No descriptor stays open. libdw is not thread-safe, so the handle and every
 * Dwarf_Die from it may be used only while it is locked. Strings from it last as long as it does.
 */
#pragma once

#include <elfutils/libdw.h>

#include "decode/binary/binary.h"
#include "decode/elf/elf_file.h"

/* `file` has the DWARF, and stays the caller's. binary_debug_info() is the usual way to get one. */
struct error *debug_info_create(const struct elf_file *file, const struct binary_search *search,
				struct debug_info **out);
void debug_info_destroy(struct debug_info *info);

Dwarf *debug_info_lock(struct debug_info *info);
void debug_info_unlock(struct debug_info *info);
/* The root of a unit's entries, which may be in a .dwo file. Needs the lock. */
Dwarf_Die debug_info_entries(struct debug_info *info, Dwarf_Die unit);

enum { DEBUG_MOST_SCOPES = 256 };

/* What encloses an instruction. */
struct debug_scopes {
	Dwarf_Die unit; /* has the line table */
	/* From the function inwards: inlined calls and blocks. There are none in assembly code. */
	Dwarf_Die at[DEBUG_MOST_SCOPES];
	size_t len;
};

/* False if no unit has the address, which is one of the binary's own. Needs the lock. */
bool debug_info_scopes(struct debug_info *info, uint64_t vaddr, struct debug_scopes *scopes);
