/* Command lines, described by a table that serves parsing and --help alike. A row says where in
 * the program's settings struct its value goes. Stored strings point into argv. */
#pragma once

#include <stdio.h>

#include "base/cli/suggest.h"
#include "base/error.h"

enum option_type {
	OPTION_HEADING, /* no option: `help` is the title of the rows that follow */
	OPTION_FLAG,	/* bool */
	OPTION_STRING,	/* const char * */
	OPTION_STRINGS, /* str_vec: one item each time it is given, which `parse` may check */
	OPTION_U64,	/* uint64_t */
	OPTION_COUNT,	/* uint64_t above 0, so that 0 means "not given" */
	OPTION_DOUBLE,	/* double, not negative */
	OPTION_RANGES,	/* u64_vec, from "0-3,8" */
	OPTION_CHOICE,	/* an enum: the index of the value in `arg`, which is "a|b|c" */
	OPTION_CUSTOM,	/* whatever `parse` makes of it */
};

struct option_spec {
	const char *name; /* without dashes */
	char letter;	  /* or 0 */
	enum option_type type;
	size_t offset;
	const char *arg;  /* the value's name in --help; NULL if it takes none */
	const char *help; /* NULL hides the row: an alias */
	struct error *(*parse)(const char *text, void *field);
};

struct option_table {
	const struct option_spec *rows;
	size_t count;
	bool stop_at_operand; /* what follows the first operand belongs to another program */
};

/* Fills `settings`, and appends what is not an option to `operands`. */
struct error *options_parse(const struct option_table *table, int argc, char **argv, void *settings,
			    str_vec *operands);
/* Frees the vectors that options_parse() filled. */
void options_release(const struct option_table *table, void *settings);

/* Both give NULL where there is no such option. A name may be cut short while it stays unique. */
const struct option_spec *options_lettered(const struct option_table *table, int letter);
const struct option_spec *options_named(const struct option_table *table, const char *name,
					size_t len);
/* Adds "--name" for each option that --help shows. */
void options_list(const struct option_table *table, struct words *out);
/* The error for `text`, which is not a list of some of `choices`: "a,b". */
ERROR_MAKER struct error *options_bad_list(const char *choices, const char *text);
