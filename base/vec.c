#include "base/vec.h"

void *vec_grow(void *items, size_t *cap, size_t need, size_t size)
{
	*cap = MAX(need, *cap + *cap / 2 + 8);
	return xreallocarray(items, *cap, size);
}

void u64_vec_deinit(u64_vec *vec)
{
	vec_deinit(vec);
}

void str_vec_deinit(str_vec *vec)
{
	vec_deinit(vec);
}

int compare_u64(const void *a, const void *b)
{
	return COMPARE(*(const uint64_t *)a, *(const uint64_t *)b);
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
