#include "fmt/trace/batch.h"

#include <assert.h>

void batch_init(struct batch *batch, size_t event, uint64_t columns, size_t capacity)
{
	*batch = (struct batch){ .event = event, .columns = columns, .capacity = capacity };
	bits_for_each(column, columns)
		batch->col[column] = xreallocarray(NULL, capacity, sizeof(uint64_t));
}

void batch_deinit(struct batch *batch)
{
	bits_for_each(column, batch->columns)
		free(batch->col[column]);
	vec_deinit(&batch->frames);
	vec_deinit(&batch->registers);
	vec_deinit(&batch->stacks);
	*batch = (struct batch){ 0 };
}

void batch_clear(struct batch *batch)
{
	batch->rows = batch->frames.len = batch->registers.len = batch->stacks.len = 0;
}

void batch_push(struct batch *batch, const uint64_t values[COLUMN_COUNT])
{
	assert(batch->rows < batch->capacity);
	bits_for_each(column, batch->columns & ALL_COLUMNS)
		batch->col[column][batch->rows] =
			column == COL_CHAIN ? batch->frames.len : values[column];
	if (batch->col[COL_REGISTERS])
		batch->col[COL_REGISTERS][batch->rows] = batch->registers.len;
	batch->rows++;
}

void batch_append(struct batch *to, const struct batch *from, size_t first, size_t count)
{
	assert(to->rows + count <= to->capacity && !(to->columns & ~(from->columns & ALL_COLUMNS)));
	bits_for_each(column, to->columns & ~BIT(COL_CHAIN))
		memcpy(to->col[column] + to->rows, from->col[column] + first,
		       count * sizeof(uint64_t));
	for (size_t i = 0; to->col[COL_CHAIN] && i < count; i++) {
		size_t depth;
		const uint64_t *chain = batch_chain(from, first + i, &depth);
		for (size_t frame = 0; frame < depth; frame++)
			vec_push(&to->frames, chain[frame]);
		to->col[COL_CHAIN][to->rows + i] = to->frames.len;
	}
	to->rows += count;
}

const char *column_name(enum column column)
{
	static const char *const names[COLUMN_COUNT] = {
		[COL_IP] = "ip",
		[COL_PID] = "pid",
		[COL_TID] = "tid",
		[COL_TIME] = "time",
		[COL_CPU] = "cpu",
		[COL_PERIOD] = "period",
		[COL_MODE] = "mode",
		[COL_ADDR] = "addr",
		[COL_PHYS_ADDR] = "phys_addr",
		[COL_PAGE_SIZE] = "data_page_size",
		[COL_DATA_SRC] = "data_src",
		[COL_WEIGHT1] = "weight",
		[COL_WEIGHT2] = "weight2",
		[COL_WEIGHT3] = "weight3",
		[COL_MMCRA] = "mmcra",
		[COL_ACCESS_SIZE] = "access_size",
		[COL_STRIDE] = "stride",
		[COL_CHAIN] = "callchain",
		[COL_EXACT_IP] = "exact_ip",
		[COL_ADDR_KIND] = "addr_kind",
		[COL_ACTIVITY] = "activity",
		[COL_DURATION] = "duration",
		[COL_STALL] = "stall",
		[COL_MISS_KIND] = "miss_kind",
		[COL_CGROUP] = "cgroup",
	};
	return names[column];
}
