/* The packets of Arm's Statistical Profiling Extension (SPE), put together into records.
 *
 * The CPU writes a run of packets for each operation that it samples, and ends the run with an End
 * or a Timestamp packet. The stream may arrive in pieces that are cut anywhere. It has no
 * checksums: damage shows as a byte that starts no packet, or as a field that a record has twice.
 * That record is then dropped, and decoding goes on at the next packet that holds a PC. */
#pragma once

#include "base/cursor.h"

enum spe_field {
	SPE_PC,
	SPE_DATA_ADDRESS,
	SPE_PHYSICAL_ADDRESS,
	SPE_TOTAL_LATENCY,
	SPE_EVENTS,
	SPE_SOURCE,
	SPE_CONTEXT_EL1,
	SPE_CONTEXT_EL2,
	SPE_OPERATION, /* the class << 8 | the payload */
	SPE_TIMESTAMP,
	SPE_FIELD_COUNT
};

struct spe_record {
	uint64_t present;		 /* BIT() of each field that came */
	uint64_t field[SPE_FIELD_COUNT]; /* raw payloads; 0 where absent */
};

enum { SPE_LONGEST_PACKET = 10 };

/* The zero value is the start of a stream. It holds no pointers, so a copy can resume from here. */
struct spe_stream {
	uint64_t position; /* of the next byte to come */
	uint64_t damage;   /* how many stretches were dropped */
	uint64_t padding;  /* bytes that an Alignment packet has yet to cover */
	bool lost;	   /* no whole record has come since the last damage */
	struct spe_record record;
	uint8_t held[SPE_LONGEST_PACKET]; /* the start of a packet that was cut */
	size_t held_size;
};

/* Takes bytes from `in` until a record is whole. False once `in` is used up. */
bool spe_stream_next(struct spe_stream *stream, struct cursor *in, struct spe_record *record);
/* Says that the next bytes, if any, do not continue the last. An unfinished record is damage. */
void spe_stream_restart(struct spe_stream *stream, uint64_t position);

static inline bool spe_has(const struct spe_record *record, enum spe_field field)
{
	return record->present & BIT(field);
}
