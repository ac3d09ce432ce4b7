#include "report/query/join.h"

#include "report/query/merge.h"
#include "report/query/sweep.h"

/* Where less of the accesses' time than this is joined, the runs were hardly of one program. */
#define LEAST_JOINED 0.5

struct joining {
	struct rowmap *sums; /* by worker */
	const struct filter *span;
};

static struct error *add_slice(void *context, size_t worker, struct slice *slice)
{
	const struct joining *joining = context;
	struct rowmap *sums = &joining->sums[worker];
	bool takes = slice->capabilities & CAP_LEVELS;
	if (slice_is_left_out_of_join(slice))
		return NULL;
	const struct site *code = slice_code(slice);
	bool passes[SCAN_ROWS];
	filter_test(joining->span, slice, passes);
	for (size_t i = 0; i < slice->rows; i++) {
		struct join_part part = takes ? slice_join_part(slice, i) : (struct join_part){ 0 };
		if (code[i].binary == SITE_NONE || !passes[i] ||
		    !(takes ? part.weight : slice_measures_access(slice, i)))
			continue;
		uint64_t *sum = rowmap_at(sums, (uint64_t[]){ code[i].binary, code[i].vaddr });
		sum[JOINED_TIME] += takes ? 0 : batch_value(slice->batch, COL_PERIOD, i, 0);
		sum[JOINED_WEIGHT] += part.weight;
		sum[JOINED_DURATION] += part.duration;
		sum[JOINED_STALL] += part.stall;
	}
	return NULL;
}

static void keep_common(struct dataset *dataset, const struct rowmap *sums)
{
	double measured = 0, joined = 0;
	for (size_t i = 0; i < sums->len; i++) {
		const uint64_t *sum = rowmap_values(sums, i);
		measured += (double)sum[JOINED_TIME];
		if (!sum[JOINED_TIME] || !sum[JOINED_WEIGHT])
			continue;
		joined += (double)sum[JOINED_TIME];
		memcpy(rowmap_at(&dataset->joined, rowmap_key(sums, i)), sum,
		       JOINED_VALUES * sizeof(*sum));
	}
	/* Samples without modelled time would get nothing beside those that have it. */
	for (size_t i = 0; !dataset_has_stall(dataset) && i < dataset->joined.len; i++)
		rowmap_values(&dataset->joined, i)[JOINED_DURATION] = 0;
	if (joined < LEAST_JOINED * measured)
		notes_add(dataset->notes,
			  "only %.0f%% of the time that the timer found on loads and stores is on "
			  "instructions whose levels were sampled: record the same build doing the "
			  "same work",
			  100 * joined / measured);
}

static bool has_levels_to_join(const struct dataset *dataset)
{
	vec_for_each(input, &dataset->inputs)
		for (size_t i = 0;
		     !input->simulated_in_part && i < input->trace->sideband.events.len; i++)
			if (event_has(&dataset->events.at[input->event_ids[i]], CAP_LEVELS))
				return true;
	return false;
}

struct error *join_time_within(struct dataset *dataset, const struct filter *span)
{
	rowmap_clear(&dataset->joined);
	if (!dataset_has(dataset, CAP_CLOCK | CAP_STALLS) || !has_levels_to_join(dataset))
		return NULL;
	SCOPED(free_ptr) struct rowmap *sums = xcalloc(dataset->jobs, sizeof(*sums));
	for (size_t i = 0; i < dataset->jobs; i++)
		rowmap_init(&sums[i], 2, JOINED_VALUES);
	struct sweep sweep = { .columns = JOIN_COLUMNS | BIT(COL_WEIGHT1) |
					  slice_time_columns(dataset),
			       .unfiltered = true,
			       .visit = add_slice,
			       .context = &(struct joining){ sums, span } };
	struct error *err = sweep_run(dataset, &sweep, 1);
	for (size_t i = 1; i < dataset->jobs; i++) {
		merge_into(&sums[0], &sums[i]);
		rowmap_deinit(&sums[i]);
	}
	if (!err)
		keep_common(dataset, &sums[0]);
	rowmap_deinit(&sums[0]);
	return err;
}

struct error *join_time(struct dataset *dataset)
{
	return join_time_within(dataset, NULL);
}

static void fill_joined(const struct key *key UNUSED, struct slice *slice, struct key_out out)
{
	for (size_t i = 0; i < slice->rows; i++)
		out.at[i * out.stride] =
			slice_gives_time(slice, i) || slice_is_left_out_of_join(slice);
}

const struct filter *join_remainder(void)
{
	static const struct key joined = { "joined", .needs = JOIN_COLUMNS, .fill = fill_joined };
	static struct value_range zero;
	static struct condition condition = { &joined, .ranges = { .at = &zero, .len = 1 } };
	static const struct filter filter = { .conditions = { .at = &condition, .len = 1 } };
	return &filter;
}
