/* MiniDebugInfo: the symbols that Fedora and Android keep in a stripped binary, as an xz-compressed
 * ELF file in the section .gnu_debugdata. */
#pragma once

#include "decode/elf/elf_file.h"
#include "decode/elf/symtab.h"

/* Adds nothing if there is no such section or it is damaged. Fails only in a build without liblzma.
 */
struct error *minidebug_read_symbols(const struct elf_file *file, struct symtab *table);
