/* Command lines that can be pasted into a shell. */
#pragma once

#include "base/buffer.h"

/* Appends a space unless `line` is empty, and then the word, quoted if it has to be. */
void shell_append_word(struct buffer *line, const char *word);
