/* Finding, on this machine, the file that a trace means. */
#pragma once

#include "decode/symbol/binary.h"
#include "decode/symbol/elf_file.h"

/* Opens the file that was mapped as `path`. If a build ID was recorded, a file with another one is
 * an error. */
struct error *locate_binary(const struct binary_search *search, const char *path,
			    const char *build_id, struct elf_file *file);
