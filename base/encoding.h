/* Text files as people save them, turned into UTF-8 with \n line ends.
 *
 * A byte order mark names the encoding. Without one, a text that starts with every other byte zero
 * is UTF-16; in any other, what is not UTF-8 is Windows-1252, the usual superset of Latin-1. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

enum { LARGEST_TEXT = 256 << 20 };

ERROR_MAKER struct error *encoding_too_long(void);
/* Replaces `out` with the text of a regular file, a pipe, or standard input for "-". */
struct error *encoding_read_text(const char *path, struct buffer *out);
/* Converts in place. The result holds no NUL: binary data is an error. */
struct error *encoding_to_utf8(struct buffer *text);
