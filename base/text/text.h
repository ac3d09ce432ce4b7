/* Text from outside, made safe to show. Names in a trace may be any bytes, and must never act as
 * terminal escapes or break the encoding of the output. */
#pragma once

#include "base/buffer.h"

/* Appends `text` as valid UTF-8 without control characters: each other byte becomes \xNN. Returns
 * how many terminal columns it takes. */
size_t text_put_printable(struct buffer *out, const char *text);
/* The same in at most `width` columns: a longer text loses its middle to "...". */
size_t text_put_shortened(struct buffer *out, const char *text, size_t width);
/* Or its end. */
size_t text_put_clipped(struct buffer *out, const char *text, size_t width);
/* Moves past one character or bad byte, appends it if there is an `out`, and returns its width. */
size_t text_take_character(const char **text, struct buffer *out);
/* The length of the valid UTF-8 character at `text`, or 0. */
size_t text_decode(const char *text, uint32_t *character);
/* Whether it would act on a terminal, break a line or change the direction of writing. */
bool text_is_control(uint32_t character);

/* How many terminal columns a printable character takes. */
size_t text_character_width(uint32_t character);
/* Whether the user's locale can show more than ASCII. */
bool text_locale_is_utf8(void);

/* A bar that is `width` columns long at 100 percent. Returns how many it takes. */
size_t text_put_bar(struct buffer *out, double percent, size_t width);
/* A whole percentage, in which a little is not 0. */
void text_put_share(struct buffer *out, double percent);

/* Writes "PROGRAM: TEXT" and a newline to stderr. */
void text_message(const char *program, const char *text);
