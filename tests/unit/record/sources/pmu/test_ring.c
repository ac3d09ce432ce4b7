/* Recording with the test in the kernel's place: replayed rings. */

#include <unistd.h>

#include "base/file.h"
#include "fmt/open.h"
#include "fmt/perf_abi/abi.h"
#include "record/sources/pmu/collect.h"
#include "record/sources/pmu/plan.h"
#include "tests/unit/unit.h"

enum { RING_BYTES = 256, EVENT_ID = 77 };

/* A ring of page faults, a sink, and the file behind it. */
struct rig {
	struct perf_event_mmap_page control;
	uint8_t data[RING_BYTES];
	struct collector collector;
	struct perf_decoder decoder;
	struct sink *sink;
	int fd;
};

static struct error *make_plan(const char *events, struct plan *plan)
{
	struct sample_options sampling = { .events = { .at = &events, .len = 1 } };
	static const struct machine_options machine;
	static const struct target target;
	return plan_make(&(struct pmu_options){ &machine, &target, .sampling = &sampling }, plan);
}

static int rig_create(void **state)
{
	struct rig *rig = *state = xcalloc(1, sizeof(*rig));
	rig->collector.ring =
		(struct ring){ .control = &rig->control, .data = rig->data, .size = RING_BYTES };
	assert_ok(file_create_temp(&rig->fd));
	rig->sink = sink_create(rig->fd, -1, NULL, (struct stop_check){ 0 });
	SCOPED(plan_deinit) struct plan plan = { 0 };
	assert_ok(make_plan("page-faults", &plan));
	plan.events.at->attr.sample_type &= ~SAMPLE_CGROUP;
	struct perf_layout layout = planned_layout(plan.events.at);
	struct event event = planned_description(plan.events.at);
	perf_decoder_init(&rig->decoder);
	perf_decoder_add_event(&rig->decoder, &layout);
	perf_decoder_add_id(&rig->decoder, EVENT_ID, sink_add_event(rig->sink, &event));
	return 0;
}

static int rig_destroy(void **state)
{
	struct rig *rig = *state;
	sink_destroy(rig->sink);
	perf_decoder_deinit(&rig->decoder);
	buffer_deinit(&rig->collector.ring.joined);
	close(rig->fd);
	free(rig);
	return 0;
}

static void put_bytes(struct rig *rig, const void *bytes, size_t size)
{
	for (size_t i = 0; i < size; i++)
		memcpy(&rig->data[rig->control.data_head++ % RING_BYTES], (const char *)bytes + i,
		       1);
}

static void put_record(struct rig *rig, uint32_t type, const uint64_t *body, size_t size)
{
	struct perf_event_header header = { type, PERF_RECORD_MISC_USER, sizeof(header) + size };
	put_bytes(rig, &header, sizeof(header));
	put_bytes(rig, body, size);
}

/* Sample number n has the address n, and the instruction ~n. */
static void put_sample(struct rig *rig, uint64_t n)
{
	uint64_t body[] = { EVENT_ID, ~n, 0, 0, n, 0 }; /* id, ip, thread, time, address, CPU */
	put_record(rig, PERF_RECORD_SAMPLE, body, sizeof(body));
}

static void put_lost(struct rig *rig, uint64_t count)
{
	uint64_t body[] = { EVENT_ID, count, 0, 0, 0, EVENT_ID }; /* then thread, time, CPU, id */
	put_record(rig, PERF_RECORD_LOST, body, sizeof(body));
}

static struct error *drain(struct rig *rig)
{
	struct error *err = collector_drain(&rig->collector, &rig->decoder, rig->sink);
	assert_int_equal(rig->control.data_tail, rig->control.data_head);
	return err;
}

static struct error *check_sequence(void *context, const struct batch *batch)
{
	uint64_t *next = context;
	for (size_t row = 0; row < batch->rows; row++, ++*next) {
		assert_int_equal(batch->col[COL_ADDR][row], *next);
		assert_int_equal(batch->col[COL_IP][row], ~*next);
	}
	return NULL;
}

static void assert_trace(struct rig *rig, uint64_t samples, uint64_t lost)
{
	struct sink_totals totals;
	assert_ok(sink_finish(rig->sink, &totals));
	assert_int_equal(totals.samples, samples);
	assert_int_equal(totals.losses[LOSS_RING], lost);
	struct trace *trace = NULL;
	assert_ok(trace_open_fd(dup(rig->fd), "replay", (struct trace_options){ 0 }, &trace));
	assert_present(trace);
	uint64_t found = 0;
	assert_ok(trace_scan(trace, ALL_COLUMNS, check_sequence, &found));
	assert_int_equal(found, samples);
	assert_int_equal(sideband_losses(&trace->sideband, LOSS_RING), lost);
	assert_int_equal(trace->bytes, totals.bytes);
	trace_close(trace);
}

/* Records of 56 bytes meet the ring's end at every offset. The run also overflows the positions,
 * and fills several batches. */
static void test_wrapping(void **state)
{
	enum { SAMPLES = 200000 };
	struct rig *rig = *state;
	rig->control.data_head = rig->control.data_tail = (uint64_t)-4096;
	for (uint64_t n = 0; n < SAMPLES; n++) {
		put_sample(rig, n);
		if (n % 4 == 3)
			assert_ok(drain(rig));
	}
	assert_trace(rig, SAMPLES, 0);
}

static void test_losses_count_once(void **state)
{
	struct rig *rig = *state;
	put_lost(rig, 5);
	put_sample(rig, 0);
	put_lost(rig, 7);
	assert_ok(drain(rig));
	collector_settle(&rig->collector, 0, rig->sink); /* a kernel without totals */
	collector_settle(&rig->collector, 12, rig->sink);
	assert_int_equal(sideband_losses(sink_sideband(rig->sink), LOSS_RING), 12);
	collector_settle(&rig->collector, 20, rig->sink);
	assert_trace(rig, 1, 20);
}

/* POWER's driver adds the samples that it finds invalid to the descriptor's total. */
static void test_a_ring_with_room_is_not_blamed(void **state)
{
	struct rig *rig = *state;
	rig->collector.ring.size = 1 << 20;
	put_sample(rig, 0);
	assert_ok(drain(rig));
	collector_settle(&rig->collector, 3, rig->sink);
	assert_int_equal(sideband_losses(sink_sideband(rig->sink), LOSS_SAMPLES), 3);
	assert_trace(rig, 1, 0);
}

static void test_throttling_and_dropped_samples(void **state)
{
	struct rig *rig = *state;
	uint64_t pause[] = { 0, EVENT_ID, EVENT_ID, 0, 0, 0, EVENT_ID };
	uint64_t dropped[] = { 9, 0, 0, 0, EVENT_ID };
	put_record(rig, PERF_RECORD_THROTTLE, pause, sizeof(pause));
	put_record(rig, PERF_RECORD_UNTHROTTLE, pause, sizeof(pause));
	put_record(rig, PERF_RECORD_LOST_SAMPLES, dropped, sizeof(dropped));
	assert_ok(drain(rig));
	struct sink_totals totals;
	assert_ok(sink_finish(rig->sink, &totals));
	assert_int_equal(totals.losses[LOSS_THROTTLE], 1);
	assert_int_equal(totals.losses[LOSS_SAMPLES], 9);
	assert_int_equal(totals.losses[LOSS_RING], 0);
}

static void test_broken_records(void **state)
{
	static const uint16_t sizes[] = { 0, 4, 16, RING_BYTES + 8 };
	struct rig *rig = *state;
	for (size_t i = 0; i < ARRAY_LEN(sizes); i++) {
		put_sample(rig, i);
		struct perf_event_header header = { PERF_RECORD_SAMPLE, 0, sizes[i] };
		put_bytes(rig, &header, sizeof(header));
		assert_fails(drain(rig), "broken record");
	}
	put_record(rig, PERF_RECORD_SAMPLE, &(uint64_t){ EVENT_ID }, sizeof(uint64_t));
	assert_fails(drain(rig), "cannot read");
	assert_trace(rig, ARRAY_LEN(sizes), 0);
}

TEST(test_plan)
{
	SCOPED(plan_deinit) struct plan plan = { 0 };
	assert_ok(make_plan("faults:u,cycles", &plan));
	assert_int_equal(plan.events.len, 2);
	const struct perf_event_attr *faults = &plan.events.at[0].attr;
	const struct perf_event_attr *cycles = &plan.events.at[1].attr;
	assert_true(faults->type == 1 && faults->config == 2 && faults->sample_period == 1);
	assert_true(faults->exclude_kernel && !faults->exclude_user && !faults->freq);
	assert_true(faults->sample_type & PERF_SAMPLE_ADDR);
	assert_false(faults->sample_type &
		     (PERF_SAMPLE_PERIOD | PERF_SAMPLE_DATA_SRC | PERF_SAMPLE_WEIGHT));
	assert_true(cycles->type == 0 && cycles->config == 0 && cycles->freq);
	assert_true(cycles->sample_type & PERF_SAMPLE_PERIOD);
	assert_true(faults->mmap2 && faults->mmap_data && faults->comm_exec && faults->task);
	assert_false(cycles->mmap || cycles->mmap2 || cycles->comm || cycles->task);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup_teardown(test_wrapping, rig_create, rig_destroy),
		cmocka_unit_test_setup_teardown(test_losses_count_once, rig_create, rig_destroy),
		cmocka_unit_test_setup_teardown(test_throttling_and_dropped_samples, rig_create,
						rig_destroy),
		cmocka_unit_test_setup_teardown(test_broken_records, rig_create, rig_destroy),
		cmocka_unit_test_setup_teardown(test_a_ring_with_room_is_not_blamed, rig_create,
						rig_destroy),
		cmocka_unit_test(test_plan),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
