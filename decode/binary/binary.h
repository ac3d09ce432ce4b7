/* The programs, libraries and kernels that traces mention, and their symbols.
 *
 * A set holds each binary once, by build ID where there is one and else by path, so several traces
 * can share a set. Binaries are added by one thread, when timelines are built. That reads only
 * program headers: symbols are read when an address first needs them. All else here may be called
 * from any thread, and what it returns lasts as long as the set. */
#pragma once

#include "base/buffer.h"
#include "base/notes.h"
#include "decode/elf/segments.h"
#include "decode/elf/symtab.h"
#include "fmt/trace/sideband.h"

struct binary_set;
struct binary;
struct debug_info;

/* Where to look for files. The zero value is the default. */
struct binary_search {
	const char *symfs;	 /* a directory that stands for / */
	const char *buildid_dir; /* perf's build-ID cache, if not ~/.debug */
	const char *vmlinux, *kallsyms;
	str_vec source_maps; /* "OLD=NEW": source files below OLD are now below NEW */
	/* For a recorder, which has kept hold of files: the only path at which to look for this
	 * one, for the caller to free, or NULL to search as usual. */
	char *(*stand_in)(void *context, const char *path, const char *build_id);
	void *context;
};

/* Borrows the search's strings. Binaries that are missing or unusable are reported to `notes`,
 * which may be NULL. */
struct binary_set *binary_set_create(const struct binary_search *search, struct notes *notes);
void binary_set_destroy(struct binary_set *set);

/* Makes a new set one for a trace that grows: each timeline is of that same trace, later on. */
void binary_set_follow(struct binary_set *set);
/* A JIT map that has changed is then a new binary. This frees the symbols of the old ones, once no
 * timeline but the latest is left. */
void binary_set_drop_outdated(struct binary_set *set);

size_t binary_set_count(const struct binary_set *set);
/* IDs are dense, and do not depend on how threads ran. */
struct binary *binary_set_get(const struct binary_set *set, uint32_t id);

uint32_t binary_id(const struct binary *binary);
const char *binary_path(const struct binary *binary);
const char *binary_build_id(const struct binary *binary);
/* `index` is one that a site gave. */
const struct symbol *binary_symbol(struct binary *binary, uint32_t index);
/* Frees the symbols and functions that can be read from its file again. No other thread may be
 * using it. */
void binary_unload(struct binary *binary);

/* Its DWARF (see debug_info.h), opened on the first call; or NULL, which is then noted. */
struct debug_info *binary_debug_info(struct binary *binary);
/* Counts samples of which its DWARF told nothing. The note leads with the binary that has most. */
void binary_count_unexplained(struct binary *binary, uint64_t samples);

/* The machine of the first trace that mentions it. No string is NULL. */
const struct machine *binary_machine(const struct binary *binary);

enum binary_state {
	BINARY_UNUSED, /* no file, or one that was never mapped as code */
	BINARY_SAVED,  /* its names are in the trace */
	BINARY_FOUND,  /* they come from the file at `path` */
	BINARY_MISSING,
	BINARY_CHANGED, /* another file is in its place */
};

/* Each string is NULL where it does not apply. */
struct binary_status {
	enum binary_state state;
	const char *path;	/* where the file is on this machine, also if it was saved */
	const char *problem;	/* why it is not to be had, also if it was saved */
	const char *dwarf_path; /* the file that has its DWARF */
};

/* Looks for the files, but reads no symbols and adds no note. */
struct binary_status binary_status(struct binary *binary);

/* Reads the file's bytes at one of its own addresses. False if they are not to be had. */
bool binary_read(struct binary *binary, uint64_t vaddr, size_t size, struct buffer *out);

/* Takes in the segments and symbols that a trace has saved. Call it before adding its mappings. */
void binary_set_add_saved(struct binary_set *set, const struct sideband *sideband);
/* The binary that a mapping of that trace maps. */
struct binary *binary_set_add(struct binary_set *set, const struct mapping *mapping);

/* One that was never mapped, for a frame that is no code. It has one function, of the same name, at
 * address 0. */
struct binary *binary_set_add_marker(struct binary_set *set, const char *name);

const struct binary_search *binary_set_search(const struct binary_set *set);

enum binary_kind {
	BINARY_FILE,
	BINARY_ANONYMOUS, /* "anon" and "[heap]": what the kernel may call a .bss */
	BINARY_SPECIAL,	  /* "[stack]", "[vdso]" and the like */
	BINARY_KERNEL,	  /* or a module */
};

/* What stands for the heaps that a garbage collector manages. They are anonymous. */
#define JAVA_HEAP "[Java heap]"
#define V8_HEAP "[V8 heap]"
#define GO_HEAP "[Go heap]"
bool binary_is_managed_heap(const struct binary *binary);

enum binary_kind binary_kind(const struct binary *binary);
/* Empty unless it is an ELF file that was saved, or that is to be had and was mapped executable. */
const struct segments *binary_segments(const struct binary *binary);
/* Loads the symbols on the first call, which is also when a file that cannot be used is noted. */
const struct symtab *binary_symtab(struct binary *binary);
