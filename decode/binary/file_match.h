/* Whether a file without a recorded build ID is the one that ran, by where and when the trace was
 * made.
 *
 * Such a file cannot be proved to be the one that ran, so it is taken unless there is evidence
 * against it. A `struct recording` is immutable once made. */
#pragma once

#include "decode/elf/elf_file.h"
#include "fmt/trace/sideband.h"

enum recording_host { HOST_UNKNOWN, HOST_THIS, HOST_OTHER };

enum recording_host host_of(const struct machine *machine);

struct recording {
	struct machine machine; /* no string is NULL */
	enum recording_host host;
	const char *folder; /* that holds the trace; NULL if it came through a pipe */
	/* Nanoseconds since 1970; 0 if not known. */
	int64_t ended;	 /* the recording was over by then */
	int64_t arrived; /* when the trace was put where it is, if it is a copy */
};

/* The recording's strings are kept in `strings`. */
struct recording recording_of(const struct sideband *sideband, struct strset *strings);

/* What a trace says of the executable mappings of one path. */
struct code_mappings {
	struct code_mapping {
		uint64_t offset, size, inode;
	} parts[8];
	size_t len;
};

void code_mappings_add(struct code_mappings *mapped, const struct mapping *mapping);

/* Why the file is not the one that was mapped, or NULL. `moved` says that it was found somewhere
 * else than at the recorded path. */
const char *file_mismatch(const struct recording *recording, const struct code_mappings *mapped,
			  const struct elf_file *file, bool moved);

/* Whether the path is one that a distribution's packages fill. */
bool is_system_path(const char *path);
