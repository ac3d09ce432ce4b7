/* A made-up trace that goes on and on, followed as top does it. */
#include <sys/mman.h>
#include <unistd.h>

#include "base/file.h"
#include "fmt/native/stream.h"
#include "fmt/native/writer.h"
#include "report/live/picture.h"
#include "report/live/window.h"
#include "report/query/aggregate.h"
#include "tests/unit/unit.h"

#define SECOND UINT64_C(1000000000)
#define COLUMNS (BIT(COL_IP) | BIT(COL_PID) | BIT(COL_TID) | BIT(COL_TIME) | BIT(COL_ADDR))

enum { SERVER = 1, CHILDREN = 4, SAMPLES = 50, WINDOW = 10, DATA = 1 << 20, BLOCK = 64 };

struct rig {
	int fd;
	struct native_writer *writer;
	struct chunk_stream stream;
	struct window window;
	uint64_t next_pid;
};

static void rig_deinit(struct rig *rig)
{
	native_writer_destroy(rig->writer);
	close(rig->fd);
	chunk_stream_deinit(&rig->stream);
	window_deinit(&rig->window);
}

/* Passes on what has been written, so many bytes at a time. */
static void deliver(struct rig *rig, size_t step)
{
	SCOPED(buffer_deinit) struct buffer bytes = { 0 };
	assert_ok(file_read_at(rig->fd, 0, lseek(rig->fd, 0, SEEK_CUR), &bytes));
	lseek(rig->fd, 0, SEEK_SET);
	for (size_t at = 0; at < bytes.len; at += step) {
		buffer_put(&rig->stream.bytes, bytes.data + at, MIN(step, bytes.len - at));
		struct chunk chunk;
		struct cursor body;
		do {
			assert_ok(chunk_stream_next(&rig->stream, &chunk, &body));
			assert_ok(body.data ? window_add(&rig->window, &chunk, body) : NULL);
		} while (body.data);
	}
}

static void rig_init(struct rig *rig)
{
	*rig = (struct rig){ memfd_create("test", 0), .next_pid = 100 };
	rig->writer = native_writer_create(rig->fd);
	assert_ok(window_init(&rig->window, WINDOW * SECOND));
	SCOPED(sideband_deinit) struct sideband start = { .machine.arch = "x86_64" };
	vec_push(&start.events, (struct event){ "made-up", .provenance = FROM_SOFTWARE, COLUMNS });
	vec_push(&start.tasks, (struct task){ 0, TASK_NAME, SERVER, SERVER, .comm = "server" });
	vec_push(&start.mappings, (struct mapping){ 0, SERVER, DATA, DATA, .flags = MAPPING_READ,
						    .path = "/oldest" });
	assert_ok(native_write_sideband(rig->writer, &start));
}

/* Each child has a name, a file and a stack that no other has, and lives for three seconds. The
 * server starts a thread, maps some memory anew, and replaces a block. */
static void write_changes(struct rig *rig, uint64_t now)
{
	SCOPED(sideband_deinit) struct sideband out = { 0 };
	for (size_t i = 0; i < CHILDREN; i++) {
		uint64_t pid = rig->next_pid++;
		const char *name = arena_printf(&out.strings.arena, "/nowhere/%ju", (uintmax_t)pid);
		vec_push(&out.tasks, (struct task){ now, TASK_FORK, pid, pid, SERVER, SERVER, "" });
		vec_push(&out.tasks, (struct task){ now + 1, i % 2 ? TASK_EXEC : TASK_NAME, pid,
						    pid, .comm = name });
		vec_push(&out.tasks,
			 (struct task){ now + 3 * SECOND, TASK_EXIT, pid, pid, .comm = "" });
		vec_push(&out.mappings, (struct mapping){ now + 2, pid, pid << 24, DATA,
							  .flags = MAPPING_READ, .path = name });
		vec_push(&out.stack_frames, (struct stack_frame){ pid, 0, .ip = 0x1000 });
		vec_push(&out.allocations, (struct allocation){ now + 3, VALUE_UNKNOWN, pid,
								pid << 24, BLOCK, .stack = pid });
	}
	uint64_t tid = rig->next_pid++, block = BIT(40) + now / SECOND * BLOCK;
	vec_push(&out.mappings, (struct mapping){ now, SERVER, BIT(30), DATA,
						  .flags = MAPPING_WRITE, .path = "//anon" });
	vec_push(&out.tasks, (struct task){ now + 1, TASK_FORK, SERVER, tid, SERVER, SERVER, "" });
	vec_push(&out.tasks, (struct task){ now + 9, TASK_EXIT, SERVER, tid, .comm = "" });
	vec_push(&out.allocations,
		 (struct allocation){ now, VALUE_UNKNOWN, SERVER, .start = block - BLOCK });
	vec_push(&out.allocations,
		 (struct allocation){ now + 1, VALUE_UNKNOWN, SERVER, block, BLOCK, .stack = 1 });
	vec_push(&out.losses, (struct loss){ now, LOSS_RING, 1, 0 });
	assert_ok(native_write_sideband(rig->writer, &out));
}

static void write_samples(struct rig *rig, uint64_t now, size_t count)
{
	struct batch batch;
	batch_init(&batch, 0, COLUMNS, count);
	for (uint64_t i = 0; i < count; i++)
		batch_push(&batch, (uint64_t[COLUMN_COUNT]){ [COL_IP] = 0x1000,
							     [COL_PID] = SERVER,
							     [COL_TID] = SERVER,
							     [COL_TIME] = now + 10 + i,
							     [COL_ADDR] = DATA + i });
	assert_ok(native_write_batch(rig->writer, &batch));
	batch_deinit(&batch);
}

/* All that a refresh keeps, and all that it works on. */
enum size {
	TRACE_BYTES,
	CHUNKS,
	TASKS,
	MAPPINGS,
	BLOCKS,
	FRAMES,
	LOSSES,
	STRINGS,
	PENDING,
	BINARIES,
	SIZES
};

static void widen(size_t *most, const struct rig *rig, const struct picture *picture)
{
	const struct sideband *kept = &rig->window.sideband;
	const struct dataset *dataset = picture->app.dataset;
	const size_t now[SIZES] = { dataset->inputs.at[0].trace->bytes,
				    rig->window.chunks.len,
				    kept->tasks.len,
				    kept->mappings.len,
				    kept->allocations.len,
				    kept->stack_frames.len,
				    kept->losses.len,
				    kept->strings.strings.len,
				    rig->stream.bytes.cap,
				    binary_set_count(dataset->binaries) };
	for (size_t i = 0; i < SIZES; i++)
		most[i] = MAX(most[i], now[i]);
}

static void assert_shows(struct picture *picture, uint64_t samples)
{
	struct query query = { .keys = { &keys[KEY_COMM], &keys[KEY_OBJECT] }, .key_count = 2 };
	SCOPED(result_release) struct result *result = NULL;
	assert_ok(aggregate(picture->app.dataset, &query, &result));
	SCOPED(buffer_deinit) struct buffer label = { 0 };
	assert_int_equal(result_rows(result), 1);
	result_put_label(result, 0, 0, &label);
	result_put_label(result, 0, 1, &label);
	assert_string_equal(buffer_str(&label), "serveroldest");
	assert_int_equal(result_tally(result, 0).samples, samples);
}

static struct picture *picture_of(struct rig *rig, struct picture_source *source)
{
	struct picture *picture;
	assert_ok(picture_create(source, &rig->window, "made-up", &picture));
	picture_attach(picture, source);
	assert_ok(picture_prepare(picture));
	return picture;
}

static const struct settings settings = { .dataset.jobs = 1 };

TEST(nothing_grows_with_time)
{
	enum { EARLY = 200, ALL = 2000, BETWEEN = 5 };
	SCOPED(rig_deinit) struct rig rig;
	rig_init(&rig);
	SCOPED(picture_source_deinit) struct picture_source source = { .settings = &settings };
	size_t early[SIZES] = { 0 }, late[SIZES] = { 0 }, sets = 0;
	for (uint64_t second = 1; second <= ALL; second++) {
		write_changes(&rig, second * SECOND);
		write_samples(&rig, second * SECOND, SAMPLES);
		deliver(&rig, 1000);
		if (second % BETWEEN)
			continue;
		size_t known = source.cache ? binary_set_count(source.cache->binaries) : SIZE_MAX;
		struct picture *picture = picture_of(&rig, &source);
		sets += binary_set_count(source.cache->binaries) < known;
		assert_shows(picture, SAMPLES * MIN(second, WINDOW + 1));
		widen(second <= EARLY ? early : late, &rig, picture);
		picture_destroy(picture);
	}
	for (size_t i = 0; i < SIZES; i++)
		assert_between(late[i], 1, early[i] + early[i] / 10);
	assert_between(sets, 2, ALL / BETWEEN / 5);
	assert_int_equal(window_span(&rig.window) / SECOND, WINDOW);
}

TEST(nor_while_nobody_looks_and_no_samples_come)
{
	SCOPED(rig_deinit) struct rig rig;
	rig_init(&rig);
	for (uint64_t second = 1; second <= 1500; second++) {
		write_changes(&rig, second * SECOND);
		deliver(&rig, 1000);
		assert_true(rig.window.sideband.tasks.len < 4096);
	}
}

TEST(the_same_binaries_serve_again)
{
	SCOPED(rig_deinit) struct rig rig;
	rig_init(&rig);
	SCOPED(sideband_deinit) struct sideband kernel = { 0 };
	vec_push(&kernel.mappings,
		 (struct mapping){ 0, VALUE_UNKNOWN, BIT(63), DATA, BIT(63), MAPPING_KERNEL,
				   .path = "[kernel.kallsyms]_text" });
	assert_ok(native_write_sideband(rig.writer, &kernel));
	write_samples(&rig, SECOND, SAMPLES);
	deliver(&rig, 1);
	SCOPED(picture_source_deinit) struct picture_source source = { .settings = &settings };
	struct picture *first = picture_of(&rig, &source);
	size_t binaries = binary_set_count(first->app.dataset->binaries);
	struct picture *second = picture_of(&rig, &source);
	assert_ptr_equal(first->app.dataset->binaries, second->app.dataset->binaries);
	assert_int_equal(binary_set_count(second->app.dataset->binaries), binaries);
	picture_destroy(first);
	assert_shows(second, SAMPLES);
	picture_destroy(second);
}

TEST(a_flood_shortens_the_window)
{
	SCOPED(rig_deinit) struct rig rig;
	rig_init(&rig);
	for (uint64_t tenth = 1; tenth <= 12; tenth++) {
		write_samples(&rig, tenth * SECOND / 10, CHUNK_MAX_ROWS);
		deliver(&rig, 1 << 16);
	}
	assert_true(rig.window.has_slid);
	assert_int_equal(window_span(&rig.window) / (SECOND / 10), 7);
}

TEST(damage_is_passed_over)
{
	SCOPED(rig_deinit) struct rig rig;
	rig_init(&rig);
	assert_ok(file_write(rig.fd, "not the start of any chunk", 26));
	write_samples(&rig, SECOND, SAMPLES);
	deliver(&rig, 3);
	assert_int_equal(rig.stream.damaged_bytes, 26);
	assert_int_equal(rig.window.samples_seen, SAMPLES);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(nothing_grows_with_time),
		cmocka_unit_test(nor_while_nobody_looks_and_no_samples_come),
		cmocka_unit_test(the_same_binaries_serve_again),
		cmocka_unit_test(a_flood_shortens_the_window),
		cmocka_unit_test(damage_is_passed_over),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
