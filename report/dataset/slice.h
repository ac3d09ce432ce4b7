/* A batch of samples together with what can be worked out about them.
 *
 * A slice is one thread's. Each derived column is computed when it is first asked for, and lasts
 * until the slice moves on to the next batch. */
#pragma once

#include "base/rowmap.h"
#include "decode/heap/heap.h"
#include "decode/process/site.h"
#include "report/dataset/dataset.h"

struct slice {
	struct dataset *dataset;
	const struct input *input;
	const struct batch *batch;
	size_t event;	       /* in the dataset */
	unsigned capabilities; /* of the event in this input */
	enum dialect dialect;  /* likewise */
	size_t rows;

	struct slice_caches *caches;
};

void slice_init(struct slice *slice, struct dataset *dataset);
void slice_deinit(struct slice *slice);
void slice_move(struct slice *slice, const struct input *input, const struct batch *batch);

struct resolver *slice_resolver(struct slice *slice);
/* These need CODE_COLUMNS and DATA_COLUMNS. */
const struct site *slice_code(struct slice *slice);
const struct site *slice_data(struct slice *slice);
/* The allocated block that held each row's address; its size is 0 if none did. The key `alloc`
 * names its site. Needs DATA_COLUMNS. */
const struct heap_block *slice_blocks(struct slice *slice);

/* Whether a pool has handed the row's address out. Its block then goes before any variable. */
static inline bool slice_is_in_pool(struct slice *slice, size_t row)
{
	return slice->input->trace->allocation_parts &&
	       slice_blocks(slice)[row].kind >= ALLOCATION_CARVED;
}

/* data_src as it should be read, for every row. Needs slice_data_src_columns(). */
const uint64_t *slice_data_src(struct slice *slice);
uint64_t slice_data_src_columns(const struct dataset *dataset);

/* The CPU time that each row stands for, in ns; or NULL if the event does not tell. An event that
 * is joined to a timer shares each instruction's measured time among its samples, by their modelled
 * time, or by their cost where the instruction has none. Needs slice_time_columns(). */
const uint64_t *slice_time(struct slice *slice);
/* The part of that which the model has waiting for memory. It may be NULL, or unknown of a row. */
const uint64_t *slice_stall(struct slice *slice);
uint64_t slice_time_columns(const struct dataset *dataset);
/* Whether the row's time is of the kind that is shared so: a timer's, on an access itself. */
#define JOIN_COLUMNS (CODE_COLUMNS | BIT(COL_EXACT_IP) | BIT(COL_ACTIVITY) | BIT(COL_DATA_SRC))
bool slice_measures_access(struct slice *slice, size_t row);
/* The same, and its instruction has such samples. Both need JOIN_COLUMNS. */
bool slice_gives_time(struct slice *slice, size_t row);
/* The row's part in that sharing. It has none if its time is a page fault's, or no access's. */
struct join_part {
	uint64_t weight, duration, stall;
};
struct join_part slice_join_part(const struct slice *slice, size_t row);

static inline bool slice_is_rerun(const struct slice *slice)
{
	return dataset_is_rerun(slice->dataset, &slice->dataset->events.at[slice->event]);
}

/* Its levels are of only a part of the run that was timed. */
bool slice_is_left_out_of_join(const struct slice *slice);

/* The address that the row accessed, or 0. A base stands only for its object, so it is none. */
#define ADDRESS_COLUMNS (BIT(COL_ADDR) | BIT(COL_ADDR_KIND))
static inline uint64_t slice_address(const struct slice *slice, size_t row)
{
	uint64_t addr = batch_value(slice->batch, COL_ADDR, row, 0);
	bool base = batch_value(slice->batch, COL_ADDR_KIND, row, ADDR_EXACT) == ADDR_BASE_ONLY;
	return base || addr == VALUE_UNKNOWN ? 0 : addr;
}

/* Whether the row has only the modelled time of code that makes no access. Needs COL_PERIOD. */
static inline bool slice_is_only_work(const struct slice *slice, size_t row)
{
	return slice->capabilities & CAP_MODELLED_TIME &&
	       !batch_value(slice->batch, COL_PERIOD, row, 1);
}

/* `binaries` has for each row the one whose DWARF gave no answer, or SITE_NONE. */
void slice_count_unexplained(const struct slice *slice, const uint32_t *binaries);

/* A table in which `owner` may remember its answers for the current input. */
struct rowmap *slice_memo(struct slice *slice, const void *owner, size_t keys, size_t values);

static inline const struct sideband *slice_sideband(const struct slice *slice)
{
	return &slice->input->trace->sideband;
}

static inline const struct objects *slice_objects(const struct slice *slice)
{
	return dataset_objects(slice->dataset, slice->input);
}

/* Whether the row's ip is the instruction that made the access, and not one some way after it.
 * Needs COL_EXACT_IP. */
static inline bool slice_ip_is_exact(const struct slice *slice, size_t row)
{
	if (slice->batch->col[COL_EXACT_IP])
		return slice->batch->col[COL_EXACT_IP][row] == 1;
	return slice->capabilities & CAP_EXACT_IP;
}
