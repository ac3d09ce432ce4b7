/* The table that `perf stat` prints for people:
 *
 *   [time] [place [cpus]] value [unit] event [[pmu]] [cgroup] [# metric] [( +- N% )] [(N%)]
 *
 * Little in that tells a row from a line such as "3 files copied", so the layout and the spelling
 * of the event count as evidence too. */
#include <ctype.h>
#include <strings.h>

#include "fmt/perf_stat/number.h"
#include "fmt/perf_stat/row.h"

#define BLANK " \t"
#define NUMERALS STAT_DIGITS ".,"

enum { VALUE_COLUMNS = 18, TIME_DECIMALS = 9, MOST_WORDS = 5 };

static const struct {
	const char *words, *event;
} footers[] = {
	{ "seconds time elapsed", "duration_time" },
	{ "seconds user", "user_time" },
	{ "seconds sys", "system_time" },
};

static const char *skip_blanks(const char *text)
{
	return text + strspn(text, BLANK);
}

static const char *take(const char **text, size_t len, struct arena *arena)
{
	const char *word = arena_strndup(arena, *text, len);
	*text = skip_blanks(*text + len);
	return word;
}

static const char *take_word(const char **text, struct arena *arena)
{
	return take(text, strcspn(*text, BLANK), arena);
}

static bool read_header(const char *line, struct stat_row *row, struct arena *arena)
{
	static const char header[] = "Performance counter stats for";
	const char *at = strcasestr(line, header);
	if (at) {
		const char *open = strchr(at, '\''), *close = strrchr(at, '\'');
		if (open != close && open[-1] == ' ' && open == at + sizeof(header))
			row->field[STAT_TEXT] = arena_strndup(arena, open + 1, close - open - 1);
		row->kind = STAT_HEADER;
	} else if (strcasestr(line, "# started on ")) {
		row->kind = STAT_STARTED;
	}
	return row->kind != STAT_OTHER;
}

static bool read_footer(const char *at, struct stat_row *row, struct arena *arena)
{
	const char *seconds = take_word(&at, arena);
	if (str_starts(at, "+-")) {
		take_word(&at, arena);
		take_word(&at, arena);
	}
	for (size_t i = 0; i < ARRAY_LEN(footers); i++) {
		if (strncasecmp(at, footers[i].words, strlen(footers[i].words)) != 0)
			continue;
		row->field[STAT_VALUE] = seconds;
		row->field[STAT_EVENT] = footers[i].event;
		row->kind =
			stat_is_number(seconds + (*seconds == '-')) ? STAT_FOOTER : STAT_DOUBTFUL;
		return true;
	}
	return false;
}

/* Reads the brackets and the metric, and cuts them off. Returns whether there was a metric. */
static bool cut_remarks(char *line, struct stat_row *row, struct arena *arena)
{
	char *end = line + strlen(line);
	for (char *open = line; (open = strpbrk(open, "([")); open++) {
		const char *at = skip_blanks(open + 1);
		bool noise = str_starts(at, "+-");
		at = noise ? skip_blanks(at + 2) : at;
		size_t len = strspn(at, NUMERALS);
		if (len && *skip_blanks(at + len) == '%') {
			row->field[noise ? STAT_NOISE : STAT_RUNNING] = take(&at, len, arena);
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
	return hash;
}

/* The command's unfinished line may come before it. */
static const char *take_time(const char **text, struct arena *arena)
{
	for (const char *point = *text; (point = strchr(point, '.')); point++) {
		const char *start = point, *end = point + 1 + strspn(point + 1, STAT_DIGITS);
		while (start > *text && isdigit((uint8_t)start[-1]))
			start--;
		if (start < point && end - point == TIME_DECIMALS + 1 && isblank((uint8_t)*end)) {
			/* A sign after a blank is no end of the command's line. */
			start -= start > *text && start[-1] == '-' &&
				 (start - 1 == *text || isblank((uint8_t)start[-2]));
			*text = start;
			return take(text, end - start, arena);
		}
	}
	return "";
}

static const char *take_place(const char **text, struct arena *arena)
{
	/* A thread's name may have spaces. */
	const char *at = *text;
	for (size_t words = 0; *at && words < MOST_WORDS; words++) {
		enum stat_place kind = stat_place_kind(take_word(&at, arena));
		if (!kind || (words && kind != STAT_THREAD))
			continue;
		if (*at && *at != '<' && !isdigit((uint8_t)*at))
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
	size_t len = strcspn(text, BLANK);
	while (text[len] == ' ' && strspn(text + len + 1, STAT_DIGITS) == 3)
		len += 1 + strcspn(text + len + 1, BLANK);
	return len;
}

/* What follows the value, `gap` columns after it. False if words are left over. */
static bool read_names(const char *at, size_t gap, struct stat_row *row, struct arena *arena)
{
	const char *word = take_word(&at, arena);
	bool before_name = stat_is_name(at) && !stat_is_event(word);
	if (*at && (stat_unit_find(word) || (gap == 1 && before_name))) {
		row->field[STAT_UNIT] = word;
		word = take_word(&at, arena);
	}
	if (*at == '[')
		word = arena_printf(arena, "%s %s", word, take_word(&at, arena));
	row->field[STAT_EVENT] = word;

	const char *next = take_word(&at, arena);
	if (*at && stat_is_number(next)) {
		row->field[STAT_SAMPLES] = next;
		row->field[STAT_SUM] = take_word(&at, arena);
		return !*at && stat_is_number(row->field[STAT_SUM]) && strpbrk(word, ":/");
	}
	row->field[STAT_CGROUP] = next;
	return !*at;
}

static enum stat_kind judge(const struct stat_row *row, bool complete, bool aligned, bool expected)
{
	const char *value = row->field[STAT_VALUE], *event = row->field[STAT_EVENT];
	bool no_value = stat_value_state(value) != COUNT_OK;
	bool spelt = stat_is_event(event) && (aligned || stat_unit_find(row->field[STAT_UNIT]));
	if (complete && stat_is_name(event) && (no_value || stat_is_number(value))) {
		if (no_value || aligned + spelt + expected >= 2)
			return STAT_COUNT;
		if (aligned || spelt)
			return STAT_LOOSE;
	}
	if (aligned && spelt && *value != '#')
		return expected ? STAT_DAMAGED : STAT_DOUBTFUL;
	bool numeric = no_value || isdigit((uint8_t)*value);
	if (expected)
		return numeric || (!*event && stat_is_event(value)) ? STAT_DOUBTFUL : STAT_OTHER;
	return numeric && spelt ? STAT_DOUBTFUL : STAT_OTHER;
}

struct stat_row stat_plain_row(const char *line, bool in_table, struct arena *arena)
{
	struct stat_row row = stat_row_empty("");
	if (read_header(line, &row, arena) || read_footer(skip_blanks(line), &row, arena))
		return row;

	/* A spreadsheet may have added empty cells. */
	size_t len = strlen(line);
	while (len && strchr(BLANK ",;", line[len - 1]))
		len--;
	char *body = arena_strndup(arena, line, len);
	bool has_metric = cut_remarks(body, &row, arena);
	const char *at = skip_blanks(body);
	row.field[STAT_TIME] = take_time(&at, arena);
	row.field[STAT_PLACE] = take_place(&at, arena);
	if (!*at) {
		bool brackets = *row.field[STAT_RUNNING] || *row.field[STAT_NOISE];
		row.kind = has_metric || (brackets && in_table) ? STAT_CONTINUED : STAT_OTHER;
		return row;
	}

	const char *value_end = at + value_length(at);
	row.field[STAT_VALUE] = take(&at, value_end - at, arena);
	bool complete = read_names(at, at - value_end, &row, arena);
	/* The narrow spaces of some locales were padded as three bytes each. */
	size_t column = value_end - body;
	for (const char *c = row.field[STAT_VALUE]; *c; c++)
		column += *c == ' ' || *c == '\'' ? 2 : 0;
	bool aligned = column >= VALUE_COLUMNS &&
		       (at - value_end > 1 || *row.field[STAT_SAMPLES] ||
			(*row.field[STAT_UNIT] && (stat_unit_find(row.field[STAT_UNIT]) ||
						   stat_is_event(row.field[STAT_EVENT]))));
	row.kind = judge(&row, complete, aligned, in_table || *row.field[STAT_TIME]);
	if (row.kind == STAT_DAMAGED)
		row.field[STAT_FAULT] =
			complete ? "its value is not a number" : "unknown words follow its event";
	if (!*row.field[STAT_RUNNING])
		row.field[STAT_RUNNING] = "100";
	return row;
}
