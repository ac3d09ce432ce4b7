#include "base/arena.h"

enum { FIRST_BLOCK = 1024, LARGEST_BLOCK = 1 << 20 };

struct arena_block {
	struct arena_block *older;
	size_t size;
	_Alignas(8) uint8_t data[];
};

void arena_deinit(struct arena *arena)
{
	while (arena->newest) {
		struct arena_block *block = arena->newest;
		arena->newest = block->older;
		free(block);
	}
	arena->used = 0;
}

void *arena_alloc(struct arena *arena, size_t size)
{
	size = (size + 7) & ~(size_t)7;
	struct arena_block *block = arena->newest;
	if (!block || size > block->size - arena->used) {
		size_t room = block ? MIN(2 * block->size, LARGEST_BLOCK) : FIRST_BLOCK;
		room = MAX(room, size);
		block = xcalloc(1, sizeof(*block) + room);
		block->older = arena->newest;
		block->size = room;
		*arena = (struct arena){ .newest = block };
	}
	arena->used += size;
	return block->data + arena->used - size;
}

char *arena_strndup(struct arena *arena, const char *text, size_t len)
{
	return memcpy(arena_alloc(arena, len + 1), text, len);
}

char *arena_strdup(struct arena *arena, const char *text)
{
	return arena_strndup(arena, text, strlen(text));
}

char *arena_lower(struct arena *arena, const char *text)
{
	return str_lower(arena_strdup(arena, text));
}

char *arena_printf(struct arena *arena, const char *format, ...)
{
	SCOPED(free_ptr) char *text = FORMATTED(format);
	return arena_strdup(arena, text);
}
