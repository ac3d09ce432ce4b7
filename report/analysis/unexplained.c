#include "report/analysis/unexplained.h"

void remainder_init(struct remainder *remainder)
{
	remainder->cost = 0;
	rowmap_init(&remainder->functions, 1, 1);
	rowmap_init(&remainder->objects, 1, 1);
	rowmap_init(&remainder->explained, 3, 1);
}

void remainder_deinit(struct remainder *remainder)
{
	rowmap_deinit(&remainder->functions);
	rowmap_deinit(&remainder->objects);
	rowmap_deinit(&remainder->explained);
}

void remainder_explain(struct remainder *remainder, const uint64_t *symoff, uint64_t object,
		       uint64_t cost)
{
	*rowmap_at(&remainder->explained, (uint64_t[]){ symoff[0], symoff[1], object }) += cost;
}

void remainder_add(struct remainder *remainder, const uint64_t *symoff, uint64_t object,
		   uint64_t sym, uint64_t cost)
{
	uint64_t *explained =
		rowmap_get(&remainder->explained, (uint64_t[]){ symoff[0], symoff[1], object });
	if (explained) {
		uint64_t taken = MIN(*explained, cost);
		*explained -= taken;
		cost -= taken;
	}
	if (!cost)
		return;
	remainder->cost += cost;
	*rowmap_at(&remainder->functions, &sym) += cost;
	*rowmap_at(&remainder->objects, &object) += cost;
}

struct ranking {
	const struct key *key;
	struct dataset *dataset;
};

/* Each row is a value and its cost. */
static int compare_rows(const void *left, const void *right, void *context)
{
	const struct ranking *ranking = context;
	const uint64_t *a = *(const uint64_t *const *)left, *b = *(const uint64_t *const *)right;
	return COMPARE(b[1], a[1]) ?: key_compare(ranking->key, ranking->dataset, a, b);
}

struct remainder_parts remainder_largest(const struct remainder *remainder, struct dataset *dataset,
					 const char *key, struct arena *arena)
{
	const struct rowmap *costs =
		str_eq(key, "sym") ? &remainder->functions : &remainder->objects;
	struct ranking ranking = { key_named(key), dataset };
	SCOPED(free_ptr) const uint64_t **rows = xcalloc(costs->len, sizeof(*rows));
	for (size_t i = 0; i < costs->len; i++)
		rows[i] = rowmap_key(costs, i);
	qsort_r(rows, costs->len, sizeof(*rows), compare_rows, &ranking);
	struct remainder_parts parts = { .len = MIN(costs->len, REMAINDER_NAMES) };
	for (size_t i = 0; i < parts.len; i++)
		parts.at[i] = (struct remainder_part){
			key_keep_label(ranking.key, dataset, rows[i], arena), rows[i][1]
		};
	return parts;
}
