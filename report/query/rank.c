#include "report/query/rank.h"

struct name {
	const char *text;
	uint32_t index; /* among the distinct values */
};

static int compare_names(const void *a, const void *b)
{
	return strcmp(((const struct name *)a)->text, ((const struct name *)b)->text);
}

static uint32_t *rank_values(const struct rowmap *values, const struct key *key,
			     struct dataset *dataset)
{
	SCOPED(arena_deinit) struct arena arena = { 0 };
	VEC(struct name) names = { 0 };
	uint32_t *ranks = xcalloc(values->len, sizeof(*ranks));
	for (size_t i = 0; i < values->len; i++) {
		uint64_t word = *rowmap_key(values, i);
		const char *text = key_name_of(key, dataset, word, &arena);
		if (text)
			vec_push(&names, (struct name){ text, i });
		else
			ranks[i] = word == VALUE_UNKNOWN ? RANK_UNKNOWN : RANK_NAMELESS;
	}
	vec_sort(&names, compare_names);
	uint32_t rank = 0;
	vec_for_each(name, &names) {
		rank += name != names.at && compare_names(name - 1, name);
		ranks[name->index] = rank;
	}
	vec_deinit(&names);
	return ranks;
}

uint32_t *rank_names(const struct rowmap *groups, size_t offset, const struct key *key,
		     struct dataset *dataset)
{
	SCOPED(rowmap_deinit) struct rowmap values;
	rowmap_init(&values, 1, 0);
	uint32_t *by_group = xcalloc(groups->len, sizeof(*by_group));
	for (size_t group = 0; group < groups->len; group++)
		by_group[group] = rowmap_intern_n(&values, rowmap_key(groups, group) + offset, 1);
	SCOPED(free_ptr) uint32_t *ranks = rank_values(&values, key, dataset);
	for (size_t group = 0; group < groups->len; group++)
		by_group[group] = ranks[by_group[group]];
	return by_group;
}
