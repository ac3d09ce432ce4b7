#include "fmt/perf_data/validate.h"

#include <limits.h>

#include "fmt/perf_abi/abi.h"

enum {
	TRAILER = 48, /* the most that sample_id_all appends */
	ANY = UINT16_MAX,
	/* No later version will get this far: the kernel and perf each add about one type a year.
	 */
	TYPE_LIMIT = 256,
};

/* Far more than the fastest sampling loses in a day. */
#define MOST_LOST BIT(40)

/* What comes between a body's fixed part and its trailer. */
enum tail {
	TAIL_UNKNOWN,
	TAIL_NONE,
	TAIL_NAME,
	TAIL_WORDS, /* as many as the last word of the fixed part says */
	TAIL_PAIRS, /* as many pairs of words */
};

/* By type. `fixed` is the size that a body always has, and `more` how much may follow. */
static const struct shape {
	uint16_t fixed, more;
	enum tail tail;
} shapes[] = {
	[PERF_RECORD_MMAP] = { 32, PATH_MAX + TRAILER, TAIL_NAME },
	[PERF_RECORD_MMAP2] = { 64, PATH_MAX + TRAILER, TAIL_NAME },
	[PERF_RECORD_COMM] = { 8, NAME_MAX + TRAILER, TAIL_NAME },
	[PERF_RECORD_FORK] = { 16, 8 + TRAILER, TAIL_NONE },
	[PERF_RECORD_EXIT] = { 16, 8 + TRAILER, TAIL_NONE },
	[PERF_RECORD_LOST] = { 16, TRAILER, TAIL_NONE },
	[PERF_RECORD_LOST_SAMPLES] = { 8, TRAILER, TAIL_NONE },
	[PERF_RECORD_THROTTLE] = { 24, TRAILER, TAIL_NONE },
	[PERF_RECORD_UNTHROTTLE] = { 24, TRAILER, TAIL_NONE },
	[PERF_RECORD_AUX] = { 24, TRAILER, TAIL_NONE },
	[PERF_RECORD_ITRACE_START] = { 8, TRAILER, TAIL_NONE },
	[PERF_RECORD_SWITCH] = { 0, TRAILER, TAIL_NONE },
	[PERF_RECORD_SWITCH_CPU_WIDE] = { 8, TRAILER, TAIL_NONE },
	[PERF_RECORD_NAMESPACES] = { 16, ANY, TAIL_PAIRS },
	[RECORD_KSYMBOL] = { 16, ANY, TAIL_NAME },
	[RECORD_BPF_EVENT] = { 16, TRAILER, TAIL_NONE },
	[RECORD_CGROUP] = { 8, ANY, TAIL_NAME },
	[RECORD_AUX_OUTPUT_HW_ID] = { 8, TRAILER, TAIL_NONE },
	[RECORD_CALLCHAIN_DEFERRED] = { 16, ANY, TAIL_WORDS },
	[RECORD_ATTR] = { PERF_ATTR_SIZE_VER0, ANY, TAIL_UNKNOWN },
	[RECORD_TRACING_DATA] = { 4, ANY, TAIL_NONE },
	[RECORD_BUILD_ID] = { 28, ANY, TAIL_NAME },
	[RECORD_FINISHED_ROUND] = { 0, 0, TAIL_NONE },
	[RECORD_AUXTRACE] = { 40, 0, TAIL_NONE },
};

static struct shape shape_of(uint32_t type)
{
	bool listed = type < ARRAY_LEN(shapes) && (shapes[type].fixed || shapes[type].tail);
	return listed ? shapes[type] : (struct shape){ 0, ANY, TAIL_UNKNOWN };
}

bool perf_known_type(uint32_t type)
{
	return (type >= PERF_RECORD_MMAP && type <= RECORD_LAST_KERNEL) ||
	       (type >= RECORD_ATTR && type <= RECORD_LAST_TOOL);
}

bool perf_simpleperf_type(uint32_t type)
{
	return type >= SIMPLEPERF_RECORD_FIRST && type <= SIMPLEPERF_RECORD_LAST;
}

bool perf_starts_with_record(struct cursor in)
{
	uint32_t type = cursor_u32(&in);
	uint16_t misc = cursor_u16(&in);
	return (perf_known_type(type) || (perf_simpleperf_type(type) && !misc)) &&
	       cursor_u16(&in) >= PERF_HEADER_BYTES;
}

/* What is left of a sample's body after the fields that we know, and whether its event has others.
 * False if those that we know do not fit. */
static bool sample_rest(const struct perf_decoder *decoder, const struct perf_record *record,
			struct cursor *rest, bool *has_new_fields)
{
	size_t event, size;
	if (!perf_record_event(decoder, record, &event) ||
	    !perf_sample_size(&decoder->layouts.at[event], record, &size))
		return false;
	*rest = record->body;
	cursor_skip(rest, size, 1);
	*has_new_fields = decoder->layouts.at[event].sample_type & ~SAMPLE_KNOWN_BITS;
	return true;
}

/* Moves past a sample of exactly the right size, if one is next. */
static bool take_exact_sample(const struct perf_decoder *decoder, struct cursor *in)
{
	struct cursor rest;
	struct perf_record record;
	bool has_new_fields;
	return load_u32(in->data + in->pos, in->big_endian) == PERF_RECORD_SAMPLE &&
	       perf_record_next(in, &record) &&
	       sample_rest(decoder, &record, &rest, &has_new_fields) &&
	       (has_new_fields || !cursor_left(&rest));
}

/* Bytes left over are fields of a newer kernel, or else records that a wrong size hides. */
bool perf_valid_sample(const struct perf_decoder *decoder, const struct perf_record *record)
{
	struct cursor rest;
	bool has_new_fields;
	if (!sample_rest(decoder, record, &rest, &has_new_fields) ||
	    (!has_new_fields && perf_starts_with_record(rest)))
		return false;
	for (; cursor_left(&rest) >= PERF_HEADER_BYTES; rest.pos++) {
		struct cursor next = rest;
		if (take_exact_sample(decoder, &next) &&
		    (!cursor_left(&next) || perf_starts_with_record(next)))
			return false;
	}
	return true;
}

bool perf_valid_other(const struct perf_record *record)
{
	struct cursor in = record->body;
	struct shape shape = shape_of(record->type);
	/* Another tool's record has no CPU mode, unlike one of the kernel's whose type was hit. */
	if (!record->type || (record->type >= TYPE_LIMIT && record->misc) ||
	    (record->type <= RECORD_LAST_KERNEL && in.size % 4) || in.size < shape.fixed ||
	    in.size - shape.fixed > shape.more)
		return false;
	/* Early versions of simpleperf keep the data inside the record, padded to 64 bytes. */
	if (record->type == RECORD_TRACING_DATA && in.size > PERF_WORD)
		return in.size - sizeof(uint32_t) - cursor_u32(&in) < 64;
	if (record->type == PERF_RECORD_LOST)
		cursor_u64(&in); /* the ID */
	else if (record->type != PERF_RECORD_LOST_SAMPLES)
		return true;
	return cursor_u64(&in) <= MOST_LOST;
}

/* How much of the body a sound record with these fields can take; 0 if we cannot tell. */
static size_t accounted_size(const struct perf_record *record)
{
	struct shape shape = shape_of(record->type);
	struct cursor in = record->body;
	size_t len;
	switch (shape.tail) {
	case TAIL_UNKNOWN:
		return 0;
	case TAIL_NONE:
		return in.size;
	case TAIL_NAME:
		cursor_skip(&in, shape.fixed, 1);
		cursor_text(&in, cursor_left(&in), &len);
		return shape.fixed + len + PERF_WORD + TRAILER;
	default:
		cursor_skip(&in, shape.fixed - PERF_WORD, 1);
		cursor_skip(&in, cursor_u64(&in),
			    shape.tail == TAIL_PAIRS ? 2 * PERF_WORD : PERF_WORD);
		return in.overrun ? 0 : in.pos + TRAILER;
	}
}

bool perf_hides_samples(const struct perf_decoder *decoder, const struct perf_record *record,
			struct cursor after)
{
	const size_t end = after.pos;
	struct cursor in = after;
	for (in.pos += accounted_size(record) - record->body.size;
	     in.pos + PERF_HEADER_BYTES <= end; in.pos++) {
		struct cursor run = in;
		if (!take_exact_sample(decoder, &run) || run.pos > end)
			continue;
		/* Where the run breaks, the search goes on inside its last record. */
		for (struct perf_record next; run.pos < end && perf_starts_with_record(run);) {
			in.pos = run.pos;
			if (!perf_record_next(&run, &next))
				break;
		}
		if (run.pos == end || (run.pos > end && perf_starts_with_record(run)))
			return true;
	}
	return false;
}
