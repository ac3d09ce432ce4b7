#include "report/query/order.h"

struct ordering {
	const struct rowmap *groups;
	const struct query *query;
	struct dataset *dataset;
};

static int compare_groups(const void *left, const void *right, void *context)
{
	const struct ordering *ordering = context;
	const uint64_t *a = rowmap_key(ordering->groups, *(const uint32_t *)left);
	const uint64_t *b = rowmap_key(ordering->groups, *(const uint32_t *)right);
	const uint64_t *a_sums = a + ordering->groups->keys, *b_sums = b + ordering->groups->keys;
	int order = COMPARE(a[0], b[0]);
	if (!order)
		order = COMPARE(b_sums[SUM_WEIGHT], a_sums[SUM_WEIGHT]);
	if (!order)
		order = COMPARE(b_sums[SUM_SAMPLES], a_sums[SUM_SAMPLES]);
	for (size_t k = 0, at = 1; !order && k < ordering->query->key_count; k++) {
		const struct key *key = ordering->query->keys[k];
		order = key_compare(key, ordering->dataset, a + at, b + at);
		at += key_words(key);
	}
	return order;
}

uint32_t *order_groups(const struct rowmap *groups, const struct query *query,
		       struct dataset *dataset)
{
	uint32_t *order = xcalloc(groups->len, sizeof(*order));
	for (size_t row = 0; row < groups->len; row++)
		order[row] = row;
	qsort_r(order, groups->len, sizeof(*order), compare_groups,
		&(struct ordering){ groups, query, dataset });
	return order;
}
