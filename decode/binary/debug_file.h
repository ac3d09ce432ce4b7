/* What was stripped from a binary and put in a file of its own.
 *
 * Such a file counts only if its build ID matches, or else the checksum in the binary's
 * .gnu_debuglink. In these, `binary` is what locate_binary() gave, and is closed if that failed. */
#pragma once

#include "decode/binary/locate.h"

enum debug_content { DEBUG_SYMBOLS, DEBUG_DWARF, DEBUG_FRAMES };

bool debug_file_has(const struct elf_file *file, enum debug_content content);
/* Opens another file than `binary` that has the content. */
bool debug_file_open(const struct wanted *wanted, const struct elf_file *binary,
		     enum debug_content content, struct elf_file *out);
/* Opens the file in which dwz put what `file` shares with others, given .gnu_debugaltlink's fields.
 */
bool debug_file_open_shared(const struct binary_search *search, const struct elf_file *file,
			    const char *name, const char *build_id, struct elf_file *out);

/* Adds the symbols from the binary, its debug file or MiniDebugInfo, and its PLT. */
void debug_file_read_symbols(const struct wanted *wanted, const struct elf_file *binary,
			     struct notes *notes, struct symtab *table);
/* The segments of a binary of which only the debug file is left, given a mapping of its code. */
void debug_file_read_segments(const struct wanted *wanted, const struct mapping *code,
			      struct segments *segments);
