#include "fmt/perf/plausible.h"

#include <limits.h>

#include "fmt/perf/abi.h"

enum {
	TRAILER = 48, /* the most that sample_id_all appends */
	ANY = UINT16_MAX,
};

/* Far more than the fastest sampling loses in a day. */
#define MOST_LOST BIT(40)

/* The size of a body: what it always has, and how much may follow. */
static const struct shape {
	uint32_t type;
	uint16_t fixed, more;
} shapes[] = {
	{ PERF_RECORD_MMAP, 32, PATH_MAX + TRAILER },
	{ PERF_RECORD_MMAP2, 64, PATH_MAX + TRAILER },
	{ PERF_RECORD_COMM, 8, NAME_MAX + TRAILER },
	{ PERF_RECORD_FORK, 16, 8 + TRAILER },
	{ PERF_RECORD_EXIT, 16, 8 + TRAILER },
	{ PERF_RECORD_LOST, 16, TRAILER },
	{ PERF_RECORD_LOST_SAMPLES, 8, TRAILER },
	{ PERF_RECORD_THROTTLE, 24, TRAILER },
	{ PERF_RECORD_UNTHROTTLE, 24, TRAILER },
	{ PERF_RECORD_AUX, 24, TRAILER },
	{ PERF_RECORD_ITRACE_START, 8, TRAILER },
	{ PERF_RECORD_SWITCH, 0, TRAILER },
	{ PERF_RECORD_SWITCH_CPU_WIDE, 8, TRAILER },
	{ RECORD_ATTR, PERF_ATTR_SIZE_VER0, ANY },
	{ RECORD_TRACING_DATA, 4, 4 },
	{ RECORD_FINISHED_ROUND, 0, 0 },
	{ RECORD_AUXTRACE, 40, 0 },
};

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

bool perf_plausible_other(const struct perf_record *record)
{
	struct cursor in = record->body;
	if (!record->type || record->type >= PERF_TYPE_LIMIT ||
	    (record->type <= RECORD_LAST_KERNEL && in.size % 4))
		return false;
	for (const struct shape *shape = shapes; shape < shapes + ARRAY_LEN(shapes); shape++)
		if (shape->type == record->type &&
		    (in.size < shape->fixed || in.size - shape->fixed > shape->more))
			return false;
	if (record->type == PERF_RECORD_LOST)
		cursor_u64(&in); /* the ID */
	else if (record->type != PERF_RECORD_LOST_SAMPLES)
		return true;
	return cursor_u64(&in) <= MOST_LOST;
}

/* Strict, because a false alarm would cost a sound record: addresses and sizes can spell a header.
 */
bool perf_holds_sample(const struct perf_decoder *decoder, struct cursor in, size_t size)
{
	for (size_t end = in.pos + size; in.pos + PERF_HEADER_BYTES <= end; in.pos++) {
		struct cursor after = in;
		struct perf_record record;
		size_t event, exact;
		if (load_u32(in.data + in.pos, in.big_endian) == PERF_RECORD_SAMPLE &&
		    perf_record_next(&after, &record) && after.pos <= end &&
		    perf_starts_with_record(after) && perf_record_event(decoder, &record, &event) &&
		    perf_sample_size(&decoder->layouts.at[event], &record, &exact) &&
		    exact == record.body.size)
			return true;
	}
	return false;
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
