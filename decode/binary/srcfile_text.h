/* The text of source files, each read once. Not for several threads at once. */
#pragma once

#include <time.h>

#include "decode/binary/srcline.h"

/* The zero value, with the first three members set, is ready. They are borrowed. */
struct srcfile_texts {
	struct binary *binary; /* whose DWARF names the files */
	const struct binary_search *search;
	struct notes *notes; /* told of files that are missing, or newer than the binary */
	/* A file that is newer than the binary, or than `recorded` if that is set, gives no text.
	 */
	bool only_unchanged;
	struct timespec recorded;

	bool any_outdated; /* some file was such */
	struct strset paths;
	VEC(str_vec) lines; /* by ID in `paths` */
	struct arena arena;
};

void srcfile_texts_deinit(struct srcfile_texts *texts);

/* The whole path of a frame's file, or NULL. Equal paths are the same pointer. */
const char *srcfile_texts_path(struct srcfile_texts *texts, const struct srcline_frame *frame);
/* A line of such a path, counted from 1, with spaces for tabs; or NULL. */
const char *srcfile_texts_line(struct srcfile_texts *texts, const char *path, uint64_t line);
