/* What binary.c and binary_set.c share. */
#pragma once

#include <pthread.h>

#include "decode/binary/debug_info.h"
#include "decode/binary/locate.h"
#include "decode/binary/missing.h"
#include "decode/binary/symbol_loader.h"

struct binary {
	struct binary_set *set;
	uint32_t id;
	enum binary_kind kind;
	const char *path, *build_id;
	str_vec other_paths; /* where else files with its build ID were mapped from */

	const struct recording *recording; /* of the first trace that mentions it */
	struct code_mappings *mapped;	   /* in that trace, if it ran it without a build ID */

	size_t saved_by; /* the last trace that saved its segments, counting from 1 */
	bool has_saved_symbols;
	bool needs_file; /* a trace ran it and did not save it */
	struct segments segments;
	VEC(struct symbol_loader *) loaders;

	pthread_mutex_t lock; /* for what follows, until `loaded` */
	bool loaded;
	struct symtab symtab;
	bool examined, dwarf_sought, unwind_sought;
	VEC(struct span) unwound; /* the functions in .eh_frame, by address */
	struct debug_info *debug_info;
	struct binary_status status;
	struct arena texts; /* of the status */
};

/* A path that the current trace ran without a build ID. */
struct unproven {
	struct code_mappings mapped;
	const char *identity; /* the file that it was matched with, or why there is none */
};

struct binary_set {
	struct binary_search search;
	struct notes *notes;
	VEC(struct binary *) binaries;
	struct strset keys; /* by ID */
	struct strset strings;
	struct buffer key;
	size_t traces;
	struct arena arena;
	const struct recording *recording; /* of the current trace */
	struct strset unproven_paths;
	VEC(struct unproven) unproven; /* by the path's ID */
	struct missing_binaries missing;
};

struct wanted binary_wanted(const struct binary *binary);
struct error *binary_open_file(const struct binary *binary, struct elf_file *file);
