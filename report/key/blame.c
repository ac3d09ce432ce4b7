#include "report/key/blame.h"

#include "base/memory.h"

/* Among the latest rows. A key that only repeats its values there has not made them new. */
static size_t count_values(const struct rowmap *map, size_t offset, size_t words)
{
	enum { MOST_ROWS = 1 << 13 };
	SCOPED(rowmap_deinit) struct rowmap values;
	rowmap_init(&values, words, 0);
	for (size_t row = map->len - MIN(map->len / 8, MOST_ROWS); row < map->len; row++)
		rowmap_intern(&values, rowmap_key(map, row) + offset);
	return values.len;
}

void blame_keys(const struct rowmap *map, const struct key *const *among, size_t count, size_t jobs)
{
	size_t worst = 0, most = 0;
	for (size_t k = 0, offset = 1; count > 1 && k < count; offset += key_words(among[k++])) {
		size_t values = count_values(map, offset, key_words(among[k]));
		worst = values > most ? k : worst;
		most = MAX(values, most);
	}
	if (count)
		memory_blame(among[worst]->name,
			     (uint64_t)map->len * map->width * sizeof(*map->rows) * jobs);
}
