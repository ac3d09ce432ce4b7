#include "fmt/perf_data/read_ahead.h"

#include "base/parallel.h"
#include "fmt/perf_abi/abi.h"
#include "fmt/perf_data/file_view.h"
#include "fmt/perf_data/validate.h"

enum {
	STRIPE_BYTES = 1 << 20,
	STRIPES = 128,
	/* The indexer reads a whole window to get from one stretch to the next. */
	SHORTEST_STRETCH = PERF_BLOCK_BYTES / 4,
	ALIGNMENT = 8,
};

struct stripes {
	const struct perf_indexer *indexer;
	int fd;
	uint64_t start, end;
	perf_block_vec found[STRIPES];
};

/* Passes over the samples that start in the first `most` bytes, and the marks between their rounds.
 */
static size_t pass_samples(const struct perf_decoder *decoder, struct cursor in, size_t most)
{
	size_t good_size = SIZE_MAX;
	struct perf_record record;
	for (struct cursor after = in; in.pos < most && perf_record_next(&after, &record);
	     in = after) {
		if (record.type == RECORD_FINISHED_ROUND && !record.body.size && in.pos)
			continue;
		if (record.type != PERF_RECORD_SAMPLE)
			break;
		if (record.body.size == good_size) {
			size_t size = after.pos - in.pos;
			after.pos += size * perf_record_repeats(&after, &record,
								(most - in.pos - 1) / size);
		} else if (perf_valid_sample(decoder, &record)) {
			good_size = record.body.size;
		} else {
			break;
		}
	}
	return in.pos;
}

/* Where the next sample seems to start, after the first byte; or the end, also if there are many
 * false starts, since judging each may read 64 KiB. */
static size_t guess_sample(const struct perf_decoder *decoder, struct cursor in)
{
	size_t judged = 0;
	for (in.pos = ALIGNMENT; in.pos + PERF_HEADER_BYTES <= in.size && judged < in.size;
	     in.pos += ALIGNMENT) {
		struct cursor after = in;
		struct perf_record record;
		if (load_u32(in.data + in.pos, in.big_endian) != PERF_RECORD_SAMPLE ||
		    !perf_record_next(&after, &record))
			continue;
		if (perf_valid_sample(decoder, &record))
			return in.pos;
		judged += record.body.size;
	}
	return in.size;
}

static struct error *read_stripe(void *context, size_t worker UNUSED, size_t stripe)
{
	struct stripes *stripes = context;
	const struct perf_decoder *decoder = stripes->indexer->header->decoder;
	perf_block_vec *found = &stripes->found[stripe];
	SCOPED(file_view_deinit) struct file_view window = { .maps = decoder->copies_stacks };
	uint64_t offset = stripes->start + stripe * STRIPE_BYTES;
	uint64_t stop = MIN(offset + STRIPE_BYTES, stripes->end);
	while (offset < stop) {
		/* A little more than is left, for the record that crosses the stripe's end. */
		size_t size = MIN(MIN(PERF_BLOCK_BYTES, stripes->end - offset),
				  stop - offset + BIT(window.maps ? 16 : 12));
		TRY(file_view_move(&window, stripes->fd, offset, size));
		for (size_t pos = 0, step; pos < size && offset < stop;
		     pos += step, offset += step) {
			if (window.len < size)
				return NULL;
			struct cursor in = cursor_make(window.data + pos, size - pos,
						       stripes->indexer->reader->big_endian);
			step = pass_samples(decoder, in, stop - offset);
			bool joins = found->len &&
				     vec_last(found)->offset + vec_last(found)->size == offset;
			if (step && (joins || step >= SHORTEST_STRETCH))
				vec_push(found, (struct perf_block){ stripes->fd, step, offset });
			if (step >= SHORTEST_STRETCH)
				size = 0; /* it may only be that the window ends here */
			else if (!step)
				step = guess_sample(decoder, in);
		}
	}
	return NULL;
}

static void read_stripes(struct perf_read_ahead *ahead, struct stripes *stripes)
{
	size_t count = MIN((stripes->end - stripes->start - 1) / STRIPE_BYTES + 1, STRIPES);
	/* The indexer will meet the same failure, and can say more about it. */
	error_free(parallel_for(stripes->indexer->trace->jobs, count, read_stripe, stripes));
	uint64_t covered = 0;
	ahead->found.len = ahead->next = 0;
	for (size_t i = 0; i < count; i++) {
		vec_for_each(block, &stripes->found[i]) {
			vec_push(&ahead->found, *block);
			covered += block->size;
		}
		vec_deinit(&stripes->found[i]);
	}
	/* Where other records abound, it is not worth going on. */
	bool pays = covered >= count * STRIPE_BYTES / 4;
	ahead->end = pays ? stripes->start + count * STRIPE_BYTES : UINT64_MAX;
}

const struct perf_block *perf_read_ahead_from(struct perf_read_ahead *ahead,
					      const struct perf_indexer *indexer, int fd,
					      uint64_t offset, uint64_t end)
{
	if (offset >= ahead->end && end - offset > STRIPE_BYTES)
		read_stripes(ahead,
			     &(struct stripes){
				     .indexer = indexer, .fd = fd, .start = offset, .end = end });
	while (ahead->next < ahead->found.len && ahead->found.at[ahead->next].offset < offset)
		ahead->next++;
	return ahead->next < ahead->found.len ? &ahead->found.at[ahead->next] : NULL;
}
