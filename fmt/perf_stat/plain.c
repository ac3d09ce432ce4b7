/* The table that `perf stat` prints for people:
 *
 *   [time] [place [cpus]] value [unit] event [[pmu]] [cgroup] [# metric] [( +- N% )] [(N%)]
 *
 * One blank leads to a unit, and several to an event. Where they were squeezed into one, the event
 * is known by its spelling. */
#include <ctype.h>

#include "fmt/perf_stat/number.h"
#include "fmt/perf_stat/row.h"

enum { TIME_DECIMALS = 9, MOST_NAME_WORDS = 8 };

static const struct {
	const char *words, *event;
} footers[] = {
	{ "seconds time elapsed", "duration_time" },
	{ "seconds user", "user_time" },
	{ "seconds sys", "system_time" },
};

static const char *skip_blanks(const char *text)
{
	return text + strspn(text, STAT_BLANKS);
}

static const char *skip_word(const char *text)
{
	return skip_blanks(text + strcspn(text, STAT_BLANKS));
}

static const char *take_word(const char **text, struct arena *arena)
{
	const char *word = *text;
	*text = skip_word(word);
	return stat_trim(word, *text - word, arena);
}

static bool read_header(const char *line, struct stat_row *row, struct arena *arena)
{
	static const char header[] = "Performance counter stats for ";
	const char *at = strcasestr(line, header);
	if (!at)
		return false;
	const char *open = at + strlen(header), *close = strrchr(open, '\'');
	if (*open == '\'' && close > open)
		row->field[STAT_TEXT] = arena_strndup(arena, open + 1, close - open - 1);
	row->kind = STAT_HEADER;
	return true;
}

static bool read_footer(const char *at, struct stat_row *row, struct arena *arena)
{
	const char *seconds = take_word(&at, arena);
	if (str_starts(at, "+-"))
		at = skip_word(skip_word(at));
	for (size_t i = 0; i < ARRAY_LEN(footers); i++) {
		if (!str_starts_any_case(at, footers[i].words))
			continue;
		row->field[STAT_VALUE] = seconds;
		row->field[STAT_EVENT] = footers[i].event;
		row->kind =
			stat_is_number(seconds + (*seconds == '-')) ? STAT_FOOTER : STAT_DOUBTFUL;
		return true;
	}
	return false;
}

/* Reads the brackets and the metric, and cuts them off. */
static void cut_remarks(char *line, struct stat_row *row, struct arena *arena)
{
	char *end = line + strlen(line);
	for (char *open = line; (open = strpbrk(open, "([")); open++) {
		const char *at = skip_blanks(open + 1);
		bool noise = str_starts(at, "+-");
		at = noise ? skip_blanks(at + 2) : at;
		size_t len = strspn(at, STAT_DIGITS ".,");
		if (len && *skip_blanks(at + len) == '%') {
			row->field[noise ? STAT_NOISE : STAT_RUNNING] =
				arena_strndup(arena, at, len);
			end = MIN(end, open);
		}
	}
	*end = 0;
	char *hash = strchr(line, '#');
	while (hash && hash > line && !isblank((uint8_t)hash[-1]))
		hash = strchr(hash + 1, '#');
	if (hash) {
		const char *at = skip_blanks(hash + 1);
		row->field[STAT_METRIC] = take_word(&at, arena);
		*hash = 0;
	}
}

/* perf pads it with blanks, so the command's unfinished line may come before it. */
static const char *take_time(const char **text, struct arena *arena)
{
	for (const char *at = *text; *at; at = skip_word(at)) {
		const char *point = at + strspn(at, "-" STAT_DIGITS);
		if (*point == '.' && strspn(point + 1, STAT_DIGITS) == TIME_DECIMALS &&
		    isblank((uint8_t)point[1 + TIME_DECIMALS])) {
			*text = at;
			return take_word(text, arena);
		}
	}
	return "";
}

static const char *take_place(const char **text, struct arena *arena)
{
	/* A thread's name may have spaces. */
	const char *at = *text;
	for (size_t words = 0; *at && words < MOST_NAME_WORDS; words++) {
		enum stat_place kind = stat_place_kind(take_word(&at, arena));
		if (!kind || (words && kind != STAT_THREAD) || !strchr("<" STAT_DIGITS, *at))
			continue;
		const char *place = stat_trim(*text, at - *text, arena);
		*text = kind == STAT_CPU_GROUP ? skip_blanks(at + strspn(at, STAT_DIGITS)) : at;
		return place;
	}
	return "";
}

static size_t value_length(const char *text)
{
	if (stat_value_state(text) != COUNT_OK)
		return strcspn(text, ">") + 1;
	size_t len = strcspn(text, STAT_BLANKS);
	while (text[len] == ' ' && strspn(text + len + 1, STAT_DIGITS) == 3)
		len += 1 + strcspn(text + len + 1, STAT_BLANKS);
	return len;
}

static bool is_spelt_as_event(const char *word)
{
	static const char *const words[] = { "branches",     "cs",	   "cycles", "faults",
					     "instructions", "migrations", "slots" };
	for (size_t i = 0; i < ARRAY_LEN(words); i++)
		if (!strcasecmp(word, words[i]))
			return true;
	return strpbrk(word, "_-:." STAT_DIGITS) || strchr(word, '/') != strrchr(word, '/');
}

/* From the event on. False if words are left over. */
static bool read_names(const char *at, struct stat_row *row, struct arena *arena)
{
	const char *event = take_word(&at, arena);
	if (*at == '[')
		event = arena_printf(arena, "%s %s", event, take_word(&at, arena));
	row->field[STAT_EVENT] = event;
	const char *next = take_word(&at, arena);
	if (*at && stat_is_number(next)) {
		row->field[STAT_SAMPLES] = next;
		row->field[STAT_SUM] = take_word(&at, arena);
		return !*at && stat_is_number(row->field[STAT_SUM]) && strpbrk(event, ":/");
	}
	row->field[STAT_CGROUP] = next;
	return !*at;
}

static enum stat_kind read_count(const char *at, struct stat_row *row, struct arena *arena)
{
	const char *end = at + value_length(at), *value = arena_strndup(arena, at, end - at);
	row->field[STAT_VALUE] = value;
	at = skip_blanks(end);
	bool set_off = at - end > 1;
	const char *rest = at, *word = take_word(&rest, arena);
	bool known_unit = *rest && stat_known_unit(word);
	if (known_unit || (!set_off && stat_is_name(rest) && !is_spelt_as_event(word))) {
		row->field[STAT_UNIT] = word;
		at = rest;
	}
	bool complete = read_names(at, row, arena);
	/* The rows of --table, and the name of a block of metrics. */
	if (*at == '(')
		return STAT_OTHER;
	const char *event = row->field[STAT_EVENT];
	if (!stat_is_name(event) || !(set_off || known_unit || is_spelt_as_event(event)))
		return stat_is_value(value) ? STAT_DOUBTFUL : STAT_OTHER;
	if (stat_is_value(value) && complete)
		return STAT_COUNT;
	row->field[STAT_FAULT] =
		complete ? "its value is not a number" : "unknown words follow its event";
	if (strchr("<-" STAT_DIGITS, *value))
		return STAT_DAMAGED;
	return complete && set_off ? STAT_DOUBTFUL : STAT_OTHER;
}

struct stat_row stat_plain_row(const char *line, struct arena *arena)
{
	struct stat_row row = stat_row_empty();
	line = skip_blanks(line);
	if (read_header(line, &row, arena) || read_footer(line, &row, arena))
		return row;
	row.field[STAT_TIME] = take_time(&line, arena);
	/* A spreadsheet may have added empty cells. */
	size_t len = strlen(line);
	while (len && strchr(STAT_BLANKS ",;", line[len - 1]))
		len--;
	char *body = arena_strndup(arena, line, len);
	cut_remarks(body, &row, arena);
	const char *at = body;
	row.field[STAT_PLACE] = take_place(&at, arena);
	row.kind = *at ? read_count(at, &row, arena) : STAT_CONTINUED;
	if (row.kind == STAT_COUNT && !*row.field[STAT_RUNNING])
		row.field[STAT_RUNNING] = "100";
	return row;
}
