#include "base/parse.h"

#include <ctype.h>
#include <errno.h>
#include <math.h>

enum { LONGEST_RANGE_LIST = 1 << 16 };

/* Reads the number that *text starts with, and moves past it. */
static bool take_u64(const char **text, uint64_t *value)
{
	if (!isdigit((unsigned char)**text))
		return false;
	char *end;
	errno = 0;
	*value = strtoull(*text, &end, strncasecmp(*text, "0x", 2) == 0 ? 16 : 10);
	*text = end;
	return errno == 0;
}

bool parse_u64(const char *text, uint64_t *value)
{
	return take_u64(&text, value) && !*text;
}

bool parse_double(const char *text, double *value)
{
	char *end;
	*value = strtod(text, &end);
	return end != text && !*end && isfinite(*value);
}

bool parse_size(const char *text, uint64_t *bytes)
{
	static const char units[] = "KMG";
	if (!take_u64(&text, bytes))
		return false;
	const char *unit = *text ? strchr(units, toupper((unsigned char)*text)) : NULL;
	if (unit && __builtin_mul_overflow(*bytes, BIT(10 * (unit - units + 1)), bytes))
		return false;
	text += unit != NULL;
	return !*text || !strcasecmp(text, "B") || (unit && !strcasecmp(text, "iB"));
}

bool parse_ranges(const char *text, u64_vec *numbers)
{
	while (*text) {
		uint64_t first;
		if (!take_u64(&text, &first))
			return false;
		uint64_t last = first;
		if (*text == '-' && (text++, !take_u64(&text, &last)))
			return false;
		if (last < first || last - first >= LONGEST_RANGE_LIST ||
		    numbers->len >= LONGEST_RANGE_LIST)
			return false;
		for (uint64_t i = 0; i <= last - first; i++)
			vec_push(numbers, first + i);
		if (*text && (*text++ != ',' || !*text))
			return false;
	}
	u64_vec_sort_unique(numbers);
	return true;
}

void parse_split(const char *text, const char *separators, struct arena *arena, str_vec *parts)
{
	while (*text) {
		const char *start = text + strspn(text, " ");
		const char *end = start + strcspn(start, separators);
		text = end + (*end != 0);
		while (end > start && end[-1] == ' ')
			end--;
		if (end > start)
			vec_push(parts, arena_strndup(arena, start, end - start));
	}
}

bool parse_list_has(const char *list, char separator, const char *name)
{
	size_t len = strlen(name);
	for (const char *item = list; len && item; item = strchr(item, separator)) {
		while (*item == separator || isspace((uint8_t)*item))
			item++;
		if (strncasecmp(item, name, len) != 0)
			continue;
		const char *end = item + len + strspn(item + len, " \t");
		if (!*end || *end == separator)
			return true;
	}
	return false;
}
