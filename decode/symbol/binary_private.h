/* What binary.c and binary_set.c share. */
#pragma once

#include <pthread.h>

#include "decode/symbol/absences.h"
#include "decode/symbol/debug_info.h"
#include "decode/symbol/locate.h"
#include "decode/symbol/supplier.h"

struct binary {
	struct binary_set *set;
	uint32_t id;
	enum binary_kind kind;
	const char *path, *build_id;
	str_vec other_paths; /* where else files with its build ID were mapped from */

	const struct origin *origin; /* of the first trace that mentions it */
	struct footprint *footprint; /* in that trace, if it ran it without a build ID */

	size_t saved_by; /* the last trace that saved its segments, counting from 1 */
	bool has_saved_symbols;
	bool needs_file; /* a trace ran it and did not save it */
	struct layout layout;
	VEC(struct supplier *) suppliers;

	pthread_mutex_t lock; /* for what follows, until `loaded` */
	bool loaded;
	struct symtab symtab;
	bool examined, dwarf_sought;
	struct debug_info *debug_info;
	struct binary_status status;
	struct arena texts; /* of the status */
};

/* A path that the current trace ran without a build ID. */
struct unproven {
	struct footprint footprint;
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
	const struct origin *origin; /* of the current trace */
	struct strset unproven_paths;
	VEC(struct unproven) unproven; /* by the path's ID */
	struct absences absences;
};

struct wanted binary_wanted(const struct binary *binary);
struct error *binary_open_file(const struct binary *binary, struct elf_file *file);
