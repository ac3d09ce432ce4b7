#include "report/query/filter.h"

void filter_deinit(struct filter *filter)
{
	vec_for_each(condition, &filter->conditions) {
		vec_deinit(&condition->ranges);
		vec_deinit(&condition->labels);
	}
	vec_deinit(&filter->conditions);
	buffer_deinit(&filter->description);
	arena_deinit(&filter->arena);
}

struct condition *filter_add(struct filter *filter, const struct key *key)
{
	vec_push(&filter->conditions, (struct condition){ .key = key });
	return vec_last(&filter->conditions);
}

static bool is_the_value(const struct condition *condition, struct dataset *dataset UNUSED,
			 const uint64_t *value)
{
	return !memcmp(value, condition->value, key_words(condition->key) * sizeof(*value));
}

struct condition condition_of_value(const struct key *key, const uint64_t *value)
{
	struct condition condition = { key, .test = is_the_value };
	memcpy(condition.value, value, key_words(key) * sizeof(*value));
	return condition;
}

void filter_add_value(struct filter *filter, const struct key *key, const uint64_t *value)
{
	vec_push(&filter->conditions, condition_of_value(key, value));
}

uint64_t filter_columns(const struct filter *filter)
{
	uint64_t columns = 0;
	vec_for_each(condition, &filter->conditions)
		columns |= condition->key->needs;
	return columns;
}

static bool in_ranges(const struct condition *condition, uint64_t value)
{
	vec_for_each(range, &condition->ranges)
		if (value >= range->first && value <= range->last && value != VALUE_UNKNOWN)
			return true;
	return false;
}

static bool accepts(const struct condition *condition, struct dataset *dataset,
		    const uint64_t *value)
{
	SCOPED(buffer_deinit) struct buffer label = { 0 };
	if (condition->labels.len && !key_put_label(condition->key, dataset, value, &label))
		buffer_puts(&label, "[unknown]");
	const char *raw = raw_symbol_name(condition->key, dataset, *value);
	vec_for_each(wanted, &condition->labels)
		if (str_eq(*wanted, buffer_str(&label)) || (raw && str_eq(*wanted, raw)))
			return true;
	return condition->test && condition->test(condition, dataset, value);
}

bool condition_accepts(const struct condition *condition, struct dataset *dataset,
		       const uint64_t *value)
{
	return in_ranges(condition, value[0]) || accepts(condition, dataset, value);
}

static void apply(const struct condition *condition, struct slice *slice, bool *passes)
{
	enum { UNTRIED, REFUSED, ACCEPTED };
	const struct key *key = condition->key;
	uint64_t values[SCAN_ROWS][KEY_MOST_WORDS];
	key->fill(key, slice, (struct key_out){ (uint64_t *)values, KEY_MOST_WORDS });
	if (condition->ranges.len == 1 && !condition->labels.len && !condition->test) {
		struct value_range range = { condition->ranges.at->first,
					     MIN(condition->ranges.at->last, VALUE_UNKNOWN - 1) };
		for (size_t i = 0, rows = slice->rows; i < rows; i++)
			passes[i] &= (values[i][0] >= range.first) & (values[i][0] <= range.last);
		return;
	}
	struct rowmap *verdicts = slice_memo(slice, condition, key_words(key), 1);
	for (size_t i = 0; i < slice->rows; i++) {
		if (!passes[i] || in_ranges(condition, values[i][0]))
			continue;
		uint64_t *verdict = condition->labels.len || condition->test
					    ? rowmap_at(verdicts, values[i])
					    : NULL;
		if (verdict && *verdict == UNTRIED)
			*verdict =
				accepts(condition, slice->dataset, values[i]) ? ACCEPTED : REFUSED;
		passes[i] = verdict && *verdict == ACCEPTED;
	}
}

void filter_test(const struct filter *filter, struct slice *slice, bool passes[SCAN_ROWS])
{
	memset(passes, true, SCAN_ROWS * sizeof(*passes));
	if (filter)
		vec_for_each(condition, &filter->conditions)
			apply(condition, slice, passes);
}

void filter_apply(const struct filter *filter, struct slice *slice, struct batch *kept)
{
	const struct batch *batch = slice->batch;
	bool passes[SCAN_ROWS];
	filter_test(filter, slice, passes);

	if (!kept->capacity || kept->columns != batch->columns) {
		batch_deinit(kept);
		batch_init(kept, 0, batch->columns, SCAN_ROWS);
	}
	batch_clear(kept);
	kept->event = batch->event;
	for (size_t first = 0, end; first < batch->rows; first = end + 1) {
		for (end = first; end < batch->rows && passes[end];)
			end++;
		if (end > first)
			batch_append(kept, batch, first, end - first);
	}
}
