/* Memory for many small things that are freed together. The zero value is an empty arena. */
#pragma once

#include "base/util.h"

struct arena {
	struct arena_block *newest;
	size_t used;
};

void arena_deinit(struct arena *arena);
/* Zeroed, and aligned for any integer or pointer. */
__attribute__((returns_nonnull)) void *arena_alloc(struct arena *arena, size_t size);
char *arena_strndup(struct arena *arena, const char *text, size_t len);
char *arena_strdup(struct arena *arena, const char *text);
/* A copy in lower case. */
char *arena_lower(struct arena *arena, const char *text);
char *arena_printf(struct arena *arena, const char *format, ...) PRINTF_LIKE(2, 3);
