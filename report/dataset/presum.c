#include "report/dataset/presum.h"

#include "fmt/trace/limits.h"

#define SUMMED_COLUMNS                                                                    \
	(BIT(COL_IP) | BIT(COL_PID) | BIT(COL_MODE) | BIT(COL_TIME) | BIT(COL_DATA_SRC) | \
	 BIT(COL_WEIGHT1) | BIT(COL_PERIOD))

enum {
	FEWEST_SITES = 1 << 11,
	MOST_SITES = 1 << 16,
	TRIAL_ROWS = 1 << 18, /* before it must have paid its way */
	LANES = 6,
	KIND_BITS = 10,
	MOST_KINDS = 40 * LANES,
	COUNT_BITS = 24,
	MODE_BITS = 8,
	PID_BITS = 33,
	EVENT_BITS = 16,
	SET_SHIFT = MODE_BITS + PID_BITS + EVENT_BITS,
	AHEAD = 24,
};
_Static_assert(LIMIT_EVENTS < BIT(EVENT_BITS), "an event must fit its bits");

/* The values of data_src, numbered as they come, so that the common ones make the first set. */
struct presum_kinds {
	struct kind {
		uint64_t data_src;
		uint64_t place; /* its set, as in a site's `who`, and its lane plus 1; 0 if free */
	} slots[1 << KIND_BITS];
	uint64_t data_src[MOST_KINDS];
	size_t count;
};

/* One cache line: an instruction's cells for a set of kinds. */
struct presum_site {
	uint64_t ip;
	uint64_t who; /* the set; the event, pid and mode, each plus 1. 0 if the site is free */
	uint64_t cells[LANES]; /* the sum of latencies, and below that the count */
};

/* What a cell's periods and costs have more than if the period were steady, modulo 2^64. */
struct presum_excess {
	uint64_t period, cost;
};

/* What a first look at a batch finds. */
struct survey {
	uint64_t first_time, last_time, weight;
	bool has_one_who;
	uint64_t who[SCAN_ROWS];
	uint32_t sites[SCAN_ROWS + AHEAD]; /* a hash, and then the index */
	uint8_t lanes[SCAN_ROWS];
};

static void drop_sites(struct presum *presum)
{
	free(presum->sites);
	free(presum->excess);
	presum->sites = NULL;
	presum->excess = NULL;
}

void presum_deinit(struct presum *presum)
{
	drop_sites(presum);
	free(presum->kinds);
	vec_deinit(&presum->used);
	batch_deinit(&presum->out);
}

static struct presum_site *first_site(const struct presum *presum)
{
	char *start = (char *)presum->sites;
	return (struct presum_site *)(start + -(uintptr_t)start % sizeof(struct presum_site));
}

static void make_sites(struct presum *presum, size_t count)
{
	drop_sites(presum);
	const size_t size = sizeof(*presum->sites);
	/* vec_grow() gives a large array huge pages. */
	presum->sites =
		memset(vec_grow(NULL, &(size_t){ 0 }, count + 1, size), 0, (count + 1) * size);
	presum->mask = count - 1;
}

static size_t event_of(const struct presum_site *site)
{
	return (site->who >> (PID_BITS + MODE_BITS)) % BIT(EVENT_BITS) - 1;
}

/* Moves a site's cells to the end of `out`. */
static void give_site(struct presum *presum, size_t index)
{
	struct presum_site *site = &first_site(presum)[index];
	struct batch *out = &presum->out;
	out->event = event_of(site);
	uint64_t values[COLUMN_COUNT] = {
		[COL_IP] = site->ip,
		[COL_PID] = (site->who >> MODE_BITS) % BIT(PID_BITS) - 1,
		[COL_MODE] = site->who % BIT(MODE_BITS) - 1,
		[COL_TIME] = presum->time,
	};
	for (size_t lane = 0; lane < LANES; lane++) {
		uint64_t count = site->cells[lane] % BIT(COUNT_BITS);
		if (!count)
			continue;
		struct presum_excess none = { 0 };
		struct presum_excess *excess =
			presum->excess ? &presum->excess[index * LANES + lane] : &none;
		values[COL_DATA_SRC] =
			presum->kinds->data_src[(site->who >> SET_SHIFT) * LANES + lane];
		values[COL_WEIGHT1] = site->cells[lane] >> COUNT_BITS;
		values[COL_PERIOD] = count * presum->period + excess->period;
		bits_for_each(column, out->columns & SUMMED_COLUMNS)
			out->col[column][out->rows] = values[column];
		out->counts[out->rows] = count;
		out->costs[out->rows++] = values[COL_WEIGHT1] * presum->period + excess->cost;
		*excess = (struct presum_excess){ 0 };
	}
	*site = (struct presum_site){ 0 };
}

struct error *presum_flush(struct presum *presum)
{
	const uint32_t *used = presum->used.at;
	const size_t count = presum->used.len;
	presum->used.len = presum->samples = presum->weight = 0;
	if (!count)
		return NULL;
	struct batch *out = &presum->out;
	if (out->columns != presum->columns || !out->capacity) {
		batch_deinit(out);
		batch_init(out, 0, presum->columns, SCAN_ROWS);
	}
	uint64_t counts[SCAN_ROWS], costs[SCAN_ROWS];
	out->counts = counts;
	out->costs = costs;
	const struct presum_site *sites = first_site(presum);
	struct error *err = NULL;
	for (size_t i = 0; i < count;) {
		out->rows = 0;
		do {
			__builtin_prefetch(&sites[used[MIN(i + AHEAD, count - 1)]]);
			give_site(presum, used[i++]);
		} while (i < count && out->rows + LANES <= SCAN_ROWS &&
			 event_of(&sites[used[i]]) == out->event);
		presum->rows_given += out->rows;
		err = err ?: presum->receive(presum->context, out);
	}
	out->counts = out->costs = NULL;
	return err;
}

static const uint64_t *column_or_zeros(const struct batch *batch, enum column column)
{
	static const uint64_t zeros[SCAN_ROWS];
	return batch->col[column] ?: zeros;
}

static bool is_uniform(const uint64_t *column, size_t rows)
{
	return !memcmp(column, column + 1, (rows - 1) * sizeof(*column));
}

/* False if the rows do not fit the cells. */
static bool survey_batch(const struct batch *batch, struct survey *survey)
{
	const size_t rows = batch->rows;
	const uint64_t *time = column_or_zeros(batch, COL_TIME);
	const uint64_t *weight = column_or_zeros(batch, COL_WEIGHT1);
	uint64_t first = UINT64_MAX, last = 0, weight_bits = 0, total = 0;
#pragma GCC unroll 4
	for (size_t i = 0; i < rows; i++) {
		first = MIN(first, time[i]);
		last = MAX(last, time[i]);
		weight_bits |= weight[i];
		total += weight[i];
	}
	survey->first_time = first;
	survey->last_time = last;
	survey->weight = total;

	const uint64_t *pid = column_or_zeros(batch, COL_PID),
		       *mode = column_or_zeros(batch, COL_MODE);
	const uint64_t event = (uint64_t)(batch->event + 1) << (PID_BITS + MODE_BITS);
	survey->has_one_who = is_uniform(pid, rows) && is_uniform(mode, rows);
	uint64_t pids = 0, modes = 0;
	for (size_t i = 0, count = survey->has_one_who ? 1 : rows; i < count; i++) {
		pids |= pid[i] + 1;
		modes |= mode[i] + 1;
		survey->who[i] = event | (pid[i] + 1) << MODE_BITS | (mode[i] + 1);
	}
	return pids < BIT(PID_BITS) && modes < BIT(MODE_BITS) && last != VALUE_UNKNOWN &&
	       weight_bits < BIT(64 - COUNT_BITS) / SCAN_ROWS;
}

/* NULL if there are too many. */
__attribute__((noinline)) static const struct kind *find_kind(struct presum_kinds *kinds,
							      size_t slot, uint64_t data_src)
{
	while (kinds->slots[slot].place && kinds->slots[slot].data_src != data_src)
		slot = (slot + 1) % ARRAY_LEN(kinds->slots);
	if (kinds->slots[slot].place)
		return &kinds->slots[slot];
	if (kinds->count == MOST_KINDS)
		return NULL;
	uint64_t number = kinds->count++;
	kinds->data_src[number] = data_src;
	kinds->slots[slot] =
		(struct kind){ data_src, number / LANES << SET_SHIFT | (number % LANES + 1) };
	return &kinds->slots[slot];
}

static bool hash_rows(struct presum *presum, const struct batch *batch,
		      struct survey *restrict survey)
{
	const uint64_t golden = UINT64_C(0x9e3779b97f4a7c15);
	struct presum_kinds *kinds = presum->kinds = presum->kinds ?: xcalloc(1, sizeof(*kinds));
	const uint64_t *ip = column_or_zeros(batch, COL_IP), first = survey->who[0];
	const uint64_t *data_src = column_or_zeros(batch, COL_DATA_SRC);
	const bool has_one_who = survey->has_one_who;
	const size_t rows = batch->rows;
	for (size_t i = 0; i < rows; i++) {
		size_t slot = data_src[i] * golden >> (64 - KIND_BITS);
		const struct kind *kind = &kinds->slots[slot];
		if (__builtin_expect(kind->data_src != data_src[i] || !kind->place, 0)) {
			kind = find_kind(kinds, slot, data_src[i]);
			if (!kind)
				return false;
		}
		uint64_t who =
			(has_one_who ? first : survey->who[i]) | (kind->place & -BIT(SET_SHIFT));
		survey->who[i] = who;
		survey->lanes[i] = kind->place - 1;
		survey->sites[i] = (ip[i] + (who >> 33 | who << 31)) * golden >> 48;
	}
	memset(survey->sites + rows, 0, AHEAD * sizeof(*survey->sites));
	return true;
}

static uint64_t known(uint64_t value)
{
	return value == VALUE_UNKNOWN ? 0 : value;
}

static bool is_in_stretch(const struct presum *presum, const struct survey *survey)
{
	return survey->first_time >= presum->first_time && survey->last_time <= presum->last_time;
}

/* Makes the empty table one for the batch. False if a change is among its times, or next to one. */
static bool begin(struct presum *presum, const struct batch *batch, const struct survey *survey)
{
	const u64_vec *changes = presum->changes;
	size_t before = count_up_to(changes->at, changes->len, survey->first_time);
	presum->first_time = before ? MIN(changes->at[before - 1], UINT64_MAX - 2) + 2 : 0;
	presum->last_time = before < changes->len ? MAX(changes->at[before], 2) - 2 : UINT64_MAX;
	if (!batch->col[COL_TIME])
		presum->first_time = presum->last_time = 0;
	presum->time = survey->first_time;
	presum->columns = batch->columns;
	presum->period = known(column_or_zeros(batch, COL_PERIOD)[0]);
	return is_in_stretch(presum, survey);
}

static bool is_full(const struct presum *presum, size_t rows)
{
	return presum->used.len + rows > presum->mask / 2;
}

static bool goes_with_cells(const struct presum *presum, const struct batch *batch,
			    const struct survey *survey)
{
	return batch->columns == presum->columns && !is_full(presum, batch->rows) &&
	       is_in_stretch(presum, survey) && presum->samples + batch->rows < BIT(COUNT_BITS) &&
	       presum->weight + survey->weight < BIT(64 - COUNT_BITS);
}

__attribute__((noinline)) static size_t find_site(struct presum *presum, size_t index, uint64_t ip,
						  uint64_t who)
{
	struct presum_site *sites = first_site(presum);
	while (sites[index].who && (sites[index].ip != ip || sites[index].who != who))
		index = (index + 1) & presum->mask;
	if (!sites[index].who)
		vec_push(&presum->used, index);
	sites[index].ip = ip;
	sites[index].who = who;
	return index;
}

static void add_rows(struct presum *presum, const struct batch *batch,
		     struct survey *restrict survey)
{
	const uint64_t *ip = column_or_zeros(batch, COL_IP);
	const uint64_t *weight = column_or_zeros(batch, COL_WEIGHT1);
	struct presum_site *sites = first_site(presum);
	const size_t mask = presum->mask;
	for (size_t i = 0, rows = batch->rows; i < rows; i++) {
		__builtin_prefetch(&sites[survey->sites[i + AHEAD] & mask]);
		size_t index = survey->sites[i] & mask;
		if (__builtin_expect(sites[index].ip != ip[i] || sites[index].who != survey->who[i],
				     0))
			index = find_site(presum, index, ip[i], survey->who[i]);
		sites[index].cells[survey->lanes[i]] += weight[i] << COUNT_BITS | 1;
		survey->sites[i] = index;
	}
	presum->samples += batch->rows;
	presum->weight += survey->weight;
	presum->rows_taken += batch->rows;
}

static void add_excess(struct presum *presum, const struct batch *batch,
		       const struct survey *survey)
{
	const uint64_t *weight = column_or_zeros(batch, COL_WEIGHT1);
	const uint64_t *period = column_or_zeros(batch, COL_PERIOD), steady = presum->period;
	if (known(period[0]) == steady && is_uniform(period, batch->rows))
		return;
	for (size_t i = 0, rows = batch->rows; i < rows; i++) {
		uint64_t more = known(period[i]) - steady;
		if (!more)
			continue;
		if (!presum->excess)
			presum->excess =
				xcalloc((presum->mask + 1) * LANES, sizeof(*presum->excess));
		struct presum_excess *excess =
			&presum->excess[survey->sites[i] * LANES + survey->lanes[i]];
		excess->period += more;
		excess->cost += weight[i] * more;
	}
}

struct error *presum_add(struct presum *presum, const struct batch *batch)
{
	bool pays = presum->rows_given < TRIAL_ROWS + presum->rows_taken / 2;
	struct survey survey;
	if (!pays || !batch->rows || batch->columns & ~SUMMED_COLUMNS ||
	    !survey_batch(batch, &survey) || !hash_rows(presum, batch, &survey))
		return presum->receive(presum->context, batch);
	if (!presum->used.len || !goes_with_cells(presum, batch, &survey)) {
		bool grows = is_full(presum, batch->rows) && presum->mask + 1 < MOST_SITES;
		TRY(presum_flush(presum));
		if (!begin(presum, batch, &survey))
			return presum->receive(presum->context, batch);
		if (grows)
			make_sites(presum, presum->sites ? MOST_SITES : FEWEST_SITES);
	}
	add_rows(presum, batch, &survey);
	add_excess(presum, batch, &survey);
	return NULL;
}
