/* Text that a user gives as input: UTF-8, with or without a byte order mark, and any line ends. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

struct error *text_file_check_size(uint64_t size);
/* Drops the mark and makes each line end \n. Other encodings and NULs are errors. */
struct error *text_file_normalize(const char *name, struct buffer *text);
/* Replaces `out` with the normalized text of a file, a pipe, or standard input for "-". */
struct error *text_file_read(const char *path, struct buffer *out);
