/* The inside of binaries and their set, for the files of this folder. */
#pragma once

#include <pthread.h>

#include "decode/binary/debug_info.h"
#include "decode/binary/locate.h"
#include "decode/binary/missing.h"
#include "decode/elf/kallsyms.h"

/* Loads symbols that are in no ordinary file: a kernel's list, the vDSO, a JIT map. It is asked
 * once, on any thread, when an address first needs a name, so its context lies in the set's arena.
 */
struct symbol_loader {
	/* A failure is noted as the reason why there are no symbols. */
	struct error *(*load)(void *context, struct symtab *table);
	void *context;
};

struct binary {
	struct binary_set *set;
	uint32_t id;
	enum binary_kind kind;
	struct wanted file;  /* as the first trace that mentions it has it */
	str_vec other_paths; /* where else files with its build ID were mapped from */

	size_t saved_by; /* the last trace that saved its segments, counting from 1 */
	bool has_saved_symbols;
	bool needs_file; /* a trace ran it and did not save it */
	struct segments segments;
	VEC(struct symbol_loader) loaders; /* the first that works is used */
	struct binary *successor;	   /* see binary_set_succeed() */
	bool outdated;

	pthread_mutex_t lock; /* for what follows, until `loaded` */
	bool loaded;
	struct symtab symtab;
	bool examined, dwarf_sought, unwind_sought;
	VEC(struct span) unwound; /* the functions in .eh_frame, by address */
	struct debug_info *debug_info;
	struct frame_table *frames;
	struct binary_status status;
	struct arena texts; /* of the status */
};

/* A path that the current trace ran without a build ID. */
struct unproven {
	struct code_mappings mapped;
	const char *identity; /* the file that it was matched with, or why there is none */
};

/* The list that a trace's kernel and modules share. It is read when the first of them needs it. */
struct kernel_list {
	pthread_mutex_t lock;
	struct kallsyms symbols;
	bool is_running;
	struct error *failure;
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
	struct recording *recording; /* of the current trace */
	struct strset saved_paths;   /* of the binaries whose symbols it holds */
	struct strset unproven_paths;
	VEC(struct unproven) unproven; /* by the path's ID */
	VEC(struct kernel_list *) kernel_lists;
	struct missing_binaries missing;
	bool follows;	       /* see binary_set_follow() */
	struct kernel *kernel; /* of the current trace */
	/* The file that bytes were last read from stays open, since reads come in runs. */
	struct {
		pthread_mutex_t lock;
		const struct binary *binary;
		struct elf_file file;
	} reading;
};

static inline bool binary_set_has_saved(const struct binary_set *set, const char *path)
{
	return strset_find(&set->saved_paths, path) != STRSET_ABSENT;
}

/* A binary without a build ID that only the current trace has. Its later mappings find it too. */
struct binary *binary_set_add_private(struct binary_set *set, const char *path);
/* A new private binary of the same path. It becomes the `successor` of `first`. */
struct binary *binary_set_succeed(struct binary *first);
/* False if the binary has its loader from an earlier timeline of the same trace. */
static inline bool binary_takes_loader(const struct binary *binary)
{
	return !binary->set->follows || !binary->loaders.len;
}
struct error *binary_open_file(const struct binary *binary, struct elf_file *file);
