#include "report/key/rank.h"

#define RANK_NAMELESS (UINT32_MAX - 1) /* such as a bare address */
#define RANK_UNKNOWN UINT32_MAX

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

struct unspelled {
	const struct rowmap *values;
	const struct key *key;
	struct dataset *dataset;
};

static int compare_unspelled(const void *a, const void *b, void *context)
{
	const struct unspelled *of = context;
	return key_compare(of->key, of->dataset, rowmap_key(of->values, *(const uint32_t *)a),
			   rowmap_key(of->values, *(const uint32_t *)b));
}

/* The same for a key that orders its values itself. */
static uint32_t *rank_unspelled(const struct rowmap *values, const struct key *key,
				struct dataset *dataset)
{
	SCOPED(free_ptr) uint32_t *sorted = xcalloc(values->len, sizeof(*sorted));
	uint32_t *ranks = xcalloc(values->len, sizeof(*ranks));
	for (size_t i = 0; i < values->len; i++)
		sorted[i] = i;
	qsort_r(sorted, values->len, sizeof(*sorted), compare_unspelled,
		&(struct unspelled){ values, key, dataset });
	for (size_t i = 0; i < values->len; i++)
		ranks[sorted[i]] = i;
	return ranks;
}

uint32_t *key_rank(const struct key *key, struct dataset *dataset, const struct rowmap *values)
{
	return (key->compare ? rank_unspelled : rank_values)(values, key, dataset);
}
