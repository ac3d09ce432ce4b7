#include "base/util.h"

#include <ctype.h>
#include <errno.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

void *or_die(void *block)
{
	if (!block) {
		fprintf(stderr, "%s: out of memory\n", program_invocation_short_name);
		_exit(1);
	}
	return block;
}

void *xmalloc(size_t size)
{
	return or_die(malloc(MAX(size, 1)));
}

void *xcalloc(size_t count, size_t size)
{
	return or_die(calloc(MAX(count, 1), MAX(size, 1)));
}

void *xreallocarray(void *old, size_t count, size_t size)
{
	return or_die(reallocarray(old, MAX(count, 1), MAX(size, 1)));
}

char *xstrdup(const char *text)
{
	return or_die(strdup(text));
}

char *xvasprintf(const char *format, va_list args)
{
	char *text;
	return or_die(vasprintf(&text, format, args) < 0 ? NULL : text);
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
