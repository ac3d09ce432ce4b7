#include "record/os/shell.h"

#include <ctype.h>

void shell_append_word(struct buffer *line, const char *word)
{
	if (line->len)
		buffer_putc(line, ' ');
	const char *at = word;
	while (*at && (isalnum((unsigned char)*at) || strchr("%+,-./:=@_", *at)))
		at++;
	if (*word && !*at) {
		buffer_puts(line, word);
		return;
	}
	buffer_putc(line, '\'');
	for (at = word; *at; at++) {
		if (*at == '\'')
			buffer_puts(line, "'\\'");
		buffer_putc(line, *at);
	}
	buffer_putc(line, '\'');
}
