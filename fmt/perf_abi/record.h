/* The kernel's perf records, as they come from a ring or lie in a perf.data file.
 *
 * A record's layout depends on the perf_event_attr of its event, which is found by the ID in the
 * record. So a decoder is first told the events and their IDs. After that it does not change, and
 * threads may share it. */
#pragma once

#include "base/cursor.h"
#include "base/rowmap.h"
#include "fmt/trace/sideband.h"

enum { PERF_HEADER_BYTES = 8, PERF_WORD = sizeof(uint64_t) };

/* The parts of a perf_event_attr that shape its records. */
struct perf_layout {
	uint64_t sample_type, read_format, branch_sample_type;
	uint64_t regs_user, regs_intr;
	uint64_t period; /* for samples that do not carry one; 0 in frequency mode */
	bool sample_id_all, inherit;
	bool backward; /* its ring was written from the end, so the newest samples come first */
	bool precise;  /* see perf_is_precise() */
	bool power;    /* the registers are POWER's, so MMCRA may be among them */
};

struct perf_record {
	uint32_t type;
	uint16_t misc;
	struct cursor body; /* what follows the header */
};

struct perf_decoder {
	VEC(struct perf_layout) layouts; /* by event */
	struct rowmap events_by_id;
	bool copies_stacks;  /* some event's samples do */
	bool reads_counters; /* some event's samples do: see leader_sampling.h */
};

void perf_decoder_init(struct perf_decoder *decoder);
void perf_decoder_deinit(struct perf_decoder *decoder);
/* Returns the event's index. */
size_t perf_decoder_add_event(struct perf_decoder *decoder, const struct perf_layout *layout);
void perf_decoder_add_id(struct perf_decoder *decoder, uint64_t id, size_t event);

/* The bit of sample_type that carries each column, or 0. */
extern const uint64_t perf_column_fields[COLUMN_COUNT];
/* BIT() of each column that such samples fill. */
uint64_t perf_layout_columns(const struct perf_layout *layout);
/* Whether the event asks the hardware for the instruction, so that each sample says if it got it.
 */
bool perf_is_precise(enum provenance provenance, const char *pmu, uint64_t precise_ip);

/* Takes the next record from `in`. False, with `in` unmoved, if no whole record is there. */
static inline __attribute__((always_inline)) bool perf_record_next(struct cursor *in,
								   struct perf_record *record)
{
	if (cursor_left(in) < PERF_HEADER_BYTES)
		return false;
	const uint8_t *header = in->data + in->pos;
	size_t size = load_u16(header + 6, in->big_endian);
	if (size < PERF_HEADER_BYTES || size > cursor_left(in))
		return false;
	record->type = load_u32(header, in->big_endian);
	record->misc = load_u16(header + 4, in->big_endian);
	record->body =
		cursor_make(header + PERF_HEADER_BYTES, size - PERF_HEADER_BYTES, in->big_endian);
	in->pos += size;
	return true;
}

/* How many of the records that follow, up to `most`, have the type and size of the one just taken.
 * Knowing where to look, the CPU can fetch many headers at once. */
static inline size_t perf_record_repeats(const struct cursor *in, const struct perf_record *record,
					 size_t most)
{
	const size_t size = record->body.size + PERF_HEADER_BYTES;
	const uint8_t *at = in->data + in->pos;
	/* A header's bytes but for its misc. Equality needs no byte order. */
	const uint64_t kept =
		load_u64((const uint8_t[]){ 255, 255, 255, 255, 0, 0, 255, 255 }, false);
	const uint64_t header = load_u64(record->body.data - PERF_HEADER_BYTES, false) & kept;
	size_t count = 0;
	for (most = MIN(most, cursor_left(in) / size);
	     count < most && (load_u64(at, false) & kept) == header; at += size)
		count++;
	return count;
}

/* Which event a record belongs to. False if its ID is not known. */
bool perf_record_event(const struct perf_decoder *decoder, const struct perf_record *record,
		       size_t *event);

/* Who wrote a record other than a sample, when and where. Each may be VALUE_UNKNOWN. */
struct perf_trailer {
	uint64_t pid, tid, time, cpu;
};

struct perf_trailer perf_record_trailer(const struct perf_decoder *decoder,
					const struct perf_record *record);

/* The 32-bit number of a process, thread or CPU; VALUE_UNKNOWN if it is -1 or missing. */
static inline uint64_t perf_take_id(struct cursor *in)
{
	uint32_t id = cursor_u32(in);
	return id == UINT32_MAX || in->overrun ? VALUE_UNKNOWN : id;
}

/* The PERF_AUX_FLAG_* of an AUX record, and 0 for any other. */
uint64_t perf_aux_flags(const struct perf_record *record);

/* Appends a SAMPLE record to a batch that has room, and any of the layout's columns or
 * COL_REGISTERS, which borrows the stack from the record. False, with nothing appended, if the
 * record is too short for its layout. */
bool perf_decode_sample(const struct perf_layout *layout, const struct perf_record *record,
			struct batch *batch);

/* Adds what an MMAP, MMAP2, COMM, FORK, EXIT, CGROUP, LOST, LOST_SAMPLES, THROTTLE or AUX record
 * says to the side-band, and passes over other types. False if the record is malformed. */
bool perf_decode_sideband(const struct perf_decoder *decoder, const struct perf_record *record,
			  struct sideband *sideband);

/* How many bytes of a SAMPLE record's body its layout accounts for. False if they are not there. */
bool perf_sample_size(const struct perf_layout *layout, const struct perf_record *record,
		      size_t *size);

/* Where a field is in a sample's body, if only fields of a fixed size come before it. For 0, where
 * the body ends. */
size_t perf_field_offset(uint64_t sample_type, uint64_t field);
/* The size of the body of every such sample, or 0 if that varies. */
size_t perf_fixed_sample_size(const struct perf_layout *layout);
/* The fast way for samples of a fixed size: fills the batch, a column at a time, from the records
 * that start at `offsets` in `block`. The caller has checked that each is large enough. */
void perf_gather_samples(const struct perf_layout *layout, const struct cursor *block,
			 const uint32_t *offsets, size_t count, struct batch *batch);

/* The text in the rest of a record, in the side-band's strings. */
const char *perf_take_name(struct cursor *in, struct sideband *sideband);
/* A build ID as hex, in the side-band's strings. */
const char *perf_keep_build_id(struct sideband *sideband, const uint8_t *bytes, size_t size);
