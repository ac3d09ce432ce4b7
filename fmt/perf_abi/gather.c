/* Samples whose fields all have a fixed size, as those of `perf mem` do. */
#include "fmt/perf_abi/abi.h"
#include "fmt/perf_abi/record.h"

/* In a sample's order. Each takes 8 bytes. */
static const uint64_t fixed_fields[] = {
	PERF_SAMPLE_IDENTIFIER, PERF_SAMPLE_IP,
	PERF_SAMPLE_TID,	PERF_SAMPLE_TIME,
	PERF_SAMPLE_ADDR,	PERF_SAMPLE_ID,
	PERF_SAMPLE_STREAM_ID,	PERF_SAMPLE_CPU,
	PERF_SAMPLE_PERIOD,	PERF_SAMPLE_WEIGHT | SAMPLE_WEIGHT_STRUCT,
	PERF_SAMPLE_DATA_SRC,	PERF_SAMPLE_TRANSACTION,
	PERF_SAMPLE_PHYS_ADDR,	SAMPLE_CGROUP,
	SAMPLE_DATA_PAGE_SIZE,	SAMPLE_CODE_PAGE_SIZE,
};

size_t perf_field_offset(uint64_t sample_type, uint64_t field)
{
	size_t offset = 0;
	for (size_t i = 0; i < ARRAY_LEN(fixed_fields) && !(fixed_fields[i] & field); i++)
		offset += sample_type & fixed_fields[i] ? sizeof(uint64_t) : 0;
	return offset;
}

size_t perf_fixed_sample_size(const struct perf_layout *layout)
{
	uint64_t others = layout->sample_type & SAMPLE_KNOWN_BITS;
	for (size_t i = 0; i < ARRAY_LEN(fixed_fields); i++)
		others &= ~fixed_fields[i];
	return others ? 0 : perf_field_offset(layout->sample_type, 0);
}

/* A column is some bits of the 64-bit word at an offset in the record. */
struct extract {
	size_t offset;
	unsigned shift, width;
};

/* The `size` bytes that are `first` bytes into the word. */
static struct extract bytes_of(size_t offset, unsigned first, unsigned size, bool big_endian)
{
	return (struct extract){ offset, 8 * (big_endian ? 8 - first - size : first), 8 * size };
}

static struct extract locate(enum column column, uint64_t type, bool big_endian)
{
	size_t offset = PERF_HEADER_BYTES + perf_field_offset(type, perf_column_fields[column]);
	switch (column) {
	case COL_MODE: /* the low bits of the header's misc */
		return (struct extract){ 0, bytes_of(0, 4, 2, big_endian).shift, 3 };
	case COL_EXACT_IP:
		return (struct extract){ 0,
					 bytes_of(0, 4, 2, big_endian).shift +
						 __builtin_ctz(PERF_RECORD_MISC_EXACT_IP),
					 1 };
	case COL_PID:
	case COL_CPU:
		return bytes_of(offset, 0, 4, big_endian);
	case COL_TID:
		return bytes_of(offset, 4, 4, big_endian);
	case COL_WEIGHT1:
		return (struct extract){ offset, 0, type & SAMPLE_WEIGHT_STRUCT ? 32 : 64 };
	case COL_WEIGHT2:
		return (struct extract){ offset, 32, 16 };
	case COL_WEIGHT3:
		return (struct extract){ offset, 48, 16 };
	default:
		return (struct extract){ offset, 0, 64 };
	}
}

/* With `is_id`, a value with all bits set becomes unknown, as in perf_take_id(). */
static inline __attribute__((always_inline)) void gather(const uint8_t *bytes, bool big_endian,
							 struct extract from, bool is_id,
							 const uint32_t *offsets, size_t count,
							 uint64_t *out)
{
	const uint64_t mask = UINT64_MAX >> (64 - from.width);
	bytes += from.offset;
	if (from.width == 64) {
#pragma GCC unroll 4
		for (size_t i = 0; i < count; i++)
			out[i] = load_u64(bytes + offsets[i], big_endian);
		return;
	}
#pragma GCC unroll 4
	for (size_t i = 0; i < count; i++)
		out[i] = (((load_u64(bytes + offsets[i], big_endian) >> from.shift) + is_id) &
			  mask) -
			 is_id;
}

void perf_gather_samples(const struct perf_layout *layout, const struct cursor *block,
			 const uint32_t *offsets, size_t count, struct batch *batch)
{
	enum { TILE = 128 }; /* records that stay in L1 from one column to the next */
	uint64_t columns = batch->columns;
	batch->rows = count;
	if (columns & BIT(COL_PERIOD) && !(layout->sample_type & PERF_SAMPLE_PERIOD)) {
		for (size_t i = 0; i < count; i++)
			batch->col[COL_PERIOD][i] = layout->period;
		columns &= ~BIT(COL_PERIOD);
	}
	struct extract from[COLUMN_COUNT];
	bits_for_each(column, columns)
		from[column] = locate(column, layout->sample_type, block->big_endian);
	for (size_t first = 0; first < count; first += TILE) {
		size_t rows = MIN(count - first, TILE);
		bits_for_each(column, columns) {
			bool is_id = column == COL_PID || column == COL_TID || column == COL_CPU;
			uint64_t *out = batch->col[column] + first;
			if (block->big_endian)
				gather(block->data, true, from[column], is_id, offsets + first,
				       rows, out);
			else
				gather(block->data, false, from[column], is_id, offsets + first,
				       rows, out);
		}
	}
}
