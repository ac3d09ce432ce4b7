#include "report/query/slice.h"

#include "decode/level/data_src.h"

struct memo {
	const void *owner;
	struct rowmap *map;
};

struct slice_caches {
	/* For the input. */
	struct resolver *resolver;
	VEC(struct memo) memos;
	/* For the batch. */
	bool has_code, has_data, has_data_src;
	struct site code[SCAN_ROWS], data[SCAN_ROWS];
	uint64_t data_src[SCAN_ROWS];
};

void slice_init(struct slice *slice, struct dataset *dataset)
{
	*slice = (struct slice){ .dataset = dataset, .caches = xcalloc(1, sizeof(*slice->caches)) };
}

static void forget_input(struct slice_caches *caches)
{
	resolver_destroy(caches->resolver);
	caches->resolver = NULL;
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
	slice->event = input->event_ids.at[batch->event];
	slice->rows = batch->rows;
	caches->has_code = caches->has_data = caches->has_data_src = false;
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

uint64_t slice_data_src_columns(const struct dataset *dataset UNUSED)
{
	return BIT(COL_DATA_SRC);
}

const uint64_t *slice_data_src(struct slice *slice)
{
	if (slice->batch->col[COL_DATA_SRC])
		return slice->batch->col[COL_DATA_SRC];
	struct slice_caches *caches = slice->caches;
	for (size_t i = 0; !caches->has_data_src && i < slice->rows; i++)
		caches->data_src[i] = DATA_SRC_NOTHING;
	caches->has_data_src = true;
	return caches->data_src;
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
