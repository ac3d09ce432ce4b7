#include "fmt/perf/plausible.h"

#include "fmt/perf/abi.h"

bool perf_known_type(uint32_t type)
{
	return (type >= PERF_RECORD_MMAP && type <= RECORD_LAST_KERNEL) ||
	       (type >= RECORD_ATTR && type <= RECORD_LAST_TOOL);
}

bool perf_starts_with_record(struct cursor in)
{
	uint32_t type = cursor_u32(&in);
	cursor_u16(&in);
	return perf_known_type(type) && cursor_u16(&in) >= PERF_HEADER_BYTES;
}

bool perf_plausible_sample(const struct perf_decoder *decoder, const struct perf_record *record)
{
	size_t event, size;
	if (!perf_record_event(decoder, record, &event) ||
	    !perf_sample_size(&decoder->layouts.at[event], record, &size))
		return false;
	/* Bytes left over are fields of a newer kernel, or else records that a wrong size hides. */
	struct cursor rest = record->body;
	cursor_skip(&rest, size, 1);
	return !perf_starts_with_record(rest);
}
