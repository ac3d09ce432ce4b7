/* How a program is used: its options, and the words that their values and its operands take.
 * --help, the man page's tables and the shells' completion are all printed from this. */
#pragma once

#include "base/cli/options.h"

struct vocabulary {
	const char *option; /* the long name; NULL stands for the first operand */
	void (*list)(struct words *out);
	/* Instead, for words that depend on what the command line has said so far. */
	void (*list_given)(const void *settings, struct words *out);
	bool commas;	   /* the value is a list of such words */
	const char *title; /* --help lists the words under it; NULL if it does not */
};

struct usage {
	const char *program;
	const struct option_table *options;
	const struct vocabulary *vocabularies;
	size_t vocabulary_count;
};

/* The operands, the options, and then the vocabularies that have a title. */
void usage_print_tables(const struct usage *usage, FILE *out);
/* The version, and each optional feature as +name or -name. */
void usage_print_version(const struct usage *usage, FILE *out);

/* Answers the two requests that come from scripts, as the first argument. False if it is neither.
 *
 * --manual           the tables as scdoc, for scripts/manpage
 * --complete WORD... what the last word can become: see usage_complete()
 *
 * `settings` starts as the program's defaults, and is released as after options_parse(). */
bool usage_serve(const struct usage *usage, int argc, char **argv, void *settings, FILE *out);

/* Completes the last of argv[1..]. The first line is "KIND NUMBER":
 *
 * words N, list N      "NAME<tab>HELP" lines follow, which may replace the word from byte N on.
 *                      A list goes on after a comma or an =, so no space should follow.
 * files N, dirs N      a path begins at byte N.
 * command N            another program's command line begins at argv[N]. */
void usage_complete(const struct usage *usage, int argc, char **argv, void *settings, FILE *out);
