#include "base/text/text.h"

#include <iconv.h>
#include <langinfo.h>
#include <locale.h>
#include <math.h>
#include <pthread.h>
#include <stdio.h>
#include <wchar.h>

enum { ESCAPE_WIDTH = 4, ELLIPSIS_WIDTH = 3, LONGEST_CHARACTER = 4 };

/* Our output is UTF-8 whatever the user's locale, so neither of these follows that. */
static iconv_t decoder;
static locale_t utf8;
static pthread_once_t once = PTHREAD_ONCE_INIT;

static void load_utf8(void)
{
	decoder = iconv_open("WCHAR_T", "UTF-8");
	utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", (locale_t)0);
}

size_t text_decode(const char *text, uint32_t *character)
{
	static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
	*character = (uint8_t)*text;
	if (*character < 0x80)
		return 1;
	char *in = (char *)text, *out = (char *)character;
	size_t left = strnlen(text, LONGEST_CHARACTER), room = sizeof(*character);
	pthread_once(&once, load_utf8);
	pthread_mutex_lock(&lock);
	iconv(decoder, &in, &left, &out, &room);
	pthread_mutex_unlock(&lock);
	/* glibc also takes the numbers above Unicode's last. */
	return *character <= 0x10ffff ? in - text : 0;
}

size_t text_character_width(uint32_t character)
{
	pthread_once(&once, load_utf8);
	locale_t before = uselocale(utf8);
	int width = wcwidth((wchar_t)character);
	uselocale(before);
	return width < 0 ? 1 : width;
}

bool text_is_control(uint32_t c)
{
	bool reorders = c == 0x061c || c == 0x200e || c == 0x200f || (c >= 0x2028 && c <= 0x202e) ||
			(c >= 0x2066 && c <= 0x2069);
	return c < 0x20 || (c >= 0x7f && c < 0xa0) || reorders;
}

size_t text_take_character(const char **text, struct buffer *out)
{
	uint32_t character;
	size_t len = text_decode(*text, &character);
	if (!len || text_is_control(character)) {
		if (out)
			buffer_printf(out, "\\x%02x", (uint8_t) * *text);
		++*text;
		return ESCAPE_WIDTH;
	}
	if (out)
		buffer_put(out, *text, len);
	*text += len;
	return len == 1 ? 1 : text_character_width(character);
}

size_t text_put_printable(struct buffer *out, const char *text)
{
	size_t width = 0;
	while (text[width] >= ' ' && text[width] <= '~')
		width++;
	buffer_put(out, text, width);
	for (text += width; *text;)
		width += text_take_character(&text, out);
	return width;
}

/* Of the room beside the ellipsis, the start of the text gets `head`. */
static size_t put_elided(struct buffer *out, const char *text, size_t width, size_t head)
{
	size_t start = out->len, left = text_put_printable(out, text);
	if (left <= width || width <= ELLIPSIS_WIDTH)
		return left;
	out->len = start;
	size_t used = 0;
	for (const char *ahead = text; used + text_take_character(&ahead, NULL) <= head;)
		used += text_take_character(&text, out);
	left -= used;
	buffer_puts(out, "...");
	used += ELLIPSIS_WIDTH;
	while (used + left > width)
		left -= text_take_character(&text, NULL);
	return used + text_put_printable(out, text);
}

size_t text_put_shortened(struct buffer *out, const char *text, size_t width)
{
	return put_elided(out, text, width, (width - ELLIPSIS_WIDTH + 1) / 2);
}

size_t text_put_clipped(struct buffer *out, const char *text, size_t width)
{
	return put_elided(out, text, width, width - ELLIPSIS_WIDTH);
}

bool text_locale_is_utf8(void)
{
	return str_eq(nl_langinfo(CODESET), "UTF-8");
}

size_t text_put_bar(struct buffer *out, double percent, size_t width)
{
	static const char *const partial[] = { "", "▏", "▎", "▍", "▌", "▋", "▊", "▉" };
	bool blocks = text_locale_is_utf8();
	size_t eighths = (size_t)ceil(fmin(fmax(percent, 0), 100) / 100 * 8 * (double)width);
	size_t whole = blocks ? eighths / 8 : (eighths + 4) / 8;
	for (size_t i = 0; i < whole; i++)
		buffer_puts(out, blocks ? "█" : "#");
	if (!blocks)
		return whole;
	buffer_puts(out, partial[eighths % 8]);
	return (eighths + 7) / 8;
}

void text_put_share(struct buffer *out, double percent)
{
	if (percent > 0 && percent < 0.5)
		buffer_puts(out, "<1%");
	else
		buffer_printf(out, "%.0f%%", percent);
}

void text_message(const char *program, const char *text)
{
	SCOPED(buffer_deinit) struct buffer line = { 0 };
	text_put_printable(&line, text);
	fprintf(stderr, "%s: %s\n", program, buffer_str(&line));
}
