#include "base/strset.h"

#include "base/hash.h"

void strset_deinit(struct strset *set)
{
	vec_deinit(&set->strings);
	arena_deinit(&set->arena);
	free(set->slots);
	*set = (struct strset){ 0 };
}

static uint32_t *find_slot(const struct strset *set, const char *text, size_t len)
{
	for (uint64_t hash = hash_bytes(text, len);; hash++) {
		uint32_t *slot = &set->slots[hash & set->mask];
		if (!*slot)
			return slot;
		const char *other = set->strings.at[*slot - 1];
		if (strncmp(other, text, len) == 0 && !other[len])
			return slot;
	}
}

static void double_slots(struct strset *set)
{
	set->mask = 2 * set->mask + 1;
	set->mask = MAX(set->mask, 15);
	free(set->slots);
	set->slots = xcalloc(set->mask + 1, sizeof(*set->slots));
	for (size_t id = 0; id < set->strings.len; id++)
		*find_slot(set, set->strings.at[id], strlen(set->strings.at[id])) = id + 1;
}

size_t strset_id(struct strset *set, const char *text, size_t len)
{
	if (2 * set->strings.len >= set->mask)
		double_slots(set);
	uint32_t *slot = find_slot(set, text, len);
	if (!*slot) {
		vec_push(&set->strings, arena_strndup(&set->arena, text, len));
		*slot = set->strings.len;
	}
	return *slot - 1;
}

size_t strset_find(const struct strset *set, const char *text)
{
	uint32_t slot = set->slots ? *find_slot(set, text, strlen(text)) : 0;
	return slot ? slot - 1 : STRSET_ABSENT;
}

size_t strset_caseless_id(struct strset *set, const char *text)
{
	SCOPED(free_ptr) char *lower = str_lower(xstrdup(text));
	return strset_id(set, lower, strlen(lower));
}

size_t strset_caseless_find(const struct strset *set, const char *text)
{
	SCOPED(free_ptr) char *lower = str_lower(xstrdup(text));
	return strset_find(set, lower);
}

bool strset_add(struct strset *set, const char *text)
{
	size_t count = set->strings.len;
	return strset_id(set, text, strlen(text)) == count;
}

const char *strset_keep_n(struct strset *set, const char *text, size_t len)
{
	size_t id = strset_id(set, text, len);
	return set->strings.at[id];
}

const char *strset_keep(struct strset *set, const char *text)
{
	return strset_keep_n(set, text, strlen(text));
}
