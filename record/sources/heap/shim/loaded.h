/* The dynamic symbols and relocations of the objects that are loaded. Nothing here asks the loader
 * for more than its list, so it may be called from within malloc(). */
#pragma once

#include <link.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct object {
	uintptr_t base;
	const ElfW(Phdr) * headers;
	size_t header_count;
	const ElfW(Dyn) * dynamic;
	ElfW(Sym) * symbols;
	const char *names;
};

/* Visits those that have symbols, in the order of their loading: the program is the first. */
typedef void object_visitor(const struct object *object, void *context);
void objects_visit(object_visitor *visit, void *context);

ElfW(Sym) * object_symbols_end(const struct object *object);
bool symbol_is_function(const ElfW(Sym) * symbol);
bool object_defines(const struct object *object, const char *name);

/* Visits each word that the loader fills from a symbol. */
typedef void slot_visitor(const struct object *object, const ElfW(Sym) * symbol, uintptr_t *slot,
			  void *context);
void object_visit_slots(const struct object *object, slot_visitor *visit, void *context);

/* Makes the object's pages with these bytes writable, or else gives them back the loader's
 * protection. False if that is not allowed. */
bool object_unprotect(const struct object *object, const void *start, const void *end, bool open);

/* What follows `prefix` in `name`, or NULL. libc's functions would show in the simulation. */
static inline __attribute__((nonnull)) const char *after_prefix(const char *name,
								const char *prefix)
{
	while (*prefix)
		if (*name++ != *prefix++)
			return NULL;
	return name;
}

static inline bool same_name(const char *a, const char *b)
{
	const char *rest = after_prefix(a, b);
	return rest && !*rest;
}
