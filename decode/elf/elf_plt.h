/* Names for the stubs through which code calls other binaries: "memcpy@plt".
 *
 * Linkers order and size their stubs differently, so each is decoded to find the slot that it jumps
 * through, and takes its name from that slot's relocation. For x86-64 and aarch64. */
#pragma once

#include "decode/elf/elf_file.h"
#include "decode/elf/symtab.h"

/* Call it after the other symbols were added: a stub for an ifunc is named after its resolver. */
void elf_read_plt(const struct elf_file *file, struct symtab *table);
