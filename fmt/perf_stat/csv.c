/* The rows of `perf stat -x`:
 *
 *   [time] [place [cpus]] value unit event [cgroup] [noise%] run-time running% metric metric-unit
 *
 * perf quotes nothing, so an event, a thread's name or a decimal comma may be cut in two, and the
 * command's unfinished line may come first. The event is therefore found first, by what surrounds
 * it, and the rest is read outwards from there. */
#include <ctype.h>
#include <math.h>

#include "base/buffer.h"
#include "fmt/perf_stat/number.h"
#include "fmt/perf_stat/row.h"

enum { MOST_CELLS = 64, LONGEST_SEPARATOR = 16, LONGEST_ROW = 2048 };

struct cells {
	const char *at[MOST_CELLS];
	size_t len;
	const char *separator;
	struct arena *arena;
};

static const char *cell(const struct cells *cells, size_t index)
{
	return index < cells->len ? cells->at[index] : "";
}

static void split(const char *line, struct cells *cells)
{
	const char *padding = strchr(cells->separator, ' ') ? "" : " ";
	for (line += strspn(line, " "); line && cells->len < MOST_CELLS; cells->len++) {
		line += strspn(line, padding);
		const char *quote = *line == '"' ? strchr(line + 1, '"') : NULL;
		const char *whole = stat_value_state(line) != COUNT_OK ? strchr(line, '>') : quote;
		const char *next = strstr(whole ?: line, cells->separator);
		const char *start = line + !!quote, *end = quote ?: next ?: line + strlen(line);
		cells->at[cells->len] = stat_trim(start, end - start, cells->arena);
		line = next ? next + strlen(cells->separator) : NULL;
	}
}

static const char *join(const struct cells *cells, size_t first, size_t end)
{
	SCOPED(buffer_deinit) struct buffer text = { 0 };
	for (size_t i = first; i < end; i++)
		buffer_printf(&text, "%s%s", i > first ? cells->separator : "", cell(cells, i));
	return arena_strdup(cells->arena, buffer_str(&text));
}

/* Whether this cell and the next could be a number with two decimals, cut at its comma. */
static bool is_cut_number(const struct cells *cells, size_t index, const char *suffix)
{
	const char *fraction = cell(cells, index + 1);
	return str_eq(cells->separator, ",") && stat_is_digits(cell(cells, index)) &&
	       strspn(fraction, STAT_DIGITS) == 2 && str_eq(fraction + 2, suffix);
}

static const char *without_percent(const char *text, struct arena *arena)
{
	return stat_trim(text, strlen(text) - str_ends(text, "%"), arena);
}

/* From the noise on. Any number of columns may be missing at the end. */
static bool read_tail(const struct cells *cells, size_t at, struct stat_row *row)
{
	size_t end = at + (is_cut_number(cells, at, "%") ? 2 : str_ends(cell(cells, at), "%"));
	row->field[STAT_NOISE] = without_percent(join(cells, at, end), cells->arena);
	const char *run_time = row->field[STAT_RUN_TIME] = cell(cells, end);
	at = end + 1;
	bool cut = is_cut_number(cells, at, "") && !stat_is_name(cell(cells, at + 2));
	const char *running = without_percent(join(cells, at, at + 1 + cut), cells->arena);
	row->field[STAT_RUNNING] = running;
	return (*run_time ? stat_is_number(run_time) : !*running) &&
	       (!*running || stat_number_ungrouped(running) <= 100);
}

static bool read_event_and_tail(const struct cells *cells, size_t first, struct stat_row *row)
{
	/* Terms lie between two slashes. A breakpoint's length follows a lone one. */
	size_t end = first + 1;
	const char *slash = strchr(cells->at[first], '/');
	for (size_t i = end; slash && !strchr(slash + 1, '/') && i < cells->len; i++)
		if (strchr(cells->at[i], '/') && !str_starts_any_case(cells->at[first], "mem:")) {
			end = i + 1;
			break;
		}
	bool in_names = !cells->separator[1] && strchr(":-_.", *cells->separator);
	while ((in_names && stat_is_name(cell(cells, end))) || *cell(cells, end) == '[')
		end++;
	row->field[STAT_EVENT] = join(cells, first, end);
	if (read_tail(cells, end, row))
		return true;
	if (isdigit((uint8_t)*cell(cells, end)) && !stat_is_number(cell(cells, end + 1)))
		return false;
	row->field[STAT_CGROUP] = cell(cells, end);
	return read_tail(cells, end + 1, row);
}

/* Reads the cells before the unit, which is at `end`. */
static bool read_head(const struct cells *cells, size_t end, struct stat_row *row)
{
	size_t at = 0, value = end - 1;
	value -= value && is_cut_number(cells, value - 1, "") &&
		 stat_number_mark(row->field[STAT_RUNNING]) != '.' &&
		 stat_place_kind(cell(cells, value - 2)) != STAT_CPU_GROUP;
	row->field[STAT_VALUE] = join(cells, value, end);

	while (at < value && !*cell(cells, at))
		at++;
	/* Between commas, a whole number is a part of something else. */
	const char *first = at < value ? cell(cells, at) : "";
	if (stat_number_ungrouped(first) >= 0 &&
	    (stat_number_mark(first) || !str_eq(cells->separator, ",")))
		row->field[STAT_TIME] = first;
	at += *row->field[STAT_TIME] || !strcasecmp(first, "summary");
	while (at < value && !*cell(cells, at))
		at++;

	bool has_cpus = at + 2 == value && stat_place_kind(cell(cells, at)) == STAT_CPU_GROUP &&
			stat_is_digits(cell(cells, at + 1));
	const char *place = join(cells, at, value - has_cpus);
	if (*place && !stat_place_kind(place))
		return false;
	row->field[STAT_PLACE] = place;
	return true;
}

/* The row as it would be with its event in this cell. */
static struct stat_row read_around(const struct cells *cells, size_t event)
{
	struct stat_row row = stat_row_empty();
	const char *unit = row.field[STAT_UNIT] = cells->at[event - 1];
	bool tail = read_event_and_tail(cells, event, &row);
	bool head = read_head(cells, event - 1, &row), value = stat_is_value(row.field[STAT_VALUE]);
	bool named = stat_is_name(row.field[STAT_EVENT]), known_unit = stat_known_unit(unit);
	/* The decimals of perf's percentage tell its rows from other tables, and from sentences. */
	bool perfs = tail && stat_number_mark(row.field[STAT_RUNNING]);
	if (!perfs && (!known_unit || !named || str_eq(cells->separator, " ")))
		return row;
	row.field[STAT_FAULT] =
		!named	 ? "the name of the event does not follow its value and unit"
		: !value ? "its value is not a number"
		: !head	 ? "what comes before its value is not a time or a place"
		: !tail	 ? "what follows its event is not a run time and a percentage"
			 : "";
	if (!*row.field[STAT_FAULT] && (known_unit || stat_is_name(unit) || !isascii(*unit)))
		row.kind = STAT_COUNT;
	else if (known_unit && (named || (head && value)) &&
		 (stat_is_number(row.field[STAT_RUN_TIME]) || *row.field[STAT_NOISE]))
		row.kind = STAT_DAMAGED;
	else if (value || (known_unit && strpbrk(row.field[STAT_VALUE], STAT_DIGITS)))
		row.kind = STAT_DOUBTFUL;
	return row;
}

static struct stat_row read_cells(const char *line, const char *separator, struct arena *arena)
{
	struct cells cells = { .separator = separator, .arena = arena };
	split(line, &cells);
	struct stat_row best = stat_row_empty();
	for (size_t event = 2; event < cells.len && best.kind != STAT_COUNT; event++) {
		if (stat_is_number(cells.at[event]) || str_ends(cells.at[event], "%"))
			continue;
		struct stat_row row = read_around(&cells, event);
		if (row.kind > best.kind)
			best = row;
	}
	return best;
}

/* Only the end of a long line can be a row. */
static const char *end_of(const char *line)
{
	size_t len = strlen(line);
	return line + len - MIN(len, LONGEST_ROW);
}

struct stat_row stat_csv_row(const char *line, const char *separator, struct arena *arena)
{
	line = end_of(line);
	struct stat_row row = read_cells(line, separator, arena);
	if (row.kind == STAT_OTHER || row.kind == STAT_COUNT || *row.field[STAT_TIME] ||
	    *row.field[STAT_PLACE])
		return row;
	/* The command's text may come first, but what starts as a number is a damaged value. */
	const char *word_end =
		line + (isdigit((uint8_t)line[*line == '-']) ? strcspn(line, " ") : 0);
	for (const char *at = line + 1; *at; at++) {
		bool starts_number =
			at > word_end && isdigit((uint8_t)*at) && !isdigit((uint8_t)at[-1]);
		if (!starts_number && !strchr("<CSN", *at))
			continue;
		struct stat_row rest = read_cells(at, separator, arena);
		if (rest.kind == STAT_COUNT) {
			rest.field[STAT_TEXT] = arena_strndup(arena, line, at - line);
			return rest;
		}
	}
	return row;
}

static bool separates(const char *separator, const char *line, bool complete, struct arena *arena)
{
	struct stat_row row = stat_csv_row(line, separator, arena);
	return row.kind >= STAT_DAMAGED && (!complete || *row.field[STAT_RUNNING]);
}

const char *stat_csv_separator(const char *line, bool complete, struct arena *arena)
{
	static const char *const usual[] = { ",", ";", "\t", "|" };
	for (size_t i = 0; i < ARRAY_LEN(usual); i++)
		if (separates(usual[i], line, complete, arena))
			return usual[i];
	/* Any other stands between the run time and a percentage such as 100.00. */
	for (const char *at = end_of(line); (at = strpbrk(at, STAT_DIGITS));) {
		const char *start = at + strspn(at, STAT_DIGITS);
		at = start + strcspn(start, STAT_DIGITS);
		if (at - start > LONGEST_SEPARATOR || stat_number_decimals(at) != 2)
			continue;
		const char *separator = arena_strndup(arena, start, at - start);
		if (separates(separator, line, true, arena))
			return separator;
	}
	return NULL;
}

/* A clock counts the time for which it runs, so its run time tells where its count starts. NULL if
 * the row is no such one. */
static const char *clock_count(const struct stat_row *row)
{
	const char *event = row->field[STAT_EVENT];
	double msec = stat_number_ungrouped(row->field[STAT_RUN_TIME]) / 1e6;
	if (!(msec >= 0.1) || !(str_starts(event, "task-clock") || str_starts(event, "cpu-clock") ||
				str_starts(event, "duration_time")))
		return NULL;
	double in_msec = str_eq(row->field[STAT_UNIT], "msec") ? 1 : 1e-6;
	for (const char *at = row->field[STAT_VALUE]; isdigit((uint8_t)*at); at++)
		if (!(*at == '0' && isdigit((uint8_t)at[1])) &&
		    fabs(stat_number_ungrouped(at) * in_msec - msec) < 0.01 + msec / 100)
			return at;
	return NULL;
}

/* perf prints no leading zero, at most two decimals, and no more than 64 bits hold. */
static bool is_misprinted(const char *value, const char *running)
{
	return (*value == '0' && isdigit((uint8_t)value[1])) ||
	       stat_number_ungrouped(value) > 0x1p64 ||
	       (stat_number_decimals(value) > 2 && !strpbrk(value, "eE") &&
		stat_number_mark(value) == stat_number_mark(running));
}

void stat_csv_check_start(struct stat_row *row, const char *path, bool no_quotes,
			  struct notes *notes)
{
	const char *text = row->field[STAT_TEXT], *value = row->field[STAT_VALUE];
	const char *quote = no_quotes ? "..." : text;
	bool starts_row = !*row->field[STAT_TIME] && !*row->field[STAT_PLACE] &&
			  stat_value_state(value) == COUNT_OK;
	const char *count = starts_row ? clock_count(row) : value;
	if (starts_row && !count && (*text || is_misprinted(value, row->field[STAT_RUNNING]))) {
		notes_add(
			notes,
			"%s:%zu: the count of %s is unknown, as the command's output ran into it: "
			"some digits of '%.*s%s' may be the command's; use perf stat -o FILE",
			path, row->line, row->field[STAT_EVENT], STAT_QUOTED, quote, value);
		row->field[STAT_VALUE] = "<not counted>";
		row->field[STAT_RUNNING] = "";
	} else if (count && (*text || count != value)) {
		notes_add(notes,
			  "%s:%zu: '%.*s%.*s' was taken for the command's output, and %s for the "
			  "count of %s",
			  path, row->line, STAT_QUOTED, quote, (int)(count - value), value, count,
			  row->field[STAT_EVENT]);
		row->field[STAT_VALUE] = count;
	}
}
