#include "fmt/perf_stat/glued.h"

#include <math.h>

#include "fmt/perf_stat/number.h"

enum { QUOTED = 100 };

/* A clock counts the time for which it runs, so its run time tells where its count starts. NULL if
 * the row is no such one. */
static const char *clock_count(const struct stat_row *row)
{
	const char *event = row->field[STAT_EVENT];
	double msec = stat_number_ungrouped(row->field[STAT_RUN_TIME]) / 1e6;
	if ((!str_starts(event, "task-clock") && !str_starts(event, "cpu-clock")) || !(msec >= 0.1))
		return NULL;
	/* Later versions of perf print it in ns. */
	double in_msec = str_eq(row->field[STAT_UNIT], "msec") ? 1 : 1e-6;
	for (const char *at = row->field[STAT_VALUE]; strspn(at, STAT_DIGITS); at++)
		if ((*at != '0' || strspn(at, STAT_DIGITS) == 1) &&
		    fabs(stat_number_ungrouped(at) * in_msec - msec) < 0.01 + msec / 100)
			return at;
	return NULL;
}

void stat_unglue(struct stat_row *row, const char *path, bool no_quotes, struct notes *notes)
{
	const char *text = row->field[STAT_TEXT], *value = row->field[STAT_VALUE];
	const char *quote = no_quotes ? "..." : text;
	bool starts_row = !*row->field[STAT_TIME] && !*row->field[STAT_PLACE] &&
			  stat_value_state(value) == COUNT_OK;
	const char *count = starts_row ? clock_count(row) : NULL;
	/* A number seldom follows a word or a sentence directly. */
	if (starts_row && !count && *text && strchr(" \t=:#$/([,_", text[strlen(text) - 1])) {
		notes_add(
			notes,
			"%s:%zu: the count of %s is unknown, as the command's output ran into it: "
			"some digits of '%.*s%s' may be the command's; use perf stat -o FILE",
			path, row->line, row->field[STAT_EVENT], QUOTED, quote, value);
		row->field[STAT_VALUE] = "<not counted>";
		row->field[STAT_RUNNING] = "";
		return;
	}
	row->field[STAT_VALUE] = count = count ?: value;
	if (*text || count != value)
		notes_add(notes,
			  "%s:%zu: '%.*s%.*s' was taken for the command's output, and %s for the "
			  "count of %s",
			  path, row->line, QUOTED, quote, (int)(count - value), value, count,
			  row->field[STAT_EVENT]);
}
