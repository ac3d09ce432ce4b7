/* What a slice's samples did to their cache lines. It has many samples but few distinct values of
 * data_src, so each of those is decoded only once. */
#pragma once

#include "decode/level/data_src.h"
#include "report/dataset/slice.h"

typedef uint64_t data_src_fn(const struct slice *slice, uint64_t data_src);

/* Sets out[i * stride] to what `decode` makes of row i. Needs COL_DATA_SRC. */
static inline void data_src_map(struct slice *slice, data_src_fn *decode, uint64_t *out,
				size_t stride)
{
	enum { BITS = 7 };
	struct {
		uint64_t word, value;
	} known[1 << BITS];
	const uint64_t *data_src = slice_data_src(slice), of_zero = decode(slice, 0);
	for (size_t i = 0; i < ARRAY_LEN(known); i++) {
		known[i].word = 0;
		known[i].value = of_zero;
	}
	for (size_t i = 0, rows = slice->rows; i < rows; i++) {
		uint64_t word = data_src[i];
		__auto_type entry = &known[word * UINT64_C(0x9e3779b97f4a7c15) >> (64 - BITS)];
		if (entry->word != word) {
			entry->word = word;
			entry->value = decode(slice, word);
		}
		out[i * stride] = entry->value;
	}
}

/* A value of the key `contention`. */
static inline uint64_t contention_of(const struct slice *slice, uint64_t data_src)
{
	return slice->capabilities & CAP_STALLS
		       ? VALUE_UNKNOWN
		       : dialect_contention(slice->dialect, slice->capabilities, data_src);
}

/* A timer's guess at an address, or the kernel's work for an access, is no use of a line. */
static inline bool slice_uses_line(const struct slice *slice, size_t row)
{
	const struct batch *batch = slice->batch;
	uint64_t addr = batch_value(batch, COL_ADDR, row, 0);
	return addr && addr != VALUE_UNKNOWN &&
	       batch_value(batch, COL_ADDR_KIND, row, ADDR_EXACT) == ADDR_EXACT &&
	       batch_value(batch, COL_ACTIVITY, row, ACTIVITY_USER) == ACTIVITY_USER;
}
