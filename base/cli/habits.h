/* What people type out of habit from another program.
 *
 * A table says what becomes of each such option: it turns into one of ours, or is dropped because
 * it asks for what is done anyway, or is refused with advice. The command line is rewritten before
 * it is parsed, so the parser, --help and completion know only our own options. */
#pragma once

#include "base/cli/options.h"

struct habit {
	/* Where it holds, with commas between them; NULL is everywhere. */
	const char *commands;
	const char *name; /* without dashes; or NULL */
	char letter;	  /* or 0 */
	/* An optional value is one in the same word. */
	enum { HABIT_FLAG, HABIT_VALUE, HABIT_OPTIONAL } takes;
	/* What takes its place; the value is added if it ends in "=". "" drops it, and "%s" makes
	 * the value an operand. NULL refuses it. */
	const char *ours;
	const char *advice;
	/* An option of ours by that name or letter goes first, unless this accepts the text that
	 * follows, which is "" at the end of the line. */
	bool (*applies)(const char *next);
	const char *words; /* in its place: the text is among these, as for habit_all_among() */
};

struct habits {
	const struct option_table *options;
	const struct habit *rows;
	size_t count;
};

/* The zero value is empty. */
struct translation {
	str_vec argv;
	struct arena arena;
	/* Places in the line as it was typed. */
	u64_vec operands; /* before any "--" */
	size_t dashes;	  /* 0 without them */
};

/* The command line, in a vector for the caller to change and to free. */
str_vec habits_copy_line(int argc, char **argv);
/* Replaces `out`. It goes on after a refusal, and returns the first. */
struct error *habits_translate(const struct habits *habits, const char *command,
			       const str_vec *typed, struct translation *out);
void translation_deinit(struct translation *translation);

/* For `applies`. */
bool habit_always(const char *next);
bool habit_if_number(const char *next);
bool habit_unless_number(const char *next);
/* Both are lists with commas. An empty `next` is among none. */
bool habit_all_among(const char *words, const char *next);
