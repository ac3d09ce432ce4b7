#include "report/dataset/slice.h"

#include "base/cursor.h"
#include "decode/level/data_src.h"

struct memo {
	const void *owner;
	struct rowmap *map;
};

struct slice_caches {
	/* For the input. */
	struct resolver *resolver;
	VEC(struct memo) memos;
	struct heap_hints hints;
	/* For the batch. */
	bool has_code, has_data, has_blocks, has_data_src, has_time;
	struct site code[SCAN_ROWS], data[SCAN_ROWS];
	struct heap_block blocks[SCAN_ROWS];
	uint64_t data_src[SCAN_ROWS], time[SCAN_ROWS], stall[SCAN_ROWS];
};

void slice_init(struct slice *slice, struct dataset *dataset)
{
	*slice = (struct slice){ .dataset = dataset, .caches = xcalloc(1, sizeof(*slice->caches)) };
}

static void forget_input(struct slice_caches *caches)
{
	resolver_destroy(caches->resolver);
	caches->resolver = NULL;
	caches->hints = (struct heap_hints){ 0 };
	vec_for_each(memo, &caches->memos) {
		rowmap_deinit(memo->map);
		free(memo->map);
	}
	vec_deinit(&caches->memos);
}

void slice_deinit(struct slice *slice)
{
	if (slice->caches)
		forget_input(slice->caches);
	free(slice->caches);
}

void slice_move(struct slice *slice, const struct input *input, const struct batch *batch)
{
	struct slice_caches *caches = slice->caches;
	if (slice->input != input)
		forget_input(caches);
	slice->input = input;
	slice->batch = batch;
	slice->event = input->event_ids[batch->event];
	const struct event *event = &slice_sideband(slice)->events.at[batch->event];
	slice->capabilities = event_capabilities(event);
	slice->dialect = event_dialect(&slice_sideband(slice)->machine, event);
	slice->rows = batch->rows;
	caches->has_code = caches->has_data = caches->has_blocks = caches->has_data_src = false;
	caches->has_time = false;
}

struct resolver *slice_resolver(struct slice *slice)
{
	if (!slice->caches->resolver)
		slice->caches->resolver = resolver_create(slice->input->timeline);
	return slice->caches->resolver;
}

const struct site *slice_code(struct slice *slice)
{
	if (!slice->caches->has_code)
		resolve_code_batch(slice_resolver(slice), slice->batch, slice->caches->code);
	slice->caches->has_code = true;
	return slice->caches->code;
}

const struct site *slice_data(struct slice *slice)
{
	if (!slice->caches->has_data)
		resolve_data_batch(slice_resolver(slice), slice->batch, slice->caches->data);
	slice->caches->has_data = true;
	return slice->caches->data;
}

const struct heap_block *slice_blocks(struct slice *slice)
{
	struct slice_caches *caches = slice->caches;
	if (caches->has_blocks)
		return caches->blocks;
	const struct heap *heap = slice_objects(slice)->heap;
	const struct batch *batch = slice->batch;
	for (size_t i = 0; i < slice->rows; i++)
		caches->blocks[i] = heap_find(heap, &caches->hints,
					      batch_value(batch, COL_PID, i, VALUE_UNKNOWN),
					      batch_value(batch, COL_TIME, i, VALUE_UNKNOWN),
					      batch_value(batch, COL_ADDR, i, VALUE_UNKNOWN));
	caches->has_blocks = true;
	return caches->blocks;
}

uint64_t slice_data_src_columns(const struct dataset *dataset)
{
	vec_for_each(event, &dataset->events)
		if (event_has(event, CAP_LEVELS_FROM_CODE))
			return LEVEL_COLUMNS | CODE_COLUMNS;
	return BIT(COL_DATA_SRC);
}

static uint64_t data_src_of_instruction(struct slice *slice, struct site site)
{
	static const char owner;
	if (site.binary == SITE_NONE)
		return DATA_SRC_NOTHING;
	uint64_t *known =
		rowmap_at(slice_memo(slice, &owner, 2, 1), (uint64_t[]){ site.binary, site.vaddr });
	if (!*known) {
		SCOPED(buffer_deinit) struct buffer word = { 0 };
		struct binary *binary = binary_set_get(slice->dataset->binaries, site.binary);
		const struct machine *machine = &slice_sideband(slice)->machine;
		enum access_kind kind = ACCESS_NONE;
		if (binary_read(binary, site.vaddr, sizeof(uint32_t), &word))
			kind = arch_of(machine)->access_kind_of(
				load_u32(word.data, machine->big_endian));
		*known = data_src_without_miss(kind);
	}
	return *known;
}

const uint64_t *slice_data_src(struct slice *slice)
{
	struct slice_caches *caches = slice->caches;
	if (caches->has_data_src)
		return caches->data_src;
	const uint64_t *raw = slice->batch->col[COL_DATA_SRC];
	if (raw && slice->capabilities & CAP_PLAIN_DATA_SRC)
		return raw;
	SCOPED(u64_vec_deinit) u64_vec no_miss = { 0 };
	dialect_translate(slice->dialect, slice->batch, caches->data_src, &no_miss);
	vec_for_each(row, &no_miss)
		caches->data_src[*row] = data_src_of_instruction(slice, slice_code(slice)[*row]);
	caches->has_data_src = true;
	return caches->data_src;
}

uint64_t slice_time_columns(const struct dataset *dataset)
{
	uint64_t joining = JOIN_COLUMNS | BIT(COL_WEIGHT1);
	return BIT(COL_PERIOD) | BIT(COL_DURATION) | BIT(COL_STALL) |
	       (dataset->joined.len ? joining : 0);
}

static uint64_t at_least_one(const struct batch *batch, enum column column, size_t row)
{
	uint64_t value = batch_value(batch, column, row, 0);
	return value && value != VALUE_UNKNOWN ? value : 1;
}

static bool models_time(const struct slice *slice)
{
	return event_has(&slice->dataset->events.at[slice->event], CAP_MODELLED_TIME);
}

static uint64_t known_or_zero(const struct batch *batch, enum column column, size_t row)
{
	uint64_t value = batch_value(batch, column, row, 0);
	return value == VALUE_UNKNOWN ? 0 : value;
}

struct join_part slice_join_part(const struct slice *slice, size_t row)
{
	const struct batch *batch = slice->batch;
	if (!slice_ip_is_exact(slice, row) || slice_is_only_work(slice, row) ||
	    batch_value(batch, COL_ACTIVITY, row, ACTIVITY_USER) == ACTIVITY_PAGE_FAULT)
		return (struct join_part){ 0 };
	return (struct join_part){ at_least_one(batch, COL_WEIGHT1, row) *
					   at_least_one(batch, COL_PERIOD, row),
				   known_or_zero(batch, COL_DURATION, row),
				   known_or_zero(batch, COL_STALL, row) };
}

static const uint64_t *joined_at(struct slice *slice, size_t row)
{
	struct site site = slice_code(slice)[row];
	return rowmap_get(&slice->dataset->joined, (uint64_t[]){ site.binary, site.vaddr });
}

bool slice_measures_access(struct slice *slice, size_t row)
{
	return !((CAP_CLOCK | CAP_STALLS) & ~slice->capabilities) &&
	       slice_ip_is_exact(slice, row) &&
	       batch_value(slice->batch, COL_ACTIVITY, row, ACTIVITY_USER) == ACTIVITY_USER &&
	       data_src_aspect(slice_data_src(slice)[row], ASPECT_OP);
}

bool slice_is_left_out_of_join(const struct slice *slice)
{
	return slice->input->simulated_in_part && slice->capabilities & CAP_LEVELS;
}

bool slice_gives_time(struct slice *slice, size_t row)
{
	return slice_measures_access(slice, row) && joined_at(slice, row);
}

static uint64_t part_of_time(uint64_t time, uint64_t part, uint64_t whole)
{
	double share = (double)part / (double)MAX(whole, 1);
	return (uint64_t)(MIN(share, 1) * (double)(time & INT64_MAX) + 0.5);
}

static void join_access(struct slice *slice, size_t row)
{
	uint64_t *time = &slice->caches->time[row], *stall = &slice->caches->stall[row];
	const uint64_t *joined = joined_at(slice, row);
	struct join_part part = slice_join_part(slice, row);
	*time = 0;
	*stall = VALUE_UNKNOWN;
	if (joined && joined[JOINED_DURATION]) {
		*time = part_of_time(joined[JOINED_TIME], part.duration, joined[JOINED_DURATION]);
		*stall = part_of_time(*time, part.stall, part.duration);
	} else if (joined) {
		*time = part_of_time(joined[JOINED_TIME], part.weight, joined[JOINED_WEIGHT]);
	}
}

/* Neither the kernel's work nor an instruction without an access counts as a stall. */
static uint64_t stall_of_tick(struct slice *slice, size_t row)
{
	if (!slice_measures_access(slice, row))
		return slice_ip_is_exact(slice, row) ? 0 : VALUE_UNKNOWN;
	const uint64_t *joined = joined_at(slice, row);
	return joined && joined[JOINED_DURATION]
		       ? part_of_time(known_or_zero(slice->batch, COL_PERIOD, row),
				      joined[JOINED_STALL], joined[JOINED_DURATION])
		       : VALUE_UNKNOWN;
}

/* Fills the caches' `stall`, and for an event with levels their `time`, if it is in a join. */
static bool join_rows(struct slice *slice)
{
	bool takes = slice->capabilities & CAP_LEVELS;
	bool gives = !((CAP_CLOCK | CAP_STALLS) & ~slice->capabilities);
	if (!slice->dataset->joined.len || !(takes || gives) || slice_is_left_out_of_join(slice))
		return false;
	for (size_t i = 0; !slice->caches->has_time && i < slice->rows; i++) {
		if (takes)
			join_access(slice, i);
		else
			slice->caches->stall[i] = stall_of_tick(slice, i);
	}
	slice->caches->has_time = true;
	return true;
}

const uint64_t *slice_time(struct slice *slice)
{
	if (slice->capabilities & CAP_CLOCK)
		return slice->batch->col[COL_PERIOD];
	if (!dataset_has(slice->dataset, CAP_CLOCK))
		return models_time(slice) ? slice->batch->col[COL_DURATION] : NULL;
	return join_rows(slice) ? slice->caches->time : NULL;
}

const uint64_t *slice_stall(struct slice *slice)
{
	if (!dataset_has(slice->dataset, CAP_CLOCK))
		return models_time(slice) ? slice->batch->col[COL_STALL] : NULL;
	return dataset_has_stall(slice->dataset) && join_rows(slice) ? slice->caches->stall : NULL;
}

struct rowmap *slice_memo(struct slice *slice, const void *owner, size_t keys, size_t values)
{
	vec_for_each(memo, &slice->caches->memos)
		if (memo->owner == owner)
			return memo->map;
	struct rowmap *map = xmalloc(sizeof(*map));
	rowmap_init(map, keys, values);
	vec_push(&slice->caches->memos, (struct memo){ owner, map });
	return map;
}

void slice_count_unexplained(const struct slice *slice, const uint32_t *binaries)
{
	SCOPED(rowmap_deinit) struct rowmap sums;
	rowmap_init(&sums, 1, 1);
	const uint64_t *counts = slice->batch->counts;
	for (size_t i = 0; i < slice->rows; i++)
		if (binaries[i] != SITE_NONE)
			*rowmap_values(&sums, rowmap_intern_n(&sums, &(uint64_t){ binaries[i] },
							      1)) += counts ? counts[i] : 1;
	for (size_t i = 0; i < sums.len; i++)
		binary_count_unexplained(
			binary_set_get(slice->dataset->binaries, *rowmap_key(&sums, i)),
			*rowmap_values(&sums, i));
}
