#include "fmt/perf_stat/row.h"

#include <ctype.h>

#include "fmt/perf_stat/number.h"

struct stat_row stat_row_empty(void)
{
	struct stat_row row = { 0 };
	for (size_t i = 0; i < STAT_FIELDS; i++)
		row.field[i] = "";
	return row;
}

enum stat_place stat_place_kind(const char *word)
{
	const char *dash = strrchr(word, '-');
	if (dash && stat_is_digits(dash + 1))
		return dash > word && !stat_is_number(word) ? STAT_THREAD : STAT_NO_PLACE;
	if (!strncasecmp(word, "CPU", 3) && stat_is_digits(word + 3))
		return STAT_CPU;
	/* S0, N1, S0-D0-C3, S0-D0-L3-ID0. */
	bool group = *word && strchr("SsNn", *word) && isdigit((uint8_t)word[1]) &&
		     (dash ? !strpbrk(word, " ,;") : stat_is_digits(word + 1));
	return group ? STAT_CPU_GROUP : STAT_NO_PLACE;
}

const char *stat_known_unit(const char *word)
{
	static const char *const units[] = { "",   "ns", "msec",  "Joules", "MiB",
					     "MB", "KB", "Bytes", "mWatts" };
	for (size_t i = 0; i < ARRAY_LEN(units); i++)
		if (!strcasecmp(word, units[i]))
			return units[i];
	return NULL;
}

enum count_state stat_value_state(const char *text)
{
	if (str_starts_any_case(text, "<not counted>"))
		return COUNT_NOT_COUNTED;
	return str_starts_any_case(text, "<not supported>") ? COUNT_NOT_SUPPORTED : COUNT_OK;
}

bool stat_is_value(const char *text)
{
	return stat_value_state(text) != COUNT_OK || stat_is_number(text);
}

bool stat_is_name(const char *word)
{
	/* Tracepoints such as 9p:9p_client_req start with a digit. */
	if (isdigit((uint8_t)*word))
		return isalpha((uint8_t)word[strspn(word, STAT_DIGITS)]) && strpbrk(word, ":_");
	return isalpha((uint8_t)*word) || *word == '_';
}

char *stat_trim(const char *text, size_t len, struct arena *arena)
{
	for (; len && isblank((uint8_t)*text); len--)
		text++;
	while (len && isblank((uint8_t)text[len - 1]))
		len--;
	return arena_strndup(arena, text, len);
}
