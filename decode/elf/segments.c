#include "decode/elf/segments.h"

#include <elf.h>

#include "decode/range/extent.h"

void segments_add(struct segments *segments, struct segment segment)
{
	if (!segment.memory_size)
		return;
	segments->start = segments->list.len ? MIN(segments->start, segment.vaddr) : segment.vaddr;
	segments->end = MAX(segments->end, end_of(segment.vaddr, segment.memory_size));
	vec_push(&segments->list, segment);
}

bool segments_bias(const struct segments *segments, const struct mapping *mapping, uint64_t *bias)
{
	if (!(mapping->flags & MAPPING_EXEC))
		return false;
	/* Two segments of code may share a page, so take the one with the most bytes here. */
	uint64_t most = 0;
	vec_for_each(segment, &segments->list) {
		uint64_t start = MAX(segment->offset, mapping->offset);
		uint64_t end = MIN(end_of(segment->offset, segment->file_size),
				   end_of(mapping->offset, mapping->size));
		if (!(segment->flags & PF_X) || end <= start || end - start <= most)
			continue;
		most = end - start;
		*bias = mapping->start - mapping->offset + segment->offset - segment->vaddr;
	}
	return most > 0;
}

bool segments_offset(const struct segments *segments, uint64_t vaddr, uint64_t size,
		     uint64_t *offset)
{
	vec_for_each(segment, &segments->list) {
		uint64_t into = vaddr - segment->vaddr;
		*offset = segment->offset + into;
		if (into < segment->file_size && size <= segment->file_size - into)
			return true;
	}
	return false;
}
