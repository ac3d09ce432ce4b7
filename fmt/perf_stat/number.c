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

bool stat_number_read(const char *text, char decimal, double *value)
{
	const char *rest = skip_groups(text, decimal);
	if (!rest || strlen(text) >= LONGEST_NUMBER)
		return false;
	char plain[LONGEST_NUMBER];
	size_t len = 0;
	for (const char *at = text; at < rest; at++)
		if (isdigit((uint8_t)*at))
			plain[len++] = *at;
	bool grouped = len != (size_t)(rest - text);
	memcpy(plain + len, rest, strlen(rest) + 1);
	if (*rest == decimal) {
		plain[len] = '.';
		rest += 1 + strspn(rest + 1, STAT_DIGITS);
	}
	return (!*rest || (!grouped && tolower((uint8_t)*rest) == 'e')) &&
	       parse_double(plain, value);
}

bool stat_is_number(const char *text)
{
	double value;
	return stat_number_read(text, '.', &value) || stat_number_read(text, ',', &value);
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
	double value;
	return stat_number_read(text, stat_number_mark(text) ?: '.', &value) ? value : NAN;
}

bool stat_number_is_rounded(const char *text)
{
	const char *exponent = strpbrk(text, "eE"), *mark = strpbrk(text, ".,");
	return exponent && strtol(exponent + 1, NULL, 10) > (mark ? exponent - mark - 1 : 0);
}
