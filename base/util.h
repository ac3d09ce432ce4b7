/* Small macros and allocators that every file uses. The allocators never return NULL: with no
 * memory left they end the program, so sizes that come from outside are checked first. */
#pragma once

#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#define ARRAY_LEN(array) (sizeof(array) / sizeof((array)[0]))
#define BIT(n) (UINT64_C(1) << (n))
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
/* -1, 0 or 1, as qsort() wants. */
#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))
#define PRINTF_LIKE(string, first) __attribute__((format(printf, string, first)))
#define UNUSED __attribute__((unused))

/* A scope guard: calls release(&variable) when the variable's block ends. */
#define SCOPED(release) __attribute__((cleanup(release)))

/* Visits the index of each set bit, lowest first. */
#define bits_for_each(index, mask)                                            \
	for (uint64_t rest_##index = (mask), (index) = 0;                     \
	     rest_##index && ((index) = __builtin_ctzll(rest_##index), true); \
	     rest_##index &= rest_##index - 1)

static inline uint64_t bit_field(uint64_t word, unsigned shift, unsigned width)
{
	return (word >> shift) & (BIT(width) - 1);
}

static inline bool str_eq(const char *a, const char *b)
{
	return strcmp(a, b) == 0;
}

static inline bool str_starts(const char *text, const char *prefix)
{
	return strncmp(text, prefix, strlen(prefix)) == 0;
}

static inline bool str_starts_any_case(const char *text, const char *prefix)
{
	return !strncasecmp(text, prefix, strlen(prefix));
}

static inline bool str_ends(const char *text, const char *suffix)
{
	size_t len = strlen(text), suffix_len = strlen(suffix);
	return len >= suffix_len && str_eq(text + len - suffix_len, suffix);
}

/* In place. */
char *str_lower(char *text);

/* What follows the last slash. */
static inline const char *path_base(const char *path)
{
	const char *slash = strrchr(path, '/');
	return slash ? slash + 1 : path;
}

/* For what a library has allocated. */
__attribute__((returns_nonnull)) void *or_die(void *block);
__attribute__((returns_nonnull)) void *xmalloc(size_t size);
__attribute__((returns_nonnull)) void *xcalloc(size_t count, size_t size);
__attribute__((returns_nonnull)) void *xreallocarray(void *old, size_t count, size_t size);
__attribute__((returns_nonnull)) char *xstrdup(const char *text);
__attribute__((returns_nonnull)) char *xasprintf(const char *format, ...) PRINTF_LIKE(1, 2);
__attribute__((returns_nonnull)) char *xvasprintf(const char *format, va_list args)
	PRINTF_LIKE(1, 0);

/* In a function whose parameters end with `format, ...`: that text, for the caller to free. */
#define FORMATTED(format)                                \
	({                                               \
		va_list args_;                           \
		va_start(args_, format);                 \
		char *text_ = xvasprintf(format, args_); \
		va_end(args_);                           \
		text_;                                   \
	})

/* Guards for SCOPED(). */
void free_ptr(void *pointer_to_pointer);
void close_fd(int *fd);

/* CLOCK_MONOTONIC in nanoseconds. */
uint64_t monotonic_ns(void);
