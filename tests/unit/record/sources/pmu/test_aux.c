/* An AUX area of Arm SPE, with the test in the kernel's place. */
#include <unistd.h>

#include "base/file.h"
#include "fmt/open.h"
#include "record/sources/pmu/aux.h"
#include "tests/unit/spe_packets.h"
#include "tests/unit/unit.h"

enum { AREA_BYTES = 256, CPU = 3 };

struct rig {
	struct perf_event_mmap_page control;
	uint8_t data[AREA_BYTES];
	struct aux aux;
	struct perf_decoder decoder;
	struct sink *sink;
	int fd;
};

/* The clock gives 2.5 ns a tick, and the positions are about to overflow. */
static int rig_create(void **state)
{
	struct rig *rig = *state = xcalloc(1, sizeof(*rig));
	rig->control = (struct perf_event_mmap_page){ .aux_size = AREA_BYTES,
						      .aux_head = -1000,
						      .aux_tail = -1000,
						      .time_mult = 5,
						      .time_shift = 1,
						      .time_zero = 7 };
	rig->control.cap_user_time_zero = 1;
	assert_ok(file_create_temp(&rig->fd));
	rig->sink = sink_create(rig->fd, -1, NULL, (struct stop_check){ 0 });
	size_t event = sink_add_event(rig->sink,
				      &(struct event){ .name = "spe", .columns = spe_columns(1) });
	perf_decoder_init(&rig->decoder);
	struct perf_layout layout = { .sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_TIME,
				      .sample_id_all = true };
	perf_decoder_add_event(&rig->decoder, &layout);
	aux_init(&rig->aux, &rig->control, rig->data,
		 (struct aux_owner){ .event = event, .cpu = CPU, .period = 1100 });
	return 0;
}

static int rig_destroy(void **state)
{
	struct rig *rig = *state;
	aux_deinit(&rig->aux);
	perf_decoder_deinit(&rig->decoder);
	sink_destroy(rig->sink);
	close(rig->fd);
	free(rig);
	return 0;
}

static void put_packets(struct rig *rig, struct cursor in)
{
	while (cursor_left(&in))
		rig->data[rig->control.aux_head++ % AREA_BYTES] = cursor_u8(&in);
}

/* Load number n is made at 7 + 10 n nanoseconds. */
static void put_load(struct rig *rig, uint64_t n)
{
	SCOPED(buffer_deinit) struct buffer stamp = { 0 };
	buffer_put_le(&stamp, 4 * n, sizeof(n));
	put_packets(rig, BYTES(PC "\x49\x00\x71"));
	put_packets(rig, cursor_le(stamp.data, stamp.len));
}

static void observe(struct rig *rig, uint32_t type, const uint64_t *body, size_t size)
{
	struct perf_record record = { type, 0, cursor_make(body, size, HOST_BIG_ENDIAN) };
	aux_observe(&rig->aux, &rig->decoder, &record);
}

static void observe_flags(struct rig *rig, uint64_t flags)
{
	uint64_t body[] = { 0, 0, flags, 0, 0 };
	observe(rig, PERF_RECORD_AUX, body, sizeof(body));
}

static enum aux_need drain(struct rig *rig)
{
	aux_mark(&rig->aux);
	enum aux_need need = aux_drain(&rig->aux, rig->sink);
	assert_int_equal(rig->control.aux_tail, rig->control.aux_head);
	return need;
}

static struct error *check_loads(void *context, const struct batch *batch)
{
	uint64_t *count = context;
	for (size_t row = 0; row < batch->rows; row++) {
		uint64_t n = ++*count;
		assert_int_equal(batch->col[COL_TIME][row], 7 + 10 * n);
		assert_int_equal(batch->col[COL_TID][row], n);
		assert_int_equal(batch->col[COL_CPU][row], CPU);
		assert_int_equal(batch->col[COL_PERIOD][row], 1024);
	}
	return NULL;
}

/* Thread n makes load n. Its switch record is there long before the packets are. */
static void test_area_wraps_and_threads_change(void **state)
{
	enum { LOADS = 100000 };
	struct rig *rig = *state;
	for (uint64_t n = 1; n <= LOADS; n++) {
		uint64_t body[] = { n << 32 | n, 5 + 10 * n };
		observe(rig, PERF_RECORD_SWITCH, body, sizeof(body));
		if (n % 7 == 0)
			assert_int_equal(drain(rig), AUX_NEEDS_ENABLE);
		put_load(rig, n);
		assert_true(rig->aux.schedule.turns.len < 10);
	}
	drain(rig);
	aux_settle(&rig->aux, rig->sink);
	struct sink_totals totals;
	assert_ok(sink_finish(rig->sink, &totals));
	assert_int_equal(totals.losses[LOSS_TRUNCATED], 0);
	struct trace *trace = NULL;
	assert_ok(trace_open_fd(dup(rig->fd), "replay", (struct trace_options){ 0 }, &trace));
	uint64_t count = 0;
	assert_ok(trace_scan(trace, ALL_COLUMNS, check_loads, &count));
	assert_int_equal(count, LOADS);
	trace_close(trace);
}

static void test_drain_stops_at_the_mark(void **state)
{
	struct rig *rig = *state;
	put_load(rig, 1);
	aux_mark(&rig->aux);
	uint64_t mark = rig->control.aux_head;
	put_load(rig, 2);
	aux_drain(&rig->aux, rig->sink);
	assert_int_equal(rig->control.aux_tail, mark);
	assert_int_equal(sink_batch(rig->sink, 0)->rows, 1);
}

static void test_truncation(void **state)
{
	struct rig *rig = *state;
	assert_int_equal(drain(rig), AUX_NEEDS_NOTHING);
	observe_flags(rig, PERF_AUX_FLAG_TRUNCATED);
	assert_int_equal(drain(rig), AUX_NEEDS_RESTART);
	assert_int_equal(drain(rig), AUX_NEEDS_NOTHING);

	/* The ring's reader counts this cut, so the decoder must not count it again. */
	put_packets(rig, BYTES(PC "\x49\x00"));
	observe_flags(rig, PERF_AUX_FLAG_TRUNCATED | PERF_AUX_FLAG_PARTIAL);
	assert_int_equal(drain(rig), AUX_NEEDS_RESTART);
	put_load(rig, 1);
	drain(rig);
	assert_int_equal(sideband_losses(sink_sideband(rig->sink), LOSS_TRUNCATED), 0);

	/* Nothing tells of these: a head that makes no sense, and a last record without an end. */
	rig->control.aux_head += AREA_BYTES + 1;
	drain(rig);
	put_packets(rig, BYTES(PC));
	drain(rig);
	aux_settle(&rig->aux, rig->sink);
	assert_int_equal(sideband_losses(sink_sideband(rig->sink), LOSS_TRUNCATED), 2);
	assert_int_equal(sink_batch(rig->sink, 0)->rows, 1);
}

/* A file stands in for the event's descriptor. */
static void test_area_lies_behind_the_ring(void **state)
{
	struct rig *rig = *state;
	size_t page = sysconf(_SC_PAGESIZE);
	SCOPED(close_fd) int fd = -1;
	assert_ok(file_create_temp(&fd));
	assert_int_equal(ftruncate(fd, 7 * page), 0);
	struct cursor load = BYTES(GUEST_LOAD);
	assert_int_equal(pwrite(fd, load.data, load.size, 5 * page), load.size);
	SCOPED(ring_unmap) struct ring ring = { 0 };
	assert_int_equal(ring_map(&ring, fd, 4 * page, true), 0);
	SCOPED(aux_deinit) struct aux aux = { 0 };
	assert_int_equal(aux_map(&aux, &ring, fd, 2 * page, (struct aux_owner){ 0 }), 0);
	assert_int_equal(ring.control->aux_offset, 5 * page);
	assert_int_equal(ring.control->aux_size, 2 * page);
	ring.control->aux_head = load.size;
	aux_mark(&aux);
	aux_drain(&aux, rig->sink);
	assert_int_equal(sink_batch(rig->sink, 0)->col[COL_WEIGHT1][0], 13);
	assert_int_equal(sink_batch(rig->sink, 0)->col[COL_TIME][0], VALUE_UNKNOWN);
}

#define WITH_RIG(test) cmocka_unit_test_setup_teardown(test, rig_create, rig_destroy)

int main(void)
{
	const struct CMUnitTest tests[] = {
		WITH_RIG(test_area_wraps_and_threads_change),
		WITH_RIG(test_drain_stops_at_the_mark),
		WITH_RIG(test_truncation),
		WITH_RIG(test_area_lies_behind_the_ring),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
