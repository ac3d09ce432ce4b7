#include "report/query/rerun.h"

#include "report/query/merge.h"
#include "report/query/sweep.h"

enum { STEP_BITS = 21 }; /* the simulator's run goes in steps of 2 ms */

/* An instruction's time in a part of one run. The timer's parts lie between the span's edges, and
 * the simulator's are steps. */
struct piece {
	uint64_t input, binary, vaddr, simulated, part;
	uint64_t time;
};

enum { INSTRUCTION_WORDS = 3, PIECE_WORDS = RERUN_STEP_WORDS };

struct matching {
	const struct condition *span;
	u64_vec edges;
	struct rowmap *pieces; /* by worker */
};

/* A file that has both runs is matched with itself, and the others with each other. */
static uint64_t input_of(const struct slice *slice)
{
	const struct sideband *sideband = slice_sideband(slice);
	return sideband_has_source(sideband, FROM_TIMER) &&
			       sideband_has_source(sideband, FROM_SIMULATOR)
		       ? dataset_index(slice->dataset, slice->input)
		       : VALUE_UNKNOWN;
}

static struct piece step_of(struct slice *slice, size_t row)
{
	struct site code = slice_code(slice)[row];
	return (struct piece){ input_of(slice), code.binary, code.vaddr, true,
			       .part = batch_value(slice->batch, COL_TIME, row, 0) >> STEP_BITS };
}

static uint64_t *find(struct rowmap *pieces, struct piece piece, bool add)
{
	uint64_t key[PIECE_WORDS];
	memcpy(key, &piece, sizeof(key));
	return add ? rowmap_at(pieces, key) : rowmap_get(pieces, key);
}

static struct error *add_slice(void *context, size_t worker, struct slice *slice)
{
	const struct matching *matching = context;
	const struct key *key = matching->span->key;
	bool simulated = slice_is_rerun(slice);
	uint64_t values[SCAN_ROWS];
	if (!simulated)
		key->fill(key, slice, (struct key_out){ values, 1 });
	for (size_t i = 0; i < slice->rows; i++) {
		if (!simulated && !slice_measures_access(slice, i))
			continue;
		struct piece piece = step_of(slice, i);
		piece.simulated = simulated;
		if (!simulated)
			piece.part =
				count_up_to(matching->edges.at, matching->edges.len, values[i]);
		*find(&matching->pieces[worker], piece, true) +=
			simulated ? slice_join_part(slice, i).duration + 1
				  : batch_value(slice->batch, COL_PERIOD, i, 1);
	}
	return NULL;
}

static int compare_words(const void *left, const void *right, size_t count)
{
	const uint64_t *a = left, *b = right;
	for (size_t i = 0; i < count; i++)
		if (a[i] != b[i])
			return COMPARE(a[i], b[i]);
	return 0;
}

static int compare_pieces(const void *a, const void *b)
{
	return compare_words(a, b, PIECE_WORDS);
}

static bool is_inside(const struct matching *matching, uint64_t part)
{
	uint64_t value = part ? matching->edges.at[part - 1] : 0;
	vec_for_each(range, &matching->span->ranges)
		if (value >= range->first && value <= range->last)
			return true;
	return false;
}

/* The timer's pieces come first. */
static void match_instruction(const struct matching *matching, const struct piece *timed,
			      const struct piece *end, struct rowmap *out)
{
	double sums[2] = { 0 }, timed_before = 0, before = 0;
	const struct piece *step = timed;
	for (const struct piece *piece = timed; piece < end; piece++) {
		sums[piece->simulated] += (double)piece->time;
		step += !piece->simulated;
	}
	/* Both go from 0 to the product of the sums. */
	for (const struct piece *timed_end = step; timed < timed_end && step < end;) {
		double timed_after = timed_before + (double)timed->time * sums[true];
		double after = before + (double)step->time * sums[false];
		if (is_inside(matching, timed->part))
			find(out, *step, true);
		if (timed_after <= after) {
			timed_before = timed_after;
			timed++;
		}
		if (after <= timed_after) {
			before = after;
			step++;
		}
	}
}

struct error *rerun_match(struct dataset *dataset, const struct condition *span)
{
	SCOPED(free_ptr) struct rowmap *pieces = xcalloc(dataset->jobs, sizeof(*pieces));
	for (size_t i = 0; i < dataset->jobs; i++)
		rowmap_init(&pieces[i], PIECE_WORDS, 1);
	struct matching matching = { span, .pieces = pieces };
	vec_for_each(range, &span->ranges) {
		vec_push(&matching.edges, range->first);
		vec_push(&matching.edges, range->last + (range->last < UINT64_MAX));
	}
	u64_vec_sort_unique(&matching.edges);
	struct sweep sweep = { .columns = JOIN_COLUMNS | slice_time_columns(dataset),
			       .unfiltered = true,
			       .visit = add_slice,
			       .context = &matching };
	struct error *err = sweep_run(dataset, &sweep, 1);
	for (size_t i = 1; i < dataset->jobs; i++) {
		merge_into(pieces, &pieces[i]);
		rowmap_deinit(&pieces[i]);
	}
	struct piece *all = (struct piece *)pieces->rows;
	if (pieces->len)
		qsort(all, pieces->len, sizeof(*all), compare_pieces);
	for (size_t first = 0, end = 0; first < pieces->len; first = end) {
		while (end < pieces->len &&
		       !compare_words(all + first, all + end, INSTRUCTION_WORDS))
			end++;
		match_instruction(&matching, all + first, all + end, &dataset->rerun_steps);
	}
	rowmap_deinit(pieces);
	vec_deinit(&matching.edges);
	return err;
}

bool rerun_is_in_span(struct slice *slice, size_t row)
{
	return find(&slice->dataset->rerun_steps, step_of(slice, row), false);
}
