#include "fmt/native/encoding.h"

#include "base/cursor.h"
#include "base/rowmap.h"

enum { REGION_BITS = 24, CODE_LANES = 32 };

void encoded_deinit(struct encoded *encoded)
{
	buffer_deinit(&encoded->bytes);
	vec_deinit(&encoded->plane_ends);
}

static uint64_t zigzag(uint64_t step)
{
	return step << 1 ^ -(step >> 63);
}

static uint64_t unzigzag(uint64_t code)
{
	return code >> 1 ^ -(code & 1);
}

static void put_run(const uint64_t *values, size_t count, struct encoded *out)
{
	uint64_t base = count ? values[0] : 0, used = 0;
	for (size_t i = 0; i < count; i++)
		base = MIN(base, values[i]);
	for (size_t i = 0; i < count; i++)
		used |= values[i] - base;
	unsigned shift = used ? __builtin_ctzll(used) : 0;
	unsigned width = used ? (71 - __builtin_clzll(used >> shift)) / 8 : 0;

	buffer_put_varint(&out->bytes, base);
	buffer_putc(&out->bytes, shift);
	buffer_putc(&out->bytes, width);
	for (unsigned plane = 0; plane < width; plane++) {
		uint8_t *bytes = buffer_reserve(&out->bytes, count);
		for (size_t i = 0; i < count; i++)
			bytes[i] = (values[i] - base) >> (shift + 8 * plane);
		out->bytes.len += count;
		vec_push(&out->plane_ends, out->bytes.len);
	}
}

/* Steps are signed, so the zero bits that aligned addresses share are removed before the sign is
 * folded into bit 0. Overwrites `steps`. */
static void put_steps(uint64_t *steps, size_t count, struct encoded *out)
{
	uint64_t used = 0;
	for (size_t i = 0; i < count; i++)
		used |= steps[i];
	unsigned scale = used ? __builtin_ctzll(used) : 0;
	for (size_t i = 0; i < count; i++)
		steps[i] = zigzag((int64_t)steps[i] >> scale);
	buffer_putc(&out->bytes, scale);
	put_run(steps, count, out);
}

static void put_deltas(const uint64_t *values, size_t count, struct encoded *out)
{
	SCOPED(free_ptr) uint64_t *steps = xcalloc(count, sizeof(*steps));
	for (size_t i = 1; i < count; i++)
		steps[i] = values[i] - values[i - 1];
	buffer_put_varint(&out->bytes, count ? values[0] : 0);
	put_steps(steps, count, out);
}

/* Groups the values by their bits above `low_bits`. The table holds each group's first value, in
 * ascending order; then come each value's group and, if groups have room, its step in the group. */
static void put_groups(const uint64_t *values, size_t count, unsigned low_bits, struct encoded *out)
{
	SCOPED(rowmap_deinit) struct rowmap groups;
	rowmap_init(&groups, 1, 0);
	SCOPED(u64_vec_deinit) u64_vec table = { 0 };
	vec_reserve(&table, 1);
	SCOPED(free_ptr) uint64_t *indices = xcalloc(count, sizeof(*indices));
	for (size_t i = 0; i < count; i++) {
		uint64_t group = values[i] >> low_bits;
		indices[i] = rowmap_intern_n(&groups, &group, 1);
		if (indices[i] == table.len)
			vec_push(&table, values[i]);
	}
	vec_sort(&table, compare_u64);
	SCOPED(free_ptr) size_t *ranks = xcalloc(table.len, sizeof(*ranks));
	for (size_t rank = 0; rank < table.len; rank++)
		ranks[rowmap_find(&groups, &(uint64_t){ table.at[rank] >> low_bits })] = rank;
	for (size_t i = 0; i < count; i++)
		indices[i] = ranks[indices[i]];

	buffer_put_varint(&out->bytes, table.len);
	put_deltas(table.at, table.len, out);
	put_run(indices, count, out);
	if (!low_bits)
		return;
	for (size_t i = 0; i < count; i++) {
		uint64_t *last = &table.at[indices[i]];
		indices[i] = values[i] - *last;
		*last = values[i];
	}
	put_steps(indices, count, out);
}

void encode_integers(enum encoding encoding, const uint64_t *values, size_t count,
		     struct encoded *out)
{
	out->bytes.len = out->plane_ends.len = 0;
	if (encoding == ENCODING_PLAIN)
		put_run(values, count, out);
	else if (encoding == ENCODING_DELTA)
		put_deltas(values, count, out);
	else
		put_groups(values, count, encoding == ENCODING_REGIONS ? REGION_BITS : 0, out);
}

void integer_reader_deinit(struct integer_reader *reader)
{
	vec_deinit(&reader->table);
	vec_deinit(&reader->scratch);
}

static unsigned take_shift(struct cursor *in)
{
	unsigned shift = cursor_u8(in);
	if (shift > 63)
		cursor_fail(in);
	return shift % 64;
}

static struct run open_run(struct cursor *in, size_t count)
{
	struct run run = { .count = count, .base = cursor_varint(in) };
	run.shift = take_shift(in);
	run.width = cursor_u8(in);
	if (run.width > sizeof(uint64_t))
		cursor_fail(in);
	run.planes = cursor_take(in, (uint64_t)run.width * count);
	return run;
}

static struct run open_steps(struct cursor *in, size_t count)
{
	unsigned scale = take_shift(in);
	struct run run = open_run(in, count);
	run.scale = scale;
	return run;
}

/* Inlined with a constant width, so that the inner loop unrolls. */
static inline __attribute__((always_inline)) void
join_planes(const struct run *run, size_t width, size_t first, size_t count, uint64_t *restrict out)
{
	const uint8_t *restrict planes = run->planes;
	const size_t plane_size = run->count;
	const uint64_t base = run->base;
	const unsigned shift = run->shift;
	size_t i = 0;
	/* A fixed number at a time, which compilers turn into vector code. */
	for (; width && width <= 2 && i + CODE_LANES <= count; i += CODE_LANES) {
		const uint8_t *low = planes + first + i, *high = low + (width - 1) * plane_size;
		uint16_t values[CODE_LANES];
		for (size_t lane = 0; lane < CODE_LANES; lane++)
			values[lane] = low[lane] | (width > 1 ? high[lane] << 8 : 0);
		for (size_t lane = 0; lane < CODE_LANES; lane++)
			out[i + lane] = base + ((uint64_t)values[lane] << shift);
	}
	for (; i < count; i++) {
		uint64_t value = 0;
#pragma GCC unroll 8
		for (size_t plane = 0; plane < width; plane++)
			value |= (uint64_t)planes[plane * plane_size + first + i] << 8 * plane;
		out[i] = base + (value << shift);
	}
}

static void read_run(const struct run *run, size_t first, size_t count, uint64_t *out)
{
	switch (run->width) {
	case 0:
		join_planes(run, 0, first, count, out);
		break;
	case 1:
		join_planes(run, 1, first, count, out);
		break;
	case 2:
		join_planes(run, 2, first, count, out);
		break;
	case 3:
		join_planes(run, 3, first, count, out);
		break;
	case 4:
		join_planes(run, 4, first, count, out);
		break;
	default:
		join_planes(run, run->width, first, count, out);
	}
}

static uint64_t read_deltas(const struct run *steps, size_t first, size_t count, uint64_t previous,
			    uint64_t *out)
{
	read_run(steps, first, count, out);
	const unsigned scale = steps->scale;
	for (size_t i = 0; i < count; i++)
		out[i] = previous += unzigzag(out[i]) << scale;
	return previous;
}

static void read_table(struct cursor *in, size_t most, u64_vec *table)
{
	uint64_t size = cursor_varint(in);
	if (size > most)
		cursor_fail(in);
	uint64_t first = cursor_varint(in);
	struct run steps = open_steps(in, size);
	table->len = 0;
	if (in->overrun)
		return;
	vec_reserve(table, size);
	table->len = size;
	read_deltas(&steps, 0, size, first, table->at);
}

bool integer_reader_open(struct integer_reader *reader, enum encoding encoding,
			 const struct buffer *bytes, size_t count)
{
	struct cursor in = cursor_le(bytes->data, bytes->len);
	reader->encoding = encoding;
	reader->next = 0;
	reader->count = count;
	if (encoding == ENCODING_DICTIONARY || encoding == ENCODING_REGIONS)
		read_table(&in, count, &reader->table);
	if (encoding == ENCODING_DELTA)
		reader->previous = cursor_varint(&in);
	else
		reader->values = open_run(&in, count);
	if (encoding == ENCODING_DELTA || encoding == ENCODING_REGIONS)
		reader->steps = open_steps(&in, count);
	return encoding != ENCODING_STRINGS && !in.overrun;
}

static inline __attribute__((always_inline)) bool look_up_planes(const struct run *run,
								 size_t width, const u64_vec *table,
								 size_t first, size_t count,
								 uint64_t *restrict out)
{
	const uint8_t *restrict low = run->planes + first, *restrict high =
								   low + (width > 1) * run->count;
	const uint64_t *restrict entries = table->at;
#pragma GCC unroll 4
	for (size_t i = 0, size = table->len; i < count; i++) {
		size_t index = (width > 0 ? low[i] : 0) | (width > 1 ? high[i] << 8 : 0);
		if (index >= size)
			return false;
		out[i] = entries[index];
	}
	return true;
}

/* As nearly all indices are written. */
static bool is_bare_index(const struct run *run)
{
	return !run->base && !run->shift && run->width <= 2;
}

static bool look_up(const struct run *run, const u64_vec *table, size_t first, size_t count,
		    uint64_t *out)
{
	if (is_bare_index(run))
		return run->width == 0	 ? look_up_planes(run, 0, table, first, count, out)
		       : run->width == 1 ? look_up_planes(run, 1, table, first, count, out)
					 : look_up_planes(run, 2, table, first, count, out);
	read_run(run, first, count, out);
	for (size_t i = 0; i < count; i++) {
		if (out[i] >= table->len)
			return false;
		out[i] = table->at[out[i]];
	}
	return true;
}

static bool step_in_regions(struct integer_reader *reader, size_t first, uint64_t *values,
			    size_t count)
{
	vec_reserve(&reader->scratch, count);
	uint64_t *steps = reader->scratch.at, *last = reader->table.at;
	read_run(&reader->steps, first, count, steps);
	const unsigned scale = reader->steps.scale;
	for (size_t i = 0, size = reader->table.len; i < count; i++) {
		uint64_t region = values[i];
		if (region >= size)
			return false;
		last[region] += unzigzag(steps[i]) << scale;
		values[i] = last[region];
	}
	return true;
}

bool integer_reader_take(struct integer_reader *reader, uint64_t *out, size_t count)
{
	size_t first = reader->next;
	if (count > reader->count - first)
		return false;
	reader->next += count;
	if (reader->encoding == ENCODING_DELTA) {
		reader->previous = read_deltas(&reader->steps, first, count, reader->previous, out);
		return true;
	}
	if (reader->encoding == ENCODING_DICTIONARY)
		return look_up(&reader->values, &reader->table, first, count, out);
	read_run(&reader->values, first, count, out);
	return reader->encoding == ENCODING_PLAIN || step_in_regions(reader, first, out, count);
}

bool integer_reader_is_below(const struct integer_reader *reader, uint64_t limit)
{
	const struct run *run = &reader->values;
	size_t bits = 8 * run->width + run->shift;
	return reader->encoding == ENCODING_PLAIN && bits < 63 && run->base < limit &&
	       BIT(bits) <= limit - run->base;
}

static size_t largest_code(const struct run *run)
{
	if (!run->width)
		return 0;
	const uint8_t *low = run->planes, *high = low + (run->width - 1) * run->count;
	const uint16_t kept = run->width > 1 ? UINT16_MAX : UINT8_MAX;
	/* A fixed number at a time, and with the sign flipped, which any x86 has vector code for.
	 */
	int16_t lanes[CODE_LANES];
	for (size_t lane = 0; lane < CODE_LANES; lane++)
		lanes[lane] = INT16_MIN;
	size_t i = 0, largest = 0;
	for (; i + CODE_LANES <= run->count; i += CODE_LANES) {
		for (size_t lane = 0; lane < CODE_LANES; lane++) {
			int16_t code =
				(int16_t)(((low[i + lane] | high[i + lane] << 8) & kept) ^ 0x8000);
			lanes[lane] = MAX(lanes[lane], code);
		}
	}
	for (size_t lane = 0; lane < CODE_LANES; lane++)
		largest = MAX(largest, (size_t)(lanes[lane] - INT16_MIN));
	for (; i < run->count; i++)
		largest = MAX(largest, (size_t)((low[i] | high[i] << 8) & kept));
	return largest;
}

size_t integer_reader_find_codes(struct integer_reader *reader)
{
	const struct run *run = &reader->values;
	if (reader->encoding == ENCODING_DICTIONARY)
		return reader->codes = is_bare_index(run) && largest_code(run) < reader->table.len
					       ? reader->table.len
					       : 0;
	if (reader->encoding != ENCODING_PLAIN || run->width > 1)
		return reader->codes = 0;
	reader->table.len = 0;
	for (uint64_t code = 0, last = largest_code(run); code <= last; code++)
		vec_push(&reader->table, run->base + (code << run->shift));
	return reader->codes = reader->table.len;
}

void integer_reader_add_codes(struct integer_reader *reader, const uint32_t *restrict worth,
			      uint32_t *restrict numbers, size_t count)
{
	const struct run *run = &reader->values;
	const size_t first = reader->next;
	reader->next += count;
	if (!run->width) {
		for (size_t i = 0; *worth && i < count; i++)
			numbers[i] += *worth;
		return;
	}
	const uint8_t *low = run->planes + first, *high = low + (run->width - 1) * run->count;
	if (run->width == 1) {
#pragma GCC unroll 4
		for (size_t i = 0; i < count; i++)
			numbers[i] += worth[low[i]];
		return;
	}
#pragma GCC unroll 4
	for (size_t i = 0; i < count; i++)
		numbers[i] += worth[low[i] | high[i] << 8];
}
