/* How a column of integers becomes bytes that zstd compresses well, and back (docs/format.md).
 *
 * Each encoding turns the values into one or more runs of small numbers. A run is stored as byte
 * planes, all low bytes first, since bytes of equal rank have similar statistics. */
#pragma once

#include "base/buffer.h"
#include "base/vec.h"

/* Stored in traces. */
enum encoding {
	ENCODING_STRINGS, /* not integers: texts, each ended by a NUL */
	ENCODING_PLAIN,
	ENCODING_DELTA,	     /* differences between neighbours: for times */
	ENCODING_DICTIONARY, /* indices into the distinct values: for ips and data_src */
	ENCODING_REGIONS,    /* the 16 MiB region, and the step within it: for data addresses */
	ENCODING_COUNT
};

struct encoded {
	struct buffer bytes;
	u64_vec plane_ends; /* offsets at which a compressor should start new statistics */
};

void encoded_deinit(struct encoded *encoded);
/* Replaces the contents of `out`. */
void encode_integers(enum encoding encoding, const uint64_t *values, size_t count,
		     struct encoded *out);

struct run {
	const uint8_t *planes;
	size_t count, width;
	unsigned shift;
	unsigned scale; /* of a run of steps */
	uint64_t base;
};

/* Reads a column a slice at a time. It borrows the bytes. The zero value is ready to be opened. */
struct integer_reader {
	enum encoding encoding;
	size_t next, count;
	struct run values, steps;
	uint64_t previous;
	size_t codes; /* set by integer_reader_find_codes() */
	u64_vec table, scratch;
};

void integer_reader_deinit(struct integer_reader *reader);
/* Both return false if the bytes are malformed. */
bool integer_reader_open(struct integer_reader *reader, enum encoding encoding,
			 const struct buffer *bytes, size_t count);
bool integer_reader_take(struct integer_reader *reader, uint64_t *out, size_t count);
/* Whether the encoding rules out values from `limit` up. */
bool integer_reader_is_below(const struct integer_reader *reader, uint64_t limit);

/* A column may be stored as small codes, each of which stands for one value in `table`. This is how
 * many it has, or 0 if it is not or one is out of range. It takes a pass over the column. */
size_t integer_reader_find_codes(struct integer_reader *reader);
/* Then, in place of integer_reader_take(): adds the worth of each row's code to its number. There
 * must be so many rows left. */
void integer_reader_add_codes(struct integer_reader *reader, const uint32_t *worth,
			      uint32_t *numbers, size_t count);
