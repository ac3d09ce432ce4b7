/* The few rows of a large result that decide how wide its columns are. */
#include "base/parallel.h"
#include "report/query/aggregate.h"

enum { BLOCK_GROUPS = 1 << 14, RUN = 256, MOST_CLASSES = 1 << 16 };
/* What is kept of a class of values. */
enum { LARGEST, ITS_GROUP_PLUS_ONE, KEPT_WORDS };

struct search {
	const struct result *result;
	size_t event, columns;	/* the keys, and then the sums */
	struct rowmap *classes; /* by worker and column */
};

static bool is_number(const struct key *key)
{
	return !key->two_words && (!key->label || key->label == label_hex);
}

static inline void consider(uint64_t *kept, uint64_t value, size_t group)
{
	if (value > kept[LARGEST] || !kept[ITS_GROUP_PLUS_ONE]) {
		kept[LARGEST] = value;
		kept[ITS_GROUP_PLUS_ONE] = group + 1;
	}
}

/* Within a class, a larger last word makes no shorter text. */
static void search_key(const struct result *result, size_t k, const uint32_t *groups, size_t count,
		       struct rowmap *classes)
{
	const struct key *key = result->query.keys[k];
	const size_t last = key_words(key) - 1, offset = result->key_offsets[k];
	const bool numbers = is_number(key);
	for (size_t i = 0; i < count; i++) {
		const uint64_t *value = rowmap_key(&result->groups, groups[i]) + offset;
		uint64_t class = numbers ? *value == VALUE_UNKNOWN : *value;
		size_t index = rowmap_intern_n(classes, &class, 1);
		consider(rowmap_values(classes, index), value[last], groups[i]);
	}
}

static struct error *search_block(void *context, size_t worker, size_t block)
{
	const struct search *search = context;
	const struct result *result = search->result;
	const struct rowmap *all = &result->groups;
	const size_t key_count = result->query.key_count;
	struct rowmap *classes = &search->classes[worker * search->columns];
	const size_t end = MIN((block + 1) * BLOCK_GROUPS, all->len);
	for (size_t group = block * BLOCK_GROUPS; group < end;) {
		uint32_t groups[RUN] = { 0 };
		size_t count = 0;
		for (; group < end && count < RUN; group++) {
			groups[count] = group;
			count += *rowmap_key(all, group) == search->event;
		}
		for (size_t k = 0; k < key_count; k++) {
			search_key(result, k, groups, count, &classes[k]);
			if (classes[k].len > MOST_CLASSES)
				return error_new(ERR_UNSUPPORTED, "too many values");
		}
		for (size_t sum = 0; sum < search->columns - key_count; sum++) {
			uint64_t *kept = rowmap_at(&classes[key_count + sum], &(uint64_t){ 0 });
			for (size_t i = 0; i < count; i++)
				consider(kept, rowmap_values(all, groups[i])[sum], groups[i]);
		}
	}
	return NULL;
}

static bool mark_extremes(const struct result *result, size_t event, bool *marks)
{
	size_t jobs = result->dataset->jobs, columns = result->query.key_count + result->sum_width;
	SCOPED(free_ptr) struct rowmap *classes = xcalloc(jobs * columns, sizeof(*classes));
	for (size_t i = 0; i < jobs * columns; i++)
		rowmap_init(&classes[i], 1, KEPT_WORDS);
	struct error *err =
		parallel_for(jobs, (result->groups.len + BLOCK_GROUPS - 1) / BLOCK_GROUPS,
			     search_block, &(struct search){ result, event, columns, classes });
	for (size_t i = 0; i < jobs * columns; i++) {
		struct rowmap *first = &classes[i % columns];
		for (size_t class = 0; i >= columns && class < classes[i].len; class ++) {
			const uint64_t *kept = rowmap_values(&classes[i], class);
			if (kept[ITS_GROUP_PLUS_ONE])
				consider(rowmap_at(first, rowmap_key(&classes[i], class)),
					 kept[LARGEST], kept[ITS_GROUP_PLUS_ONE] - 1);
		}
	}
	bool is_few = !err;
	for (size_t i = 0; i < jobs * columns; i++) {
		is_few &= classes[i].len <= MOST_CLASSES;
		for (size_t class = 0; i < columns && class < classes[i].len; class ++)
			marks[rowmap_values(&classes[i], class)[ITS_GROUP_PLUS_ONE]] = true;
		rowmap_deinit(&classes[i]);
	}
	error_free(err);
	return is_few;
}

bool result_extreme_rows(const struct result *result, size_t event, u64_vec *rows)
{
	struct event_span span = result->spans[event];
	/* All events' groups are read. */
	if (span.rows < result->groups.len / 8)
		return false;
	for (size_t k = 0; k < result->query.key_count; k++)
		if (result->query.keys[k]->two_words &&
		    result->query.keys[k]->label != label_symbol_offset)
			return false;
	SCOPED(free_ptr) bool *marks = xcalloc(result->groups.len + 1, sizeof(*marks));
	if (!mark_extremes(result, event, marks))
		return false;
	for (size_t row = 0; row < span.rows; row++)
		if (marks[result->order[span.first + row] + 1])
			vec_push(rows, row);
	return true;
}
