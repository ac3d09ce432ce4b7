#include "report/html/large.h"

/* Neighbours go together, since copying them one by one would cost what thinning saves. */
enum { RUN = 8 };

static void fill_chosen(const struct key *key, struct slice *slice, struct key_out out)
{
	uint64_t limit = UINT64_MAX / ((const struct thinning *)key)->step;
	bool chosen = false;
	for (size_t i = 0; i < slice->rows; i++) {
		if (i % RUN == 0)
			chosen = hash_mix(0, hash_mix(batch_value(slice->batch, COL_TIME, i, i),
						      batch_value(slice->batch, COL_ADDR, i, 0))) <=
				 limit;
		out.at[i * out.stride] = chosen;
	}
}

void thinning_begin(struct thinning *thinning, struct dataset *dataset, uint64_t step)
{
	*thinning = (struct thinning){
		{ "chosen", .needs = BIT(COL_TIME) | BIT(COL_ADDR), .fill = fill_chosen },
		step,
		dataset,
		.usual = dataset->filter,
	};
	struct condition *condition = filter_add(&thinning->filter, &thinning->chosen);
	vec_push(&condition->ranges, (struct value_range){ 1, 1 });
	if (dataset->filter)
		vec_append(&thinning->filter.conditions, &dataset->filter->conditions);
	if (step > 1)
		dataset->filter = &thinning->filter;
}

void thinning_end(struct thinning *thinning)
{
	thinning->dataset->filter = thinning->usual;
	thinning->filter.conditions.len = 1;
	filter_deinit(&thinning->filter);
}

static void fill_rounded(const struct key *key UNUSED, struct slice *slice, struct key_out out)
{
	enum { KEPT_BITS = 5 };
	keys[KEY_LOCAL_WEIGHT].fill(&keys[KEY_LOCAL_WEIGHT], slice, out);
	for (size_t i = 0; i < slice->rows; i++) {
		uint64_t *value = &out.at[i * out.stride];
		uint64_t unit = BIT(63 - __builtin_clzll(*value >> (KEPT_BITS - 1) | 1));
		if (*value != VALUE_UNKNOWN)
			*value = (*value & -unit) + unit / 2;
	}
}

const struct key rounded_latency_key = { "latency", .needs = BIT(COL_WEIGHT1),
					 .fill = fill_rounded };
