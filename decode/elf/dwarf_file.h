/* One ELF file opened for libdw, without a descriptor.
 *
 * Unlike an elf_file it is mapped, since libdw would otherwise read every section in full, and
 * samples touch little of a large program's. */
#pragma once

#include <elfutils/libdw.h>

#include "base/vec.h"
#include "decode/elf/elf_file.h"

struct dwarf_file {
	Dwarf *dwarf; /* NULL while closed, as in the zero value */
	Elf *elf;
	char *path;	      /* without symbolic links, or NULL */
	VEC(void *) sections; /* those that we decompressed */
};

/* `file` stays the caller's, and may be closed afterwards. Close `out` after a failure too. */
struct error *dwarf_file_open(const struct elf_file *file, struct dwarf_file *out);
/* The same for .debug_frame alone, which is read and not mapped. */
struct error *dwarf_file_open_frames(const struct elf_file *file, struct dwarf_file *out);
void dwarf_file_close(struct dwarf_file *file);

/* The root of a unit's entries: with -gsplit-dwarf it is in a .dwo or .dwp file, and otherwise, or
 * if that is not to be had, it is `unit` itself. Never ask libdw for a split unit directly, as it
 * opens whatever the DWARF names. */
Dwarf_Die dwarf_file_entries(const struct dwarf_file *file, Dwarf_Die unit);
/* Whether it has a .gnu_debugaltlink, which libdw follows unless it is given that file. */
bool dwarf_links_on(Dwarf *dwarf);
