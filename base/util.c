#include "base/util.h"

#include <ctype.h>
#include <malloc.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

#include "base/memory.h"

void *or_die(void *block)
{
	if (!block)
		memory_exhausted();
	return block;
}

void *xmalloc(size_t size)
{
	memory_count(size);
	return or_die(malloc(MAX(size, 1)));
}

void *xcalloc(size_t count, size_t size)
{
	memory_count(count * size);
	return or_die(calloc(MAX(count, 1), MAX(size, 1)));
}

void *xreallocarray(void *old, size_t count, size_t size)
{
	size_t had = malloc_usable_size(old);
	memory_count(MAX(count * size, had) - had);
	return or_die(reallocarray(old, MAX(count, 1), MAX(size, 1)));
}

char *xstrdup(const char *text)
{
	size_t size = strlen(text) + 1;
	return memcpy(xmalloc(size), text, size);
}

char *xvasprintf(const char *format, va_list args)
{
	char *text;
	int len = vasprintf(&text, format, args);
	if (len < 0)
		memory_exhausted();
	memory_count(len);
	return text;
}

char *xasprintf(const char *format, ...)
{
	return FORMATTED(format);
}

char *str_lower(char *text)
{
	for (char *at = text; *at; at++)
		*at = (char)tolower((uint8_t)*at);
	return text;
}

void free_ptr(void *pointer_to_pointer)
{
	void *block;
	memcpy(&block, pointer_to_pointer, sizeof(block));
	free(block);
}

void close_fd(int *fd)
{
	if (*fd >= 0)
		close(*fd);
	*fd = -1;
}

uint64_t monotonic_ns(void)
{
	struct timespec now;
	clock_gettime(CLOCK_MONOTONIC, &now);
	return (uint64_t)now.tv_sec * 1000000000 + now.tv_nsec;
}
