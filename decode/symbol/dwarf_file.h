/* One ELF file opened for libdw, without a descriptor.
 *
 * Unlike an elf_file it is mapped, since libdw would otherwise read every section in full, and
 * samples touch little of a large program's. */
#pragma once

#include <elfutils/libdw.h>

#include "base/vec.h"
#include "decode/symbol/elf_file.h"

struct dwarf_file {
	Dwarf *dwarf; /* NULL while closed, as in the zero value */
	Elf *elf;
	VEC(void *) sections; /* those that we decompressed */
};

/* `file` stays the caller's, and may be closed afterwards. Close `out` after a failure too. */
struct error *dwarf_file_open(const struct elf_file *file, struct dwarf_file *out);
void dwarf_file_close(struct dwarf_file *file);
