/* Where and when a trace was made, and what that says of a file that has no recorded build ID.
 *
 * Such a file cannot be proved to be the one that ran, so it is taken unless there is evidence
 * against it. An origin is immutable once made. */
#pragma once

#include "decode/symbol/elf_file.h"
#include "fmt/sideband.h"

enum origin_host { HOST_UNKNOWN, HOST_THIS, HOST_OTHER };

enum origin_host origin_host_of(const struct machine *machine);

struct origin {
	struct machine machine; /* no string is NULL */
	enum origin_host host;
	const char *folder; /* that holds the trace; NULL if it came through a pipe */
	/* Nanoseconds since 1970; 0 if not known. */
	int64_t ended;	 /* the recording was over by then */
	int64_t arrived; /* when the trace was put where it is, if it is a copy */
};

/* The origin's strings are kept in `strings`. */
struct origin origin_of(const struct sideband *sideband, struct strset *strings);

/* What a trace says of the executable mappings of one path. */
struct footprint {
	struct footprint_part {
		uint64_t offset, size, inode;
	} parts[8];
	size_t len;
};

void footprint_add(struct footprint *footprint, const struct mapping *mapping);

/* Why the file is not the one that was mapped, or NULL. `moved` says that it was found somewhere
 * else than at the recorded path. */
const char *origin_objection(const struct origin *origin, const struct footprint *footprint,
			     const struct elf_file *file, bool moved);

/* Whether the path is one that a distribution's packages fill. */
bool is_system_path(const char *path);
