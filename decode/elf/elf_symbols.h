/* What an ELF file says about its segments, functions and variables. */
#pragma once

#include "decode/elf/elf_file.h"
#include "decode/elf/segments.h"
#include "decode/elf/symtab.h"

void elf_read_segments(const struct elf_file *file, struct segments *segments);
/* Adds the symbols of .symtab, or else those of .dynsym. What is damaged is left out. `binary` has
 * the contents that they name: it is `file`, unless that is a debug file. */
void elf_read_symbols(const struct elf_file *file, const struct elf_file *binary,
		      struct symtab *table);
