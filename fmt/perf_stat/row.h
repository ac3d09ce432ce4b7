/* A line of `perf stat` output as fields of text, and the words that all its syntaxes share. */
#pragma once

#include "base/arena.h"
#include "fmt/trace/counts.h"

#define STAT_DIGITS "0123456789"

enum stat_field {
	STAT_TIME,
	STAT_PLACE,
	STAT_VALUE,
	STAT_UNIT,
	STAT_EVENT,
	STAT_CGROUP,
	STAT_NOISE,    /* in percent */
	STAT_RUNNING,  /* in percent */
	STAT_RUN_TIME, /* in ns */
	STAT_METRIC,   /* perf's own result, which only shows the decimal mark */
	STAT_SAMPLES,  /* of a retire latency */
	STAT_SUM,
	STAT_FORM,  /* the options that give this syntax: "", "-j", "-x;" */
	STAT_TEXT,  /* what a message should quote: text that was passed over, or a header's command
		     */
	STAT_FAULT, /* why the row is damaged */
	STAT_FIELDS,
};

/* Up to STAT_COUNT, in order of how well a syntax fits the line. */
enum stat_kind {
	STAT_OTHER,
	STAT_DOUBTFUL, /* not a count, but it may have been meant as one */
	STAT_DAMAGED,  /* surely meant as a count */
	STAT_LOOSE,    /* a count, unless the file has better ones: then the command's output */
	STAT_COUNT,
	STAT_CONTINUED, /* a further metric, which may carry the brackets of the count before it */
	STAT_STARTED,	/* the comment with which -o opens a run */
	STAT_HEADER,
	STAT_FOOTER, /* one of the times, in seconds */
};

struct stat_row {
	enum stat_kind kind;
	size_t line;
	const char *field[STAT_FIELDS]; /* "" where absent */
};

typedef VEC(struct stat_row) stat_rows;

struct stat_row stat_row_empty(const char *form);

/* The syntaxes. A line has no white space but spaces and tabs, and fields go in the arena. */

/* `in_table` says that the line is between a header and its footer. */
struct stat_row stat_plain_row(const char *line, bool in_table, struct arena *arena);
/* Finds the separator, trying `likely` first. */
struct stat_row stat_separated_row(const char *line, const char *likely, struct arena *arena);
/* Reads the next object and moves `text` past it, or to NULL if there is none. */
struct stat_row stat_json_row(const char **text, struct arena *arena);

enum stat_place {
	STAT_NO_PLACE,
	STAT_CPU,
	STAT_CPU_GROUP, /* a core, cache, die, socket or node: the number of its CPUs follows */
	STAT_THREAD,
};

enum stat_place stat_place_kind(const char *word);

struct stat_unit {
	const char *name;
	double scale;
};

/* NULL unless perf is known to print it. The empty unit is known. */
const struct stat_unit *stat_unit_find(const char *word);
/* COUNT_OK unless `text` starts with <not counted> or <not supported>. */
enum count_state stat_value_state(const char *text);
/* Whether it could name an event at all. */
bool stat_is_name(const char *word);
/* Whether it is spelt as events are and ordinary words are not. */
bool stat_is_event(const char *word);
/* A copy without the spaces and tabs at its ends. */
char *stat_trim(const char *text, size_t len, struct arena *arena);
