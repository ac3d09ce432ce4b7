#include "base/vec.h"

#include <sys/mman.h>
#include <unistd.h>

enum { HUGE_PAGE = 2 << 20, MALLOC_OVERHEAD = 64, LARGE = 2 * HUGE_PAGE };

/* Large tables are read at random, which misses the TLB every time unless their pages are huge. The
 * kernel keeps such pages whole as a mapping moves only if its length is a multiple of theirs. */
static void *grow_large(void *items, size_t *cap, size_t size)
{
	size_t bytes = ((*cap * size + MALLOC_OVERHEAD) | (HUGE_PAGE - 1)) + 1 - MALLOC_OVERHEAD;
	*cap = bytes / size;
	uint8_t *grown = xreallocarray(items, 1, bytes);
	size_t before = (uintptr_t)grown % getpagesize();
	madvise(grown - before, before + bytes, MADV_HUGEPAGE);
	return grown;
}

void *vec_grow(void *items, size_t *cap, size_t need, size_t size)
{
	*cap = MAX(need, *cap + *cap / 2 + 8);
	size_t bytes;
	bool large = !__builtin_mul_overflow(*cap, size, &bytes) && bytes >= LARGE &&
		     bytes < SIZE_MAX / 2;
	return large ? grow_large(items, cap, size) : xreallocarray(items, *cap, size);
}

void vec_release(void *any_vec)
{
	free_ptr(any_vec); /* its first member */
}

void u64_vec_deinit(u64_vec *vec)
{
	vec_deinit(vec);
}

void str_vec_deinit(str_vec *vec)
{
	vec_deinit(vec);
}

int compare_texts(const void *a, const void *b)
{
	return strcmp(*(const char *const *)a, *(const char *const *)b);
}

int compare_u64(const void *a, const void *b)
{
	return COMPARE(*(const uint64_t *)a, *(const uint64_t *)b);
}

int compare_u64_pairs(const void *left, const void *right)
{
	const uint64_t *a = left, *b = right;
	return a[0] != b[0] ? COMPARE(a[0], b[0]) : COMPARE(a[1], b[1]);
}

static uint64_t key_of(const char *items, size_t index, size_t size)
{
	return *(const uint64_t *)(items + index * size);
}

void radix_sort(void *items, size_t count, size_t size)
{
	if (count < 2)
		return;
	SCOPED(free_ptr) char *spare = xreallocarray(NULL, count, size);
	char *from = items, *to = spare;
	uint64_t differing = 0;
	for (size_t i = 1; i < count; i++)
		differing |= key_of(from, i, size) ^ key_of(from, 0, size);
	for (unsigned shift = 0; shift < 64; shift += 8) {
		if (!(uint8_t)(differing >> shift))
			continue;
		size_t places[UINT8_MAX + 2] = { 0 };
		for (size_t i = 0; i < count; i++)
			places[1 + (uint8_t)(key_of(from, i, size) >> shift)]++;
		for (size_t digit = 1; digit <= UINT8_MAX; digit++)
			places[digit] += places[digit - 1];
		for (size_t i = 0; i < count; i++)
			memcpy(to + size * places[(uint8_t)(key_of(from, i, size) >> shift)]++,
			       from + size * i, size);
		char *sorted = to;
		to = from;
		from = sorted;
	}
	if (from != items)
		memcpy(items, from, count * size);
}

void u64_vec_sort_unique(u64_vec *vec)
{
	vec_sort(vec, compare_u64);
	size_t kept = 0;
	for (size_t i = 0; i < vec->len; i++)
		if (!kept || vec->at[i] != vec->at[kept - 1])
			vec->at[kept++] = vec->at[i];
	vec->len = kept;
}

bool u64_vec_has(const u64_vec *vec, uint64_t value)
{
	for (size_t i = 0; i < vec->len; i++)
		if (vec->at[i] == value)
			return true;
	return false;
}
