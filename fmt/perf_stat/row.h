/* A line of `perf stat` output as fields of text, and the words that its three forms share. */
#pragma once

#include "base/arena.h"
#include "base/notes.h"
#include "fmt/trace/counts.h"

#define STAT_DIGITS "0123456789"
#define STAT_BLANKS " \t"

enum { STAT_QUOTED = 100 }; /* how much of a line a message shows */

enum stat_field {
	STAT_TIME,
	STAT_PLACE,
	STAT_EVENT,
	STAT_CGROUP, /* up to here, they tell one counter from another */
	STAT_VALUE,
	STAT_UNIT,
	STAT_NOISE,    /* in percent */
	STAT_RUNNING,  /* in percent */
	STAT_RUN_TIME, /* in ns */
	STAT_SAMPLES,  /* of a retire latency */
	STAT_SUM,
	STAT_METRIC, /* perf's own result, which only shows the decimal mark */
	STAT_TEXT,   /* the command's output before a count, or a header's command */
	STAT_FAULT,  /* why the row is damaged */
	STAT_FIELDS,
};

enum stat_kind {
	STAT_OTHER,
	STAT_DOUBTFUL, /* resembles a count */
	STAT_DAMAGED,  /* surely a count, but it cannot be read */
	STAT_COUNT,
	STAT_CONTINUED, /* a blank line, or a further metric with the brackets of its count */
	STAT_HEADER,
	STAT_FOOTER, /* one of the times, in seconds */
};

struct stat_row {
	enum stat_kind kind;
	size_t line;
	const char *field[STAT_FIELDS]; /* "" where absent */
};

typedef VEC(struct stat_row) stat_rows;

struct stat_row stat_row_empty(void);

/* The forms. Fields go in the arena. */
struct stat_row stat_plain_row(const char *line, struct arena *arena);
struct stat_row stat_json_row(const char *line, struct arena *arena);
struct stat_row stat_csv_row(const char *line, const char *separator, struct arena *arena);
/* The separator with which the line is a count, sound or damaged, or NULL. A `complete` one
 * reaches to the percentage. */
const char *stat_csv_separator(const char *line, bool complete, struct arena *arena);
/* For a row that the command's last line may have run into, for lack of a line end. Cuts the
 * command's digits off its count, or makes the count unknown. */
void stat_csv_check_start(struct stat_row *row, const char *path, bool no_quotes,
			  struct notes *notes);

enum stat_place {
	STAT_NO_PLACE,
	STAT_CPU,
	STAT_CPU_GROUP, /* a core, cache, die, socket or node: the number of its CPUs follows */
	STAT_THREAD,
};

enum stat_place stat_place_kind(const char *word);
/* In perf's letter case, or NULL unless perf is known to print it. The empty unit is known. */
const char *stat_known_unit(const char *word);
/* COUNT_OK unless `text` starts with <not counted> or <not supported>. */
enum count_state stat_value_state(const char *text);
/* One of those, or a number. */
bool stat_is_value(const char *text);
/* Whether it could name an event. */
bool stat_is_name(const char *word);
/* A copy without the blanks at its ends. */
char *stat_trim(const char *text, size_t len, struct arena *arena);
