/* Typed growable arrays: `VEC(int) numbers = { 0 };`. Growing moves the items. */
#pragma once

#include "base/util.h"

// NOLINTBEGIN(bugprone-macro-parentheses): `type` and `item` are declared here
#define VEC(type)                \
	struct {                 \
		type *at;        \
		size_t len, cap; \
	}

#define vec_for_each(item, vec) \
	for (__auto_type item = (vec)->at; item && item < (vec)->at + (vec)->len; item++)
// NOLINTEND(bugprone-macro-parentheses)

__attribute__((returns_nonnull)) void *vec_grow(void *items, size_t *cap, size_t need, size_t size);

/* Makes room for `more` items after the last. */
#define vec_reserve(vec, more)                                                     \
	((void)((!(vec)->at || (vec)->len + (more) > (vec)->cap) &&                \
		((vec)->at = vec_grow((vec)->at, &(vec)->cap, (vec)->len + (more), \
				      sizeof(*(vec)->at)))))

/* Appends one item; a compound literal needs no parentheses of its own. */
#define vec_push(vec, ...)                                  \
	do {                                                \
		typeof(*(vec)->at) pushed_ = (__VA_ARGS__); \
		vec_reserve(vec, 1);                        \
		(vec)->at[(vec)->len++] = pushed_;          \
	} while (0)

#define vec_last(vec) (&(vec)->at[(vec)->len - 1])

/* Removes the first `count` items. */
#define vec_drop_first(vec, count)                                             \
	((count) ? (void)memmove((vec)->at, (vec)->at + (count),               \
				 ((vec)->len -= (count)) * sizeof(*(vec)->at)) \
		 : (void)0)

#define vec_sort(vec, compare) \
	((vec)->len > 1 ? qsort((vec)->at, (vec)->len, sizeof(*(vec)->at), compare) : (void)0)

#define vec_deinit(vec) (free((vec)->at), (vec)->at = NULL, (void)((vec)->len = (vec)->cap = 0))

typedef VEC(uint64_t) u64_vec;
typedef VEC(const char *) str_vec;

/* Guards for SCOPED(). A str_vec does not own its strings. */
void vec_release(void *any_vec);
void u64_vec_deinit(u64_vec *vec);
void str_vec_deinit(str_vec *vec);

int compare_u64(const void *a, const void *b);
/* By the two uint64_t that each item starts with. */
int compare_u64_pairs(const void *left, const void *right);
int compare_texts(const void *a, const void *b);
/* By the uint64_t that each item starts with. Stable, and faster than qsort() for thousands. */
void radix_sort(void *items, size_t count, size_t size);
#define vec_radix_sort(vec) radix_sort((vec)->at, (vec)->len, sizeof(*(vec)->at))
/* Sorts, and drops repeats. */
void u64_vec_sort_unique(u64_vec *vec);
bool u64_vec_has(const u64_vec *vec, uint64_t value);

/* How many of the items, which are in the order of the uint64_t that each starts with, start with
 * at most `value`. The comparisons compile without branches. */
static inline size_t count_items_up_to(const void *items, size_t count, size_t size, uint64_t value)
{
	if (!count)
		return 0;
	const char *bytes = items;
	size_t low = 0;
	for (; count > 1; count -= count / 2)
		low += *(const uint64_t *)(bytes + (low + count / 2) * size) <= value ? count / 2
										      : 0;
	return low + (*(const uint64_t *)(bytes + low * size) <= value);
}

#define vec_count_up_to(vec, value) \
	count_items_up_to((vec)->at, (vec)->len, sizeof(*(vec)->at), value)

static inline size_t count_up_to(const uint64_t *sorted, size_t count, uint64_t value)
{
	return count_items_up_to(sorted, count, sizeof(*sorted), value);
}

/* The index of the first of the sorted items that is not less than `key`, or their count. */
static inline size_t first_from(const void *items, size_t count, size_t size, const void *key,
				int (*compare)(const void *, const void *))
{
	size_t low = 0;
	while (low < count) {
		size_t middle = low + (count - low) / 2;
		if (compare((const char *)items + middle * size, key) < 0)
			low = middle + 1;
		else
			count = middle;
	}
	return low;
}

#define vec_first_from(vec, key, compare) \
	first_from((vec)->at, (vec)->len, sizeof(*(vec)->at), key, compare)

/* Appends the items of another vector. */
#define vec_append(vec, from)         \
	vec_for_each(appended_, from) \
	vec_push(vec, *appended_)
