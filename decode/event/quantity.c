#include "decode/event/quantity.h"

#include <ctype.h>
#include <math.h>
#include <strings.h>

#include "base/buffer.h"
#include "base/parse.h"

struct word {
	const char *text;
	double value;
};

static const struct word switches[] = {
	{ "true", 1 }, { "on", 1 }, { "yes", 1 }, { "false", 0 }, { "off", 0 }, { "no", 0 },
};

static const struct word units[] = {
	{ "", 1 },	  { "Hz", 1 },	     { "k", 1e3 },     { "kHz", 1e3 },	  { "M", 1e6 },
	{ "MHz", 1e6 },	  { "G", 1e9 },	     { "GHz", 1e9 },   { "Ki", 0x1p10 },  { "KiB", 0x1p10 },
	{ "Mi", 0x1p20 }, { "MiB", 0x1p20 }, { "Gi", 0x1p30 }, { "GiB", 0x1p30 },
};

static const struct word *find_word(const struct word *words, size_t count, const char *text)
{
	for (size_t i = 0; i < count; i++)
		if (!strcasecmp(words[i].text, text))
			return &words[i];
	return NULL;
}

/* A lone "m" may as well be milli. */
static const struct word *find_unit(const char *text)
{
	return str_eq(text, "m") ? NULL : find_word(units, ARRAY_LEN(units), text);
}

bool quantity_is_unit(const char *text)
{
	return *text && find_unit(text);
}

/* The length of the space at `text`, the no-break ones included. */
static size_t space_len(const char *text)
{
	return *text == ' '			  ? 1
	       : str_starts(text, "\xc2\xa0")	  ? 2
	       : str_starts(text, "\xe2\x80\xaf") ? 3
						  : 0;
}

static size_t count_digits(const char *text)
{
	return strspn(text, "0123456789");
}

/* Copies digits and marks, with "_" for each mark that only ever groups. Returns what follows. */
static const char *take_mantissa(const char *text, struct buffer *out)
{
	for (;;) {
		size_t gap = *text == '_' || *text == '\'' ? 1 : space_len(text);
		if (gap && out->len && count_digits(text + gap)) {
			buffer_putc(out, '_');
			text += gap;
		} else if (isdigit((uint8_t)*text) || *text == '.' || *text == ',') {
			buffer_putc(out, *text++);
		} else {
			return text;
		}
	}
}

/* The last point or comma is the decimal mark, unless there is another of its kind. All other
 * marks must stand before groups of three. */
static bool put_plain(const char *mantissa, struct buffer *out)
{
	const char *decimal = NULL;
	for (const char *at = mantissa; (at = strpbrk(at, ".,")); at++)
		decimal = at;
	if (decimal && strchr(mantissa, *decimal) != decimal)
		decimal = NULL;
	for (const char *at = mantissa; *at; at++) {
		if (at == decimal || isdigit((uint8_t)*at))
			buffer_putc(out, at == decimal ? '.' : *at);
		else if (at == mantissa || count_digits(at + 1) != 3)
			return false;
	}
	return true;
}

static bool is_ambiguous(const char *mantissa)
{
	size_t head = count_digits(mantissa);
	return head >= 1 && head <= 3 && *mantissa != '0' && mantissa[head] == ',' &&
	       count_digits(mantissa + head + 1) == 3 && !mantissa[head + 4];
}

struct error *quantity_parse(const char *text, double *value, bool *prefixed)
{
	*prefixed = false;
	const struct word *word = find_word(switches, ARRAY_LEN(switches), text);
	uint64_t whole = 0;
	if (word || parse_u64(text, &whole)) {
		*value = word ? word->value : (double)whole;
		return NULL;
	}
	SCOPED(buffer_deinit) struct buffer mantissa = { 0 };
	SCOPED(buffer_deinit) struct buffer plain = { 0 };
	size_t sign = *text == '-' || *text == '+';
	buffer_put(&plain, text, sign);
	const char *rest = take_mantissa(text + sign, &mantissa);
	if (is_ambiguous(buffer_str(&mantissa)))
		return error_new(ERR_FORMAT,
				 "the comma in '%s' may mark thousands or decimals: leave it out, "
				 "or write a point",
				 text);
	bool sound = put_plain(buffer_str(&mantissa), &plain);
	if (tolower((uint8_t)*rest) == 'e') {
		size_t len = 1 + (rest[1] == '-' || rest[1] == '+');
		len += count_digits(rest + len);
		buffer_put(&plain, rest, len);
		rest += len;
	}
	while (space_len(rest))
		rest += space_len(rest);
	word = find_unit(rest);
	if (!sound || !word || !parse_double(buffer_str(&plain), value) ||
	    !isfinite(*value * word->value))
		return error_new(ERR_FORMAT,
				 "expected a number such as 800000000, 8e8 or 800MHz, or on or "
				 "off, not '%s'",
				 text);
	*value *= word->value;
	*prefixed = word->value != 1;
	return NULL;
}
