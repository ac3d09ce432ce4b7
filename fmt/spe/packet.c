#include "fmt/spe/packet.h"

/* See "Statistical Profiling Extension Sample Record Specification" in the Arm ARM. */
enum {
	HEADER_PADDING = 0x00,
	HEADER_END = 0x01,
	HEADER_EXTENDED = 0x20, /* to 0x2f: the first of two header bytes */
	HEADER_EVENTS = 0x42,	/* these two have their size in bits 5:4 */
	HEADER_SOURCE = 0x43,
	HEADER_OPERATION = 0x48, /* the rest have a class or an index in their low bits */
	HEADER_CONTEXT = 0x64,
	HEADER_TIMESTAMP = 0x71,
	HEADER_COUNTER = 0x98,
	HEADER_ADDRESS = 0xb0,
};

/* What a packet can be besides an enum spe_field. */
enum {
	PACKET_UNUSED = SPE_FIELD_COUNT,
	PACKET_END,
	PACKET_ALIGNMENT, /* its value is the boundary */
	PACKET_BAD,
};

struct packet {
	unsigned kind;
	uint64_t value;
};

/* Branch targets, issue and translation latencies and vendors' own indices have no column. */
static unsigned indexed_kind(uint8_t header, unsigned high_index)
{
	static const unsigned addresses[] = { SPE_PC, PACKET_UNUSED, SPE_DATA_ADDRESS,
					      SPE_PHYSICAL_ADDRESS };
	unsigned index = high_index << 3 | (header & 7);
	if ((header & 0xf8) == HEADER_ADDRESS)
		return index < ARRAY_LEN(addresses) ? addresses[index] : PACKET_UNUSED;
	if ((header & 0xf8) == HEADER_COUNTER)
		return index ? PACKET_UNUSED : SPE_TOTAL_LATENCY;
	return PACKET_BAD;
}

static unsigned short_kind(uint8_t header)
{
	if (header == HEADER_TIMESTAMP)
		return SPE_TIMESTAMP;
	if ((header & 0xcf) == HEADER_EVENTS)
		return SPE_EVENTS;
	if ((header & 0xcf) == HEADER_SOURCE)
		return SPE_SOURCE;
	if ((header & 0xfc) == HEADER_OPERATION)
		return SPE_OPERATION;
	if ((header & 0xfc) == HEADER_CONTEXT)
		return header & 2 ? PACKET_UNUSED : SPE_CONTEXT_EL1 + (header & 1);
	return indexed_kind(header, 0);
}

static uint64_t take_payload(struct cursor *in, uint8_t header)
{
	switch (bit_field(header, 4, 2)) {
	case 0:
		return cursor_u8(in);
	case 1:
		return cursor_u16(in);
	case 2:
		return cursor_u32(in);
	default:
		return cursor_u64(in);
	}
}

/* The cursor overruns if the packet is not all there. A bad packet is one byte long. */
static struct packet take_packet(struct cursor *in)
{
	uint8_t header = cursor_u8(in);
	if (header == HEADER_PADDING || header == HEADER_END)
		return (struct packet){ .kind = header ? PACKET_END : PACKET_UNUSED };
	unsigned kind = short_kind(header);
	if ((header & 0xf0) == HEADER_EXTENDED) {
		unsigned low = header & 0xf;
		header = cursor_u8(in);
		if (!header)
			return (struct packet){ PACKET_ALIGNMENT, UINT64_C(2) << low };
		kind = low < 4 ? indexed_kind(header, low) : PACKET_BAD;
		in->pos -= kind == PACKET_BAD;
	}
	if (kind == PACKET_BAD)
		return (struct packet){ .kind = kind };
	uint64_t class = kind == SPE_OPERATION ? header & 3 : 0;
	return (struct packet){ kind, class << 8 | take_payload(in, header) };
}

/* Takes a packet that may have begun in earlier bytes. False if it goes on in later ones. */
static bool next_packet(struct spe_stream *stream, struct cursor *in, struct packet *packet)
{
	size_t held = stream->held_size, fresh = MIN(cursor_left(in), SPE_LONGEST_PACKET - held);
	struct cursor bytes = cursor_le(in->data + in->pos, fresh);
	if (held || fresh < SPE_LONGEST_PACKET) {
		memcpy(stream->held + held, in->data + in->pos, fresh);
		bytes = cursor_le(stream->held, held + fresh);
	}
	*packet = take_packet(&bytes);
	stream->held_size = bytes.overrun ? bytes.size : 0;
	stream->position += bytes.pos - held;
	cursor_take(in, bytes.pos - held);
	return !bytes.overrun;
}

static void drop_record(struct spe_stream *stream)
{
	stream->damage += !stream->lost;
	stream->lost = true;
	stream->record = (struct spe_record){ 0 };
}

/* Passes over what cannot start a packet of use. False if nothing is left. */
static bool skip_filler(struct spe_stream *stream, struct cursor *in)
{
	size_t start = in->pos, padding = MIN(stream->padding, cursor_left(in));
	cursor_take(in, padding);
	stream->padding -= padding;
	if (stream->lost && !stream->record.present && !stream->held_size)
		while (cursor_left(in) && in->data[in->pos] != HEADER_ADDRESS)
			cursor_u8(in);
	stream->position += in->pos - start;
	return cursor_left(in);
}

/* True if the packet ends a record. */
static bool add_packet(struct spe_stream *stream, struct packet packet)
{
	struct spe_record *record = &stream->record;
	if (packet.kind == PACKET_ALIGNMENT && !stream->lost) {
		stream->padding = -stream->position & (packet.value - 1);
	} else if (packet.kind == PACKET_ALIGNMENT || packet.kind == PACKET_BAD) {
		/* Amid damage, a false Alignment packet could hide 64 KiB of sound records. */
		drop_record(stream);
	} else if (packet.kind < SPE_FIELD_COUNT) {
		if (spe_has(record, packet.kind)) {
			drop_record(stream);
			if (packet.kind != SPE_PC)
				return false;
		}
		record->present |= BIT(packet.kind);
		record->field[packet.kind] = packet.value;
	}
	return packet.kind == PACKET_END || packet.kind == SPE_TIMESTAMP;
}

bool spe_stream_next(struct spe_stream *stream, struct cursor *in, struct spe_record *record)
{
	struct packet packet;
	while (skip_filler(stream, in) && next_packet(stream, in, &packet)) {
		if (!add_packet(stream, packet) || !stream->record.present)
			continue;
		/* Every record has these two, so this is the tail of one or a chance match. */
		if (!spe_has(&stream->record, SPE_PC) || !spe_has(&stream->record, SPE_OPERATION)) {
			drop_record(stream);
			continue;
		}
		*record = stream->record;
		stream->record = (struct spe_record){ 0 };
		stream->lost = false;
		return true;
	}
	return false;
}

void spe_stream_restart(struct spe_stream *stream, uint64_t position)
{
	if (stream->record.present || stream->held_size)
		drop_record(stream);
	*stream = (struct spe_stream){ .position = position, .damage = stream->damage };
}
