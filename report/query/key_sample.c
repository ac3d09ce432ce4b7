#include "decode/level/latency.h"
#include "report/query/key.h"

void fill_column(const struct key *key, struct slice *slice, struct key_out out)
{
	for (size_t i = 0; i < slice->rows; i++)
		out.at[i * out.stride] = batch_value(slice->batch, key->param, i, VALUE_UNKNOWN);
}

/* For columns in which 0 stands for "not given". `column` may be NULL. */
static void copy_nonzero(const uint64_t *column, size_t rows, struct key_out out)
{
	for (size_t i = 0; i < rows; i++)
		out.at[i * out.stride] = column && column[i] ? column[i] : VALUE_UNKNOWN;
}

void fill_nonzero_column(const struct key *key, struct slice *slice, struct key_out out)
{
	copy_nonzero(slice->batch->col[key->param], slice->rows, out);
}

void fill_latency(const struct key *key, struct slice *slice, struct key_out out)
{
	enum column column;
	bool exists = latency_column(&slice_sideband(slice)->machine, key->param, &column);
	copy_nonzero(exists ? slice->batch->col[column] : NULL, slice->rows, out);
}

void fill_comm(const struct key *key, struct slice *slice, struct key_out out)
{
	const struct batch *batch = slice->batch;
	struct rowmap *ids = slice_memo(slice, key, 1, 1); /* the name's address -> its ID + 1 */
	for (size_t i = 0; i < slice->rows; i++) {
		const char *comm = timeline_comm(slice->input->timeline,
						 batch_value(batch, COL_PID, i, VALUE_UNKNOWN),
						 batch_value(batch, COL_TID, i, VALUE_UNKNOWN),
						 batch_value(batch, COL_TIME, i, VALUE_UNKNOWN));
		uint64_t *id = rowmap_at(ids, &(uint64_t){ (uintptr_t)comm });
		if (comm && !*id)
			*id = dataset_name_id(slice->dataset, comm) + 1;
		out.at[i * out.stride] = comm ? *id - 1 : VALUE_UNKNOWN;
	}
}

void label_hex(const struct key *key UNUSED, struct dataset *dataset UNUSED, const uint64_t *value,
	       struct buffer *out)
{
	buffer_put_hex(out, *value);
}

void label_name(const struct key *key UNUSED, struct dataset *dataset, const uint64_t *value,
		struct buffer *out)
{
	buffer_puts(out, dataset_name(dataset, *value));
}
