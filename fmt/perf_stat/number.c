#include "fmt/perf_stat/number.h"

#include <ctype.h>
#include <math.h>

#include "base/parse.h"
#include "fmt/perf_stat/row.h"

enum { LONGEST_NUMBER = 64 };

/* The end of the whole part, or NULL. The last group has three digits; in India the others have
 * two. */
static const char *skip_groups(const char *text, char decimal)
{
	size_t len = strspn(text, STAT_DIGITS);
	char mark = text[len];
	if (!len)
		return *text == decimal ? text : NULL;
	if (!mark || mark == decimal || !strchr(",.' ", mark))
		return text + len;
	if (len > 3 || *text == '0')
		return NULL;
	for (text += len; *text == mark; text += len) {
		len = strspn(++text, STAT_DIGITS);
		if (len != 2 && len != 3)
			return NULL;
	}
	return len == 3 ? text : NULL;
}

double stat_number(const char *text, char decimal)
{
	const char *rest = skip_groups(text, decimal);
	if (!rest || strlen(text) >= LONGEST_NUMBER)
		return NAN;
	char plain[LONGEST_NUMBER];
	size_t len = 0;
	for (const char *at = text; *at; at++)
		if (at >= rest || isdigit((uint8_t)*at))
			plain[len++] = *at == decimal ? '.' : *at;
	plain[len] = 0;
	double value;
	bool sound = !rest[strspn(rest, STAT_DIGITS "eE+-.,")] &&
		     !strchr(rest, decimal == ',' ? '.' : ',');
	return sound && parse_double(plain, &value) ? value : NAN;
}

bool stat_is_number(const char *text)
{
	return !isnan(stat_number(text, '.')) || !isnan(stat_number(text, ','));
}

bool stat_is_digits(const char *text)
{
	return *text && !text[strspn(text, STAT_DIGITS)];
}

char stat_number_mark(const char *text)
{
	char mark = text[strspn(text, STAT_DIGITS)];
	return mark == '.' || mark == ',' ? mark : 0;
}

double stat_number_ungrouped(const char *text)
{
	return stat_number(text, stat_number_mark(text) ?: '.');
}

size_t stat_number_decimals(const char *text)
{
	return stat_number_mark(text) ? strspn(text + strspn(text, STAT_DIGITS) + 1, STAT_DIGITS)
				      : 0;
}
