#include <unistd.h>

#include "base/file.h"
#include "base/hash.h"
#include "fmt/native/chunk.h"
#include "fmt/native/encoding.h"
#include "fmt/native/writer.h"
#include "fmt/open.h"
#include "tests/unit/unit.h"

/* A different mix of widths, alignments and extremes in each column. */
static uint64_t some_value(size_t column, size_t row)
{
	uint64_t noise = hash_mix(hash_mix(column + 1, row), 7);
	return row % 97 == 96 ? VALUE_UNKNOWN : noise >> column * 7 % 64 << column % 4;
}

TEST(test_encodings_round_trip)
{
	static const size_t counts[] = { 0, 1, 2, 95, 3000 };
	uint64_t values[3000], back[3000];
	SCOPED(encoded_deinit) struct encoded encoded = { 0 };
	SCOPED(integer_reader_deinit) struct integer_reader reader = { 0 };
	for (enum encoding encoding = ENCODING_PLAIN; encoding < ENCODING_COUNT; encoding++) {
		for (size_t variant = 0; variant < 64 * ARRAY_LEN(counts); variant++) {
			size_t count = counts[variant / 64], half = count / 2;
			for (size_t i = 0; i < count; i++)
				values[i] = some_value(variant, i);
			encode_integers(encoding, values, count, &encoded);
			assert_true(integer_reader_open(&reader, encoding, &encoded.bytes, count));
			assert_true(integer_reader_take(&reader, back, half));
			assert_true(integer_reader_take(&reader, back + half, count - half));
			assert_memory_equal(values, back, count * sizeof(*values));
			assert_false(integer_reader_take(&reader, back, 1));
		}
	}
}

static void make_samples(struct batch *batch, size_t rows)
{
	batch_init(batch, 0, ALL_COLUMNS, rows);
	for (size_t row = 0; row < rows; row++) {
		uint64_t values[COLUMN_COUNT];
		for (size_t column = 0; column < COLUMN_COUNT; column++)
			values[column] = some_value(column, row);
		for (size_t frame = 0; frame < row % 4; frame++)
			vec_push(&batch->frames, some_value(frame, row));
		batch_push(batch, values);
	}
}

/* The samples are written `copies` times. */
static struct buffer write_trace(const struct batch *batch, size_t copies)
{
	SCOPED(close_fd) int fd = -1;
	assert_ok(file_create_temp(&fd));
	SCOPED(sideband_deinit)
	struct sideband sideband = { .machine = { .arch = "ppc64", .line_size = 128 } };
	vec_push(&sideband.events, (struct event){ .name = "loads", .provenance = FROM_HARDWARE });
	vec_push(&sideband.mappings,
		 (struct mapping){ .start = 1 << 20, .path = "/a b", .pid = 7 });
	struct native_writer *writer = native_writer_create(fd);
	assert_ok(native_write_sideband(writer, &sideband));
	for (size_t i = 0; i < copies; i++)
		assert_ok(native_write_batch(writer, batch));
	assert_ok(native_write_end(writer));
	struct buffer bytes = { 0 };
	assert_ok(file_read_at(fd, 0, writer->bytes, &bytes));
	native_writer_destroy(writer);
	return bytes;
}

static struct error *open_bytes(const uint8_t *bytes, size_t size, struct notes *notes,
				struct trace **trace)
{
	int fd;
	assert_ok(file_create_temp(&fd));
	assert_ok(file_write(fd, bytes, size));
	return trace_open_fd(fd, "test", (struct trace_options){ .notes = notes }, trace);
}

static struct error *collect(void *all, const struct batch *batch)
{
	batch_append(all, batch, 0, batch->rows);
	return NULL;
}

/* Checks that what can be read is whole copies of `written`, and returns how many. */
static size_t count_copies(const struct trace *trace, const struct batch *written, size_t most)
{
	SCOPED(batch_deinit) struct batch all;
	batch_init(&all, 0, ALL_COLUMNS, most * written->rows);
	assert_ok(trace_scan(trace, ALL_COLUMNS, collect, &all));
	size_t copies = all.rows / written->rows;
	assert_int_equal(all.rows % written->rows, 0);
	assert_int_equal(all.frames.len, copies * written->frames.len);
	for (size_t copy = 0; copy < copies; copy++) {
		bits_for_each(column, copy ? ALL_COLUMNS & ~BIT(COL_CHAIN) : ALL_COLUMNS)
			assert_memory_equal(all.col[column] + copy * written->rows,
					    written->col[column], written->rows * sizeof(uint64_t));
		assert_memory_equal(all.frames.at + copy * written->frames.len, written->frames.at,
				    written->frames.len * sizeof(uint64_t));
	}
	return copies;
}

TEST(test_trace_round_trip)
{
	SCOPED(batch_deinit) struct batch batch;
	make_samples(&batch, NATIVE_CHUNK_ROWS + 1000);
	SCOPED(buffer_deinit) struct buffer bytes = write_trace(&batch, 1);
	SCOPED(notes_deinit) struct notes notes = { 0 };
	struct trace *trace = NULL;
	assert_ok(open_bytes(bytes.data, bytes.len, &notes, &trace));
	assert_present(trace);
	assert_int_equal(count_copies(trace, &batch, 1), 1);
	assert_int_equal(notes.set.strings.len, 0);
	const struct sideband *sideband = &trace->sideband;
	assert_string_equal(sideband->machine.arch, "ppc64");
	assert_string_equal(sideband->machine.hostname, "");
	assert_int_equal(sideband->machine.line_size, 128);
	assert_int_equal(sideband->events.len, 1);
	assert_string_equal(sideband->events.at[0].name, "loads");
	assert_int_equal(sideband->mappings.len, 1);
	assert_string_equal(sideband->mappings.at[0].path, "/a b");
	assert_int_equal(sideband->mappings.at[0].start, 1 << 20);
	trace_close(trace);
}

TEST(test_a_cut_at_any_byte_keeps_the_whole_chunks)
{
	SCOPED(batch_deinit) struct batch batch;
	make_samples(&batch, 3);
	SCOPED(buffer_deinit) struct buffer bytes = write_trace(&batch, 2);
	size_t before = 0;
	for (size_t size = 0; size < bytes.len; size++) {
		SCOPED(notes_deinit) struct notes notes = { 0 };
		struct trace *trace = NULL;
		error_free(open_bytes(bytes.data, size, &notes, &trace));
		size_t copies = trace ? count_copies(trace, &batch, 2) : 0;
		assert_true(copies >= before);
		assert_true(!trace || notes.set.strings.len > 0);
		before = copies;
		trace_close(trace);
	}
	assert_int_equal(before, 2);
}

TEST(test_a_changed_byte_costs_one_chunk_and_never_a_wrong_value)
{
	SCOPED(batch_deinit) struct batch batch;
	make_samples(&batch, 3);
	SCOPED(buffer_deinit) struct buffer bytes = write_trace(&batch, 2);
	for (size_t at = 0; at < bytes.len; at++) {
		SCOPED(notes_deinit) struct notes notes = { 0 };
		struct trace *trace = NULL;
		bytes.data[at] ^= 0x44;
		assert_ok(open_bytes(bytes.data, bytes.len, &notes, &trace));
		bytes.data[at] ^= 0x44;
		assert_present(trace);
		size_t copies = count_copies(trace, &batch, 2);
		assert_true(copies == 2 || (copies == 1 && notes.set.strings.len > 0));
		assert_string_equal(trace->sideband.events.at[0].name, "loads");
		trace_close(trace);
	}
}

TEST(test_a_newer_trace_is_skipped_or_refused_as_it_asks)
{
	static const struct {
		struct chunk chunk;
		const char *refusal;
	} cases[] = {
		{ { .version = 1, .kind = 999 }, NULL },
		{ { .version = 1, .kind = 999, .feature = "holograms" }, "holograms" },
		{ { .version = 2 }, "format version 2" },
		{ { .version = 1,
		    .column_count = 1,
		    .columns = { { .id = 50, .required = true } } },
		  "column 50" },
	};
	for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
		SCOPED(buffer_deinit) struct buffer bytes = { 0 };
		chunk_encode(&cases[i].chunk, &bytes);
		struct trace *trace = NULL;
		struct error *err = open_bytes(bytes.data, bytes.len, NULL, &trace);
		if (cases[i].refusal)
			assert_fails(err, cases[i].refusal);
		else
			assert_ok(err);
		trace_close(trace);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_encodings_round_trip),
		cmocka_unit_test(test_trace_round_trip),
		cmocka_unit_test(test_a_cut_at_any_byte_keeps_the_whole_chunks),
		cmocka_unit_test(test_a_changed_byte_costs_one_chunk_and_never_a_wrong_value),
		cmocka_unit_test(test_a_newer_trace_is_skipped_or_refused_as_it_asks),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
