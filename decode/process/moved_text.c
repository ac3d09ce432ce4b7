#include "decode/process/moved_text.h"

#include <elf.h>

#include "decode/range/extent.h"

enum { HUGE_PAGE = 2 << 20 };
/* From a copy to its binary's data: more pieces of the copy, constants, and the gaps between. */
enum { MOST_ROWS_BETWEEN = 8 };

static uint64_t round_up(uint64_t value, uint64_t unit)
{
	return end_of(value, unit - 1) & -unit;
}

bool moved_text_over(const struct mapping *copy, const struct mapping *file,
		     const struct segments *segments, uint64_t bias, struct mapping *out)
{
	uint64_t copy_end = end_of(copy->start, copy->size);
	if (copy->start < ((segments->start + bias) & -(uint64_t)HUGE_PAGE) ||
	    copy_end > round_up(segments->end + bias, HUGE_PAGE))
		return false;
	uint64_t most = 0;
	vec_for_each(segment, &segments->list) {
		uint64_t place = segment->vaddr + bias;
		uint64_t start = MAX(place & -(uint64_t)SMALLEST_PAGE, copy->start);
		uint64_t end =
			MIN(round_up(end_of(place, segment->file_size), SMALLEST_PAGE), copy_end);
		if (!(segment->flags & PF_X) || end <= start || end - start <= most)
			continue;
		most = end - start;
		*out = *file;
		out->time = copy->time;
		out->pid = copy->pid;
		out->start = start;
		out->size = most;
		out->offset = segment->offset + (start - place);
		out->flags = MAPPING_READ | MAPPING_EXEC;
	}
	return most;
}

/* Of the segments that share a page of the file, the last is the one that stays writable. */
static bool bias_of_data(const struct segments *segments, const struct mapping *data,
			 uint64_t *bias)
{
	bool found = false;
	vec_for_each(segment, &segments->list) {
		if (!(segment->flags & PF_W) ||
		    data->offset >= end_of(segment->offset, segment->file_size) ||
		    end_of(data->offset, data->size) <= segment->offset)
			continue;
		*bias = data->start - data->offset + segment->offset - segment->vaddr;
		found = true;
	}
	return found;
}

static bool follows(const struct mapping *low, const struct mapping *high)
{
	return low->pid == high->pid && low->time == high->time &&
	       end_of(low->start, low->size) <= high->start;
}

/* Code or data, as a loader maps them. */
static bool may_be_loaded(const struct mapping *row, const struct mapping *copy)
{
	return row->flags & (MAPPING_EXEC | MAPPING_WRITE) && !(row->flags & MAPPING_SHARED) &&
	       row->path && row->path[0] == '/' && row->path[1] != '/' &&
	       !str_eq(row->path, copy->path ?: "");
}

static bool bias_of(const struct segments *segments, const struct mapping *row, uint64_t *bias)
{
	return row->flags & MAPPING_EXEC ? segments_bias(segments, row, bias)
					 : bias_of_data(segments, row, bias);
}

bool moved_text_in_listing(const struct mapping *rows, size_t count, size_t index,
			   segments_fn *segments_of, void *context, struct mapping *out)
{
	const struct mapping *copy = &rows[index];
	uint64_t bias = 0;
	if (index && follows(copy - 1, copy) && copy[-1].flags & MAPPING_EXEC &&
	    may_be_loaded(copy - 1, copy)) {
		const struct segments *segments = segments_of(context, copy - 1);
		if (bias_of(segments, copy - 1, &bias) &&
		    moved_text_over(copy, copy - 1, segments, bias, out))
			return true;
	}
	const struct mapping *end = rows + MIN(count, index + 1 + MOST_ROWS_BETWEEN);
	for (const struct mapping *row = copy + 1; row < end && follows(row - 1, row); row++) {
		if (!may_be_loaded(row, copy))
			continue;
		const struct segments *segments = segments_of(context, row);
		if (bias_of(segments, row, &bias))
			return moved_text_over(copy, row, segments, bias, out);
	}
	return false;
}
