/* Where in the source an instruction came from, by its binary's DWARF. Any thread may ask. */
#pragma once

#include <elfutils/libdw.h>

#include "decode/binary/binary.h"

/* The strings last as long as the binary, and are NULL if not known. */
struct srcline_frame {
	const char *function; /* not demangled */
	const char *file;     /* as the compiler gave it: absolute, or relative to `folder` */
	const char *folder;   /* where the compiler ran */
	uint64_t line;	      /* 0 if not known */
};

typedef VEC(struct srcline_frame) srcline_frames;

/* Replaces `frames` with those of a site's `vaddr`, innermost first: the instruction's own line,
 * then the line of each inlined call that led to it. False if there are none. */
bool srcline_find(struct binary *binary, uint64_t vaddr, srcline_frames *frames);

/* A frame's file as one path without "." and "..", for the caller to free. `folder` may be NULL. */
char *srcfile_path(const char *folder, const char *file);
/* Adds srcfile_path() of every file that the binary's DWARF mentions. */
void srcfile_list(struct binary *binary, struct strset *paths);
/* Where a variable or function is declared. Needs the lock of the binary's debug_info. */
struct srcline_frame srcline_declaration(Dwarf_Die *die);
