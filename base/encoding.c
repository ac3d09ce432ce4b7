#include "base/encoding.h"

#include <errno.h>
#include <fcntl.h>
#include <iconv.h>
#include <unistd.h>

#include "base/file.h"
#include "base/human.h"
#include "base/text.h"

static const struct mark {
	const char *bytes;
	size_t size;
	const char *encoding;
} marks[] = {
	{ "\xef\xbb\xbf", 3, NULL },	   { "\xff\xfe\0\0", 4, "UTF-32LE" },
	{ "\0\0\xfe\xff", 4, "UTF-32BE" }, { "\xff\xfe", 2, "UTF-16LE" },
	{ "\xfe\xff", 2, "UTF-16BE" },
};

/* An encoding of NULL is one of single bytes. */
static struct mark find_mark(const struct buffer *text)
{
	const uint8_t *at = text->data;
	for (size_t i = 0; i < ARRAY_LEN(marks); i++)
		if (text->len >= marks[i].size && !memcmp(at, marks[i].bytes, marks[i].size))
			return marks[i];
	if (text->len >= 4 && !at[0] == !at[2] && !at[1] == !at[3] && !at[0] != !at[1])
		return (struct mark){ .encoding = at[0] ? "UTF-16LE" : "UTF-16BE" };
	return (struct mark){ 0 };
}

static struct error *convert(const char *encoding, char *in, size_t size, struct buffer *out)
{
	iconv_t converter = iconv_open("UTF-8", encoding);
	if ((intptr_t)converter == -1)
		return error_system(errno, "cannot convert from %s", encoding);
	size_t room = 3 * size;
	char *end = (char *)buffer_reserve(out, room);
	size_t result = iconv(converter, &in, &size, &end, &room);
	iconv_close(converter);
	out->len = end - (char *)out->data;
	if (result == SIZE_MAX)
		return error_new(ERR_FORMAT, "this is not text in UTF-8 or %s", encoding);
	return NULL;
}

/* Run by run, since a log may hold the output of programs that disagree. */
static struct error *convert_bytes(char *in, size_t size, struct buffer *out)
{
	for (size_t at = 0, len; at < size; at += len) {
		uint32_t character;
		len = in[at] & 0x80 ? text_decode(in + at, &character) : 1;
		if (len) {
			buffer_put(out, in + at, len);
			continue;
		}
		while (in[at + len] & 0x80 && !text_decode(in + at + len, &character))
			len++;
		TRY(convert("WINDOWS-1252", in + at, len, out));
	}
	return NULL;
}

struct error *encoding_to_utf8(struct buffer *text)
{
	SCOPED(buffer_deinit) struct buffer utf8 = { 0 };
	buffer_str(text);
	struct mark mark = find_mark(text);
	char *body = (char *)text->data + mark.size;
	size_t size = text->len - mark.size;
	TRY(mark.encoding ? convert(mark.encoding, body, size, &utf8)
			  : convert_bytes(body, size, &utf8));

	const char *at = buffer_str(&utf8);
	if (strlen(at) != utf8.len)
		return error_new(ERR_FORMAT, "this is not text: it holds a zero byte");
	for (text->len = 0; *at; at++)
		if (at[0] != '\r' || at[1] != '\n')
			buffer_putc(text, *at == '\r' ? '\n' : *at);
	buffer_str(text);
	return NULL;
}

struct error *encoding_too_long(void)
{
	return error_new(ERR_UNSUPPORTED, "as a text file, it is over the limit of %s",
			 human_size(LARGEST_TEXT).text);
}

struct error *encoding_read_text(const char *path, struct buffer *out)
{
	SCOPED(close_fd)
	int fd = strcmp(path, "-") != 0 ? open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY)
					: dup(STDIN_FILENO);
	if (fd < 0)
		return error_system(errno, "%s", path);
	out->len = 0;
	TRY(error_wrap(file_read_stream(fd, LARGEST_TEXT + 1, out), "%s", path));
	return error_wrap(out->len > LARGEST_TEXT ? encoding_too_long() : encoding_to_utf8(out),
			  "%s", path);
}
