/* A chunk's header: the zstd skippable frame that says what the column frames after it hold.
 * docs/format.md is the specification. All numbers here are stored in traces. */
#pragma once

#include "base/buffer.h"
#include "fmt/trace/limits.h"

enum {
	NATIVE_VERSION = 1,
	CHUNK_MAX_HEADER = 4096,
	CHUNK_MAX_COLUMNS = 64,
	CHUNK_MAX_ROWS = 1 << 16,
	CHUNK_MAX_FRAMES = 1 << 22,	  /* call-chain entries */
	CHUNK_MAX_COLUMN_BYTES = 1 << 26, /* stored or decompressed */
	CHUNK_MAX_BYTES = 1 << 27,	  /* all columns, decompressed */
};

enum chunk_kind {
	CHUNK_SAMPLES,
	CHUNK_END,
	CHUNK_MACHINE,
	CHUNK_CPUS,
	CHUNK_EVENTS,
	CHUNK_MAPPINGS,
	CHUNK_TASKS,
	CHUNK_LOSSES,
	CHUNK_SEGMENTS,
	CHUNK_SYMBOLS,
	CHUNK_REMARKS,
	CHUNK_ALLOCATIONS,
	CHUNK_STACK_FRAMES,
	CHUNK_CALLS,
	CHUNK_COUNTINGS,
	CHUNK_COUNTERS,
	CHUNK_READINGS,
	CHUNK_PARAMETERS,
	CHUNK_IDENTITIES,
	CHUNK_DEFINITIONS,
	CHUNK_OUTCOMES,
	CHUNK_TOTALS,
	CHUNK_UNSAMPLED,
	CHUNK_WINDOWS,
	CHUNK_DISCARD,
	CHUNK_TAIL_CALLS,
	CHUNK_DATA_NAMES,
	CHUNK_CGROUPS,
	CHUNK_RANGE_NAMES,
};

/* In a samples chunk, the column that holds the entries of all call chains. */
enum { COLUMN_ID_FRAMES = 63 };

struct chunk_column {
	uint64_t id, encoding;
	uint64_t count; /* of values */
	uint64_t raw_size, stored_size;
	bool required; /* a reader that does not know it must refuse the file */
};

struct chunk {
	uint64_t version, kind;
	char feature[32];	 /* what a reader must know to go on; "" if it may skip the chunk */
	uint64_t samples_before; /* in the whole trace, so that a reader can count what it missed */
	uint64_t event;		 /* whose samples these are, or the first of the events described */
	uint64_t rows;
	uint64_t first_time, last_time;
	size_t column_count;
	struct chunk_column columns[CHUNK_MAX_COLUMNS];
};

void chunk_encode(const struct chunk *chunk, struct buffer *out);

enum chunk_status { CHUNK_OK, CHUNK_CUT, CHUNK_INVALID };

/* Reads the header at `bytes`, and says how long it is. Of a newer version it gives only `version`.
 */
enum chunk_status chunk_decode(const uint8_t *bytes, size_t size, struct chunk *chunk,
			       size_t *header_size);

/* The first place where a header may start, or NULL. */
const uint8_t *chunk_search(const uint8_t *bytes, size_t size);
/* How many bytes chunk_search() must see of a header. */
enum { CHUNK_SIGNATURE_END = 14 };

/* Where a column's frame starts, after the header. `column_count` gives the size of them all. */
uint64_t chunk_column_offset(const struct chunk *chunk, size_t index);
