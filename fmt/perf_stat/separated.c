/* The rows of `perf stat -x`:
 *
 *   [time] [place [cpus]] value unit event [cgroup] [noise%] run-time running% metric metric-unit
 *
 * perf quotes nothing, so an event, a thread's name or a decimal comma may be cut in two, and the
 * command's unfinished line may come first. The event is therefore found first, by what surrounds
 * it, and the rest is read outwards from there. */
#include <ctype.h>
#include <strings.h>

#include "base/buffer.h"
#include "fmt/perf_stat/number.h"
#include "fmt/perf_stat/row.h"

enum { MOST_CELLS = 64, LONGEST_SEPARATOR = 16 };

static const char *const usual_separators[] = { ",", ";", "\t", "|" };

struct cells {
	const char *at[MOST_CELLS];
	size_t len; /* without the empty ones at the end */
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
	line += strspn(line, " ");
	for (size_t count = 0; line && count < MOST_CELLS; count++) {
		line += strspn(line, padding);
		const char *quote = *line == '"' ? strchr(line + 1, '"') : NULL;
		const char *whole = stat_value_state(line) != COUNT_OK ? strchr(line, '>') : quote;
		const char *next = strstr(whole ?: line, cells->separator);
		const char *start = line + !!quote, *end = quote ?: next ?: line + strlen(line);
		cells->at[count] = stat_trim(start, end - start, cells->arena);
		if (*cells->at[count])
			cells->len = count + 1;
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
	const char *noise = "";
	if (is_cut_number(cells, at, "%")) {
		noise = join(cells, at, at + 2);
		at += 2;
	} else if (str_ends(cell(cells, at), "%")) {
		noise = cell(cells, at++);
	}
	const char *run_time = cell(cells, at++), *running = cell(cells, at);
	if (is_cut_number(cells, at, "") && !stat_is_name(cell(cells, at + 2)))
		running = join(cells, at, at + 2);
	running = without_percent(running, cells->arena);
	if (*run_time ? !stat_is_number(run_time) : *running)
		return false;
	if (*running && !(stat_number_ungrouped(running) <= 100))
		return false;
	row->field[STAT_NOISE] = without_percent(noise, cells->arena);
	row->field[STAT_RUNNING] = running;
	row->field[STAT_RUN_TIME] = run_time;
	return true;
}

static bool is_inside_slashes(const char *event)
{
	bool inside = false;
	for (; *event; event++)
		inside ^= *event == '/';
	return inside;
}

static bool read_event_and_tail(const struct cells *cells, size_t first, struct stat_row *row)
{
	size_t end = first + 1;
	while (end < cells->len && is_inside_slashes(join(cells, first, end)))
		end++;
	/* A breakpoint's length follows a lone slash. */
	if (is_inside_slashes(join(cells, first, end)))
		end = first + 1;
	bool in_names = !cells->separator[1] && strchr(":-_.", *cells->separator);
	while ((in_names && stat_is_name(cell(cells, end))) || *cell(cells, end) == '[')
		end++;
	row->field[STAT_EVENT] = join(cells, first, end);
	if (read_tail(cells, end, row))
		return true;
	row->field[STAT_CGROUP] = cell(cells, end);
	return stat_is_number(cell(cells, end + 1)) || !isdigit((uint8_t)*cell(cells, end))
		       ? read_tail(cells, end + 1, row)
		       : false;
}

static bool is_value(const char *text)
{
	return stat_value_state(text) != COUNT_OK || stat_is_number(text);
}

static bool is_time(const char *text)
{
	return stat_number_ungrouped(text) >= 0;
}

/* Reads the cells before the unit, which is at `end`. */
static bool read_head(const struct cells *cells, size_t end, struct stat_row *row)
{
	size_t at = 0, value = end - 1;
	while (at < value && !*cell(cells, at))
		at++;
	bool cut = value > at && is_cut_number(cells, value - 1, "") && *cell(cells, end) &&
		   stat_number_mark(row->field[STAT_RUNNING]) != '.' &&
		   (value - at < 2 || stat_place_kind(cell(cells, value - 2)) != STAT_CPU_GROUP);
	value -= cut;
	row->field[STAT_VALUE] = join(cells, value, end);
	row->field[STAT_TIME] = row->field[STAT_PLACE] = "";

	/* In "1,500" the first cell is more likely thousands than a time. */
	bool grouped = str_eq(cells->separator, ",") && stat_is_digits(cell(cells, at)) &&
		       strspn(cell(cells, at + 1), STAT_DIGITS) == 3;
	if (at < value && is_time(cell(cells, at)) && !grouped)
		row->field[STAT_TIME] = cell(cells, at++);
	else if (at < value && !strcasecmp(cell(cells, at), "summary"))
		at++;
	while (at < value && !*cell(cells, at))
		at++;

	if (at + 2 == value && stat_place_kind(cell(cells, at)) == STAT_CPU_GROUP &&
	    stat_is_digits(cell(cells, at + 1))) {
		row->field[STAT_PLACE] = cell(cells, at);
	} else if (at < value) {
		row->field[STAT_PLACE] = join(cells, at, value);
		if (!stat_place_kind(row->field[STAT_PLACE]))
			return false;
	}
	return is_value(row->field[STAT_VALUE]);
}

/* Whether a row could start at `at`, after text that is not perf's. */
static bool may_start_row(const char *line, const char *at)
{
	if (*at == '<' || str_starts(at, "CPU") || (strchr("SN", *at) && isdigit((uint8_t)at[1])))
		return true;
	if (!isdigit((uint8_t)*at) || isdigit((uint8_t)at[-1]) || strchr("+-", at[-1]))
		return false;
	/* Not inside what starts as a number: that is a damaged value. */
	const char *word = at - 1;
	while (word > line && *word != ' ')
		word--;
	word += *word == ' ';
	return at[-1] == ' ' || !isdigit((uint8_t)word[*word == '-']);
}

/* The row as it would be with its event in this cell. */
static struct stat_row read_around(const struct cells *cells, size_t event, const char *form)
{
	struct stat_row row = stat_row_empty(form);
	const char *unit = cells->at[event - 1];
	row.field[STAT_UNIT] = unit;
	bool tail = read_event_and_tail(cells, event, &row);
	bool head = read_head(cells, event - 1, &row);
	bool full = tail && *row.field[STAT_RUNNING];
	if (*unit && isascii(*unit) && !stat_is_name(unit)) {
		/* Without the decimals that perf gives its percentage, any row of numbers would do.
		 */
		if (head && full && stat_number_mark(row.field[STAT_RUNNING]))
			row.kind = STAT_DOUBTFUL;
		return row;
	}
	/* Between spaces, only the columns at the end tell a row from a sentence. */
	if (str_eq(cells->separator, " ") && !(full && *cells->at[event]))
		return row;

	const char *name = row.field[STAT_EVENT], *value = row.field[STAT_VALUE];
	bool known_unit = stat_unit_find(unit), spelt = stat_is_event(name);
	if (!stat_is_name(name)) {
		if (head && full)
			row.kind = known_unit ? STAT_DAMAGED : STAT_DOUBTFUL;
		row.field[STAT_FAULT] =
			"the name of the event does not follow the value and its unit";
		return row;
	}
	if (head && tail && (full ? known_unit || spelt : known_unit && spelt))
		row.kind = STAT_COUNT;
	else if (head && tail && (known_unit || spelt))
		row.kind = STAT_LOOSE;
	else if (known_unit && (full || (head && spelt)))
		row.kind = STAT_DAMAGED;
	else if ((head && full) || (known_unit && spelt && strpbrk(value, STAT_DIGITS "<")))
		row.kind = STAT_DOUBTFUL;
	if (!is_value(value))
		row.field[STAT_FAULT] = "its value is not a number";
	else if (!head)
		row.field[STAT_FAULT] = "what comes before its value is not a time or a place";
	else if (!tail)
		row.field[STAT_FAULT] = "what follows its event is not a run time and a percentage";
	return row;
}

static struct stat_row read_cells(const char *line, const char *separator, struct arena *arena)
{
	struct cells cells = { .separator = separator, .arena = arena };
	split(line, &cells);
	const char *form = arena_printf(arena, "-x%s", separator);
	struct stat_row best = stat_row_empty(form);
	for (size_t event = 2; event < cells.len && best.kind != STAT_COUNT; event++) {
		struct stat_row row = read_around(&cells, event, form);
		if (row.kind > best.kind)
			best = row;
	}
	return best;
}

static struct stat_row read_with(const char *line, const char *separator, struct arena *arena)
{
	struct stat_row row = read_cells(line, separator, arena);
	/* A line that starts with a time is perf's from the start. */
	if (row.kind != STAT_DAMAGED || stat_number_mark(row.field[STAT_TIME]))
		return row;
	for (const char *at = line + 1; *at; at++) {
		if (!may_start_row(line, at))
			continue;
		struct stat_row rest = read_cells(at, separator, arena);
		if (rest.kind == STAT_COUNT &&
		    (*rest.field[STAT_PLACE] || !stat_place_kind(row.field[STAT_PLACE]))) {
			rest.field[STAT_TEXT] = arena_strndup(arena, line, at - line);
			return rest;
		}
	}
	return row;
}

static void try_separator(const char *line, const char *separator, struct stat_row *best,
			  struct arena *arena)
{
	if (best->kind == STAT_COUNT || !*separator || !strstr(line, separator))
		return;
	struct stat_row row = read_with(line, separator, arena);
	if (row.kind > best->kind)
		*best = row;
}

/* What stands between the run time and a percentage such as 100.00, if `digits` starts one. */
static const char *separator_before(const char *line, const char *digits, struct arena *arena)
{
	size_t whole = strspn(digits, STAT_DIGITS);
	if (!whole || whole > 3 || !stat_number_mark(digits) ||
	    strspn(digits + whole + 1, STAT_DIGITS) != 2)
		return "";
	const char *start = digits;
	while (start > line && !isdigit((uint8_t)start[-1]))
		start--;
	bool found = start > line && digits - start <= LONGEST_SEPARATOR;
	return found ? arena_strndup(arena, start, digits - start) : "";
}

struct stat_row stat_separated_row(const char *line, const char *likely, struct arena *arena)
{
	struct stat_row best = stat_row_empty("");
	try_separator(line, likely, &best, arena);
	for (size_t i = 0; i < ARRAY_LEN(usual_separators); i++)
		try_separator(line, usual_separators[i], &best, arena);
	for (const char *at = line; *at && best.kind != STAT_COUNT; at++)
		try_separator(line, separator_before(line, at, arena), &best, arena);
	return best;
}
