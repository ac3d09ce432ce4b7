/* Interned strings: each distinct text is kept once, at a fixed address, under a dense ID in the
 * order of arrival. The zero value is an empty set. Not for several threads at once. */
#pragma once

#include "base/arena.h"
#include "base/vec.h"

#define STRSET_ABSENT SIZE_MAX

struct strset {
	str_vec strings; /* by ID */
	struct arena arena;
	uint32_t *slots; /* ID + 1; 0 is free */
	size_t mask;
};

void strset_deinit(struct strset *set);
/* The ID of the `len` bytes at `text`, which hold no NUL. */
size_t strset_id(struct strset *set, const char *text, size_t len);
size_t strset_find(const struct strset *set, const char *text);
/* The same two where letter case does not matter. Such a set has its texts in lower case. */
size_t strset_caseless_id(struct strset *set, const char *text);
size_t strset_caseless_find(const struct strset *set, const char *text);
/* False if the set had it already. */
bool strset_add(struct strset *set, const char *text);
/* The set's own copy. */
const char *strset_keep_n(struct strset *set, const char *text, size_t len);
const char *strset_keep(struct strset *set, const char *text);
