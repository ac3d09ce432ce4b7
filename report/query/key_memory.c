#include "decode/level/data_src.h"
#include "decode/level/power7.h"
#include "report/query/key.h"

/* A trace has a few dozen distinct words, so each is decoded once. */
void fill_place(const struct key *key, struct slice *slice, struct key_out out)
{
	const uint64_t *data_src = slice_data_src(slice);
	struct rowmap *places = slice_memo(slice, key, 1, 1);
	for (size_t i = 0, rows = slice->rows; i < rows; i++) {
		size_t known = places->len, index = rowmap_intern_n(places, &data_src[i], 1);
		place_t *place = rowmap_values(places, index);
		if (index == known)
			*place = data_src_place(data_src[i]);
		out.at[i * out.stride] = *place;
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
			data_src_aspect_as(data_src[i], key->param, slice_simulated(slice));
}

void label_aspect(const struct key *key, struct dataset *dataset UNUSED, const uint64_t *value,
		  struct buffer *out)
{
	aspect_put_name(key->param, *value, out);
}

void fill_source(const struct key *key UNUSED, struct slice *slice, struct key_out out)
{
	const uint64_t *data_src = slice_data_src(slice);
	bool applies = is_power7(&slice_sideband(slice)->machine);
	for (size_t i = 0; i < slice->rows; i++)
		out.at[i * out.stride] =
			applies ? power7_source(
					  batch_value(slice->batch, COL_MMCRA, i, VALUE_UNKNOWN),
					  data_src[i])
				: POWER7_SOURCE_UNKNOWN;
}

void label_source(const struct key *key UNUSED, struct dataset *dataset UNUSED,
		  const uint64_t *value, struct buffer *out)
{
	buffer_puts(out, power7_source_name(*value));
}

/* The simulator marks a prefetched access with the level LFB. On hardware that level has other
 * causes too. */
void fill_prefetched(const struct key *key UNUSED, struct slice *slice, struct key_out out)
{
	const struct key *mem = key_named("mem");
	mem->fill(mem, slice, out);
	for (size_t i = 0; i < slice->rows; i++) {
		uint64_t *value = &out.at[i * out.stride];
		*value = slice_simulated(slice) ? place_level(*value) == LEVEL_LFB : VALUE_UNKNOWN;
	}
}
