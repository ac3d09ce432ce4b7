/* Finding, on this machine, the file that a trace means. Nothing is fetched from a network. */
#pragma once

#include "decode/binary/binary.h"
#include "decode/binary/file_match.h"

/* What is known of the file that is looked for. */
struct wanted {
	const struct binary_search *search;
	const struct recording *recording;
	const char *path, *build_id;	    /* as recorded; the build ID may be "" */
	const struct code_mappings *mapped; /* stands in for a build ID; may be NULL */
};

/* Opens the file that was mapped: at its path, in a build-ID cache, or where it may have moved to.
 * A failure is that of the recorded path, with ERR_FORMAT if another file is there now. */
struct error *locate_binary(const struct wanted *wanted, struct elf_file *file);

/* Opens the file at the path if it has that build ID. */
bool locate_build(struct elf_file *file, const char *build_id, const char *path_format, ...)
	PRINTF_LIKE(3, 4);
/* Looks in the directories that are indexed by build ID, for a binary or its separate debug file.
 */
enum locate_part { LOCATE_BINARY, LOCATE_DEBUG };
bool locate_by_build_id(const struct binary_search *search, const char *build_id,
			enum locate_part part, struct elf_file *file);

/* The path of a file that perf's cache keeps for a build ID, for the caller to free; or NULL. */
char *locate_in_cache(const struct binary_search *search, const char *build_id, const char *name);
bool locate_same_build(const char *recorded, const char *found);

/* What precedes every absolute path: --symfs, or "". */
static inline const char *search_root(const struct binary_search *search)
{
	return search->symfs ? search->symfs : "";
}
