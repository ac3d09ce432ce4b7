/* The programs, libraries and kernels that traces mention, and their symbols.
 *
 * A set holds each binary once, by build ID where there is one and else by path, so several traces
 * can share a set. Binaries are added by one thread, when timelines are built. A binary's file is
 * read when an address first needs it. All else here may be called from any thread, and what it
 * returns lasts as long as the set. */
#pragma once

#include "base/notes.h"
#include "fmt/sideband.h"

struct binary_set;
struct binary;

struct symbol {
	uint64_t vaddr, size; /* in the binary's own addresses */
	const char *name;     /* as in the binary: not demangled */
};

/* Where to look for files. The zero value is the default. */
struct binary_search {
	const char *symfs; /* a directory that stands for / */
};

/* Binaries that are missing or unusable are reported to `notes`, which may be NULL. */
struct binary_set *binary_set_create(const struct binary_search *search, struct notes *notes);
void binary_set_destroy(struct binary_set *set);

size_t binary_set_count(const struct binary_set *set);
/* IDs are dense, and do not depend on how threads ran. */
struct binary *binary_set_get(const struct binary_set *set, uint32_t id);

uint32_t binary_id(const struct binary *binary);
const char *binary_path(const struct binary *binary);
const char *binary_build_id(const struct binary *binary);
/* `index` is one that a site gave. */
const struct symbol *binary_symbol(struct binary *binary, uint32_t index);
