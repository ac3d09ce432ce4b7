#include "decode/level/data_src.h"
#include "decode/level/power7.h"
#include "report/key/key.h"

/* A trace has a few dozen distinct words, so a small cache nearly always knows their meaning. */
void fill_place(const struct key *key UNUSED, struct slice *slice, struct key_out out)
{
	enum { BITS = 9 };
	static _Thread_local struct {
		uint64_t word, place_plus_one;
	} cache[1 << BITS];
	const uint64_t *data_src = slice_data_src(slice);
	for (size_t i = 0, rows = slice->rows; i < rows; i++) {
		uint64_t word = data_src[i];
		__auto_type entry = &cache[word * UINT64_C(0x9e3779b97f4a7c15) >> (64 - BITS)];
		if (entry->word != word || !entry->place_plus_one) {
			entry->word = word;
			entry->place_plus_one = data_src_place(word) + 1;
		}
		out.at[i * out.stride] = entry->place_plus_one - 1;
	}
}

void label_place(const struct key *key UNUSED, struct dataset *dataset UNUSED,
		 const uint64_t *value, struct buffer *out)
{
	place_put_name(*value, out);
}

void fill_aspect(const struct key *key, struct slice *slice, struct key_out out)
{
	const uint64_t *data_src = slice_data_src(slice);
	for (size_t i = 0; i < slice->rows; i++)
		out.at[i * out.stride] =
			data_src_aspect_as(data_src[i], key->param, slice->capabilities);
}

void label_aspect(const struct key *key, struct dataset *dataset UNUSED, const uint64_t *value,
		  struct buffer *out)
{
	aspect_put_name(key->param, *value, out);
}

void fill_power7_source(const struct key *key UNUSED, struct slice *slice, struct key_out out)
{
	const uint64_t *data_src = slice_data_src(slice);
	bool applies = slice->dialect == DIALECT_POWER7;
	for (size_t i = 0; i < slice->rows; i++)
		out.at[i * out.stride] =
			applies ? power7_source(
					  batch_value(slice->batch, COL_MMCRA, i, VALUE_UNKNOWN),
					  data_src[i])
				: POWER7_SOURCE_UNKNOWN;
}

void label_power7_source(const struct key *key UNUSED, struct dataset *dataset UNUSED,
			 const uint64_t *value, struct buffer *out)
{
	buffer_puts(out, power7_source_name(*value));
}

void fill_prefetched(const struct key *key, struct slice *slice, struct key_out out)
{
	fill_place(key, slice, out);
	for (size_t i = 0; i < slice->rows; i++) {
		uint64_t *value = &out.at[i * out.stride];
		*value = slice->capabilities & CAP_PREFETCH_MARKS ? place_level(*value) == LEVEL_LFB
								  : VALUE_UNKNOWN;
	}
}
