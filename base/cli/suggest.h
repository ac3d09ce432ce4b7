/* The words that may stand in some place on the command line, and which of them a mistyped word
 * was meant to be. The same list serves an error message, --help and the shells' completion. */
#pragma once

#include "base/arena.h"
#include "base/vec.h"

struct listed_word {
	const char *name;
	const char *help;     /* may be NULL */
	const char *operands; /* what follows the name in --help; may be NULL */
};

/* The zero value is empty. Strings are borrowed, or else kept in `arena`. */
struct words {
	VEC(struct listed_word) list;
	struct arena arena;
};

void words_deinit(struct words *words);
void words_add(struct words *words, const char *name, const char *help);
/* Adds a copy of each part of `text`. */
void words_add_split(struct words *words, const char *text, const char *separators);
/* "a, b, c". It lasts as long as `words`. */
const char *words_join(struct words *words);

/* An edit adds, drops or changes a letter, or swaps two neighbours. Letter case does not count. */
bool suggest_within_edits(const char *typed, const char *name, size_t edits);
/* " (did you mean a, b?)" with the closest words, or "" if none is close. Letter case does not
 * count. It lasts as long as `words`. */
const char *suggest_word(const char *typed, struct words *words);
