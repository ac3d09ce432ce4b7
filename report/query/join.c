#include "report/query/join.h"

#include "decode/level/data_src.h"
#include "report/query/merge.h"
#include "report/query/sweep.h"

/* Where less of the accesses' time than this is joined, the runs were hardly of one program. */
#define LEAST_JOINED 0.5

static bool is_own_access(struct slice *slice, size_t row)
{
	return batch_value(slice->batch, COL_ACTIVITY, row, ACTIVITY_USER) == ACTIVITY_USER &&
	       data_src_aspect(slice_data_src(slice)[row], ASPECT_OP);
}

static struct error *add_slice(void *context, size_t worker, struct slice *slice)
{
	struct rowmap *sums = (struct rowmap *)context + worker;
	bool measures = !((CAP_CLOCK | CAP_STALLS) & ~slice->capabilities);
	if (!measures && !(slice->capabilities & CAP_LEVELS))
		return NULL;
	const struct site *code = slice_code(slice);
	for (size_t i = 0; i < slice->rows; i++) {
		if (code[i].binary == SITE_NONE || !slice_ip_is_exact(slice, i) ||
		    (measures && !is_own_access(slice, i)))
			continue;
		uint64_t *sum = rowmap_at(sums, (uint64_t[]){ code[i].binary, code[i].vaddr });
		if (measures)
			sum[JOINED_TIME] += batch_value(slice->batch, COL_PERIOD, i, 0);
		else
			sum[JOINED_WEIGHT] += slice_join_weight(slice, i);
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
	if (joined < LEAST_JOINED * measured)
		notes_add(dataset->notes,
			  "only %.0f%% of the time that the timer found on loads and stores is on "
			  "instructions whose levels were sampled: record the same build doing the "
			  "same work",
			  100 * joined / measured);
}

struct error *join_time(struct dataset *dataset)
{
	if (!dataset_has(dataset, CAP_CLOCK | CAP_STALLS) || !dataset_has(dataset, CAP_LEVELS))
		return NULL;
	SCOPED(free_ptr) struct rowmap *sums = xcalloc(dataset->jobs, sizeof(*sums));
	for (size_t i = 0; i < dataset->jobs; i++)
		rowmap_init(&sums[i], 2, JOINED_VALUES);
	struct sweep sweep = { .columns = CODE_COLUMNS | BIT(COL_EXACT_IP) | BIT(COL_ACTIVITY) |
					  BIT(COL_DATA_SRC) | BIT(COL_WEIGHT1) | BIT(COL_PERIOD),
			       .unfiltered = true,
			       .visit = add_slice,
			       .context = sums };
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
