#include "fmt/text_file.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text/text.h"

enum { LARGEST_MIB = 256 };

struct error *text_file_check_size(uint64_t size)
{
	if (size <= LARGEST_MIB << 20)
		return NULL;
	return error_new(ERR_UNSUPPORTED, "as a text file, it is over the limit of %d MiB",
			 LARGEST_MIB);
}

struct error *text_file_normalize(const char *name, struct buffer *text)
{
	const char *in = buffer_str(text);
	bool marked = str_starts(in, "\xff\xfe") || str_starts(in, "\xfe\xff");
	if (marked || strlen(in) < text->len)
		return error_new(
			ERR_FORMAT,
			"%s is not UTF-8 text: it has %s; if it is UTF-16, convert it with "
			"'iconv -f UTF-16%s -t UTF-8'",
			name, marked ? "the byte order mark of UTF-16" : "zero bytes",
			marked ? ""
			: *in  ? "LE"
			       : "BE");
	in += str_starts(in, "\ufeff") ? strlen("\ufeff") : 0;
	text->len = 0;
	for (size_t line = 1; *in;) {
		uint32_t character;
		size_t len = *in & 0x80 ? text_decode(in, &character) : 1;
		if (!len)
			return error_new(
				ERR_FORMAT,
				"%s:%zu: this is not UTF-8: convert the file with 'iconv -f "
				"ENCODING -t UTF-8' (such as WINDOWS-1252), or drop stray "
				"bytes with 'iconv -c -f UTF-8 -t UTF-8'",
				name, line);
		in += in[0] == '\r' && in[1] == '\n';
		line += *in == '\r' || *in == '\n';
		for (; len--; in++)
			text->data[text->len++] = *in == '\r' ? '\n' : *in;
	}
	return NULL;
}

struct error *text_file_read(const char *path, struct buffer *out)
{
	SCOPED(close_fd)
	int fd =
		str_eq(path, "-") ? dup(STDIN_FILENO) : open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
	if (fd < 0)
		return error_system(errno, "%s", path);
	out->len = 0;
	TRY(error_wrap(file_read_stream(fd, (LARGEST_MIB << 20) + 1, out), "%s", path));
	TRY(error_wrap(text_file_check_size(out->len), "%s", path));
	return text_file_normalize(path, out);
}
