/* perf.data in each form, cut at every byte and with every byte overwritten. */
#include <sys/mman.h>
#include <unistd.h>
#include <zstd.h>

#include "base/file.h"
#include "fmt/native/writer.h"
#include "fmt/open.h"
#include "fmt/perf_abi/abi.h"
#include "fmt/perf_data/encode.h"
#include "fmt/perf_data/writer.h"
#include "tests/unit/unit.h"

enum { SAMPLES = 12, PIECE = 40 };

static int memory_file(const void *bytes, size_t size)
{
	int fd = memfd_create("trace", MFD_CLOEXEC);
	assert_ok(file_write(fd, bytes, size));
	return fd;
}

static struct trace *make_trace(void)
{
	const uint64_t columns = ALL_COLUMNS & ~(BIT(COL_ACCESS_SIZE) | BIT(COL_STRIDE));
	SCOPED(sideband_deinit) struct sideband sideband = { .machine.arch = "ppc64" };
	vec_push(&sideband.events, (struct event){ .name = "loads", .columns = columns });
	vec_push(&sideband.cpus, (struct cpu_place){ .cpu = 1, .node = 2 });
	vec_push(&sideband.tasks, (struct task){ .change = TASK_EXEC, .pid = 7, .comm = "a" });
	vec_push(&sideband.mappings,
		 (struct mapping){ .pid = 7, .path = "/a", .build_id = "abcdef" });
	vec_push(&sideband.losses, (struct loss){ .time = 1, .kind = LOSS_RING, .count = 5 });
	SCOPED(batch_deinit) struct batch batch;
	batch_init(&batch, 0, columns, SAMPLES);
	for (uint64_t row = 0, values[COLUMN_COUNT]; row < SAMPLES; row++) {
		for (size_t column = 0; column < COLUMN_COUNT; column++)
			values[column] = row + column;
		values[COL_MODE] = MODE_USER;
		vec_push(&batch.frames, row);
		batch_push(&batch, values);
	}
	int fd = memory_file(NULL, 0);
	struct native_writer *writer = native_writer_create(fd);
	assert_ok(native_write_sideband(writer, &sideband));
	assert_ok(native_write_batch(writer, &batch));
	native_writer_destroy(writer);
	struct trace *trace = NULL;
	assert_ok(trace_open_fd(fd, "native", (struct trace_options){ 0 }, &trace));
	return trace;
}

/* The writer chooses the pipe form for a file that is not empty. */
static void make_perf(bool pipe_form, struct buffer *out)
{
	struct trace *trace = make_trace();
	SCOPED(close_fd) int fd = memory_file("", pipe_form);
	assert_ok(perf_write_trace(trace, fd));
	assert_ok(file_read_at(fd, pipe_form, 1 << 16, out));
	trace_close(trace);
}

static void compress(const uint8_t *bytes, size_t size, struct buffer *out)
{
	size_t room = ZSTD_compressBound(size);
	out->len = ZSTD_compress(buffer_reserve(out, room), room, bytes, size, 1);
}

struct reading {
	size_t rows, wrong, notes;
};

static struct error *check_rows(void *context, const struct batch *batch)
{
	struct reading *reading = context;
	for (size_t row = 0; row < batch->rows; row++, reading->rows++)
		bits_for_each(column, batch->columns & ~(BIT(COL_MODE) | BIT(COL_CHAIN)))
			reading->wrong += batch->col[column][row] != reading->rows + column;
	return NULL;
}

static struct reading read_bytes(const uint8_t *bytes, size_t size)
{
	struct reading reading = { 0 };
	SCOPED(notes_deinit) struct notes notes = { 0 };
	struct trace *trace = NULL;
	struct error *err = trace_open_fd(memory_file(bytes, size), "test",
					  (struct trace_options){ .notes = &notes }, &trace);
	if (!err)
		assert_ok(trace_scan(trace, ALL_COLUMNS, check_rows, &reading));
	reading.notes = notes.set.strings.len + (err != NULL);
	error_free(err);
	trace_close(trace);
	return reading;
}

static void torment(struct buffer *file, bool knows_its_size)
{
	struct reading reading = { 0 };
	for (size_t size = 0, before = 0; size <= file->len; size++, before = reading.rows) {
		reading = read_bytes(file->data, size);
		assert_between(reading.rows, before, SAMPLES);
		assert_int_equal(reading.wrong, 0);
		assert_true(reading.notes || size == file->len || !knows_its_size);
	}
	assert_int_equal(reading.rows, SAMPLES);
	assert_int_equal(reading.notes, 0);
	for (size_t at = 0; at < file->len; at++) {
		uint8_t kept = file->data[at];
		file->data[at] = kept ? 0 : 0xff;
		assert_true(read_bytes(file->data, file->len).rows <= SAMPLES + 1);
		file->data[at] = kept;
	}
}

TEST(everything_written_is_read_back)
{
	for (int pipe_form = 0; pipe_form < 2; pipe_form++) {
		SCOPED(buffer_deinit) struct buffer file = { 0 };
		make_perf(pipe_form, &file);
		struct trace *trace = NULL;
		assert_ok(trace_open_fd(memory_file(file.data, file.len), "test",
					(struct trace_options){ 0 }, &trace));
		assert_present(trace);
		const struct sideband *sideband = &trace->sideband;
		assert_true(sideband->events.at[0].columns & BIT(COL_MMCRA));
		assert_string_equal(sideband->mappings.at[0].build_id, "abcdef");
		assert_int_equal(sideband->tasks.at[0].change, TASK_EXEC);
		assert_int_equal(sideband->cpus.at[0].node, VALUE_UNKNOWN);
		assert_int_equal(sideband->cpus.at[1].node, 2);
		assert_int_equal(sideband_losses(sideband, LOSS_RING), 5);
		trace_close(trace);
		torment(&file, !pipe_form);
	}
}

TEST(compressed_records)
{
	SCOPED(buffer_deinit) struct buffer plain = { 0 };
	SCOPED(buffer_deinit) struct buffer packed = { 0 };
	SCOPED(buffer_deinit) struct buffer file = { 0 };
	make_perf(true, &plain);
	buffer_put(&file, plain.data, PERF_PIPE_HEADER_BYTES);
	compress(plain.data + file.len, plain.len - file.len, &packed);
	for (size_t at = 0; at < packed.len; at += PIECE) {
		bool second = at / PIECE % 2;
		size_t size = MIN(PIECE, packed.len - at);
		size_t start = perf_begin_record(
			&file, second ? RECORD_COMPRESSED2 : RECORD_COMPRESSED, 0);
		if (second)
			buffer_put_le(&file, size, sizeof(uint64_t));
		buffer_put(&file, packed.data + at, size);
		buffer_fill(&file, 0, second ? -size % sizeof(uint64_t) : 0);
		perf_end_record(&file, start);
	}
	torment(&file, true);
}

TEST(compressed_whole)
{
	SCOPED(buffer_deinit) struct buffer plain = { 0 };
	SCOPED(buffer_deinit) struct buffer file = { 0 };
	make_perf(false, &plain);
	compress(plain.data, plain.len, &file);
	torment(&file, true);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(everything_written_is_read_back),
		cmocka_unit_test(compressed_records),
		cmocka_unit_test(compressed_whole),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
