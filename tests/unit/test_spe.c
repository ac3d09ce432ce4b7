/* Arm SPE: its packets, what they mean, and an AUX area with the test in the kernel's place. */
#include <unistd.h>

#include "base/file.h"
#include "decode/level/data_src.h"
#include "fmt/open.h"
#include "record/sources/pmu/aux.h"
#include "tests/unit/unit.h"

enum { NEOVERSE_N1 = 0x413fd0c1, AREA_BYTES = 256, CPU = 3 };

/* Real packets from public posts. The first post leaves out the PC. */
#define ALTRA_TAIL                                                                             \
	"\x49\x00\x52\x1e\x03\x99\x51\x01\x98\xf5\x01\xb2\x50\x9e\xd7\xf1\x3e\x40\xff\x00"     \
	"\x9a\x01\x00\xb3\x50\x9e\xd7\x71\x3f\x40\x00\x80\x43\x0c\x00\x00\x71\xb3\x9a\xe9\xbd" \
	"\x3e\x07\x00\x00"
#define PC "\xb0\xf4\xd3\x29\x10\x00\x80\xff\xa0"
#define GUEST_LOAD                                                                            \
	PC "\x99\x0b\x00\x98\x0d\x00\x52\x16\x00\x49\x00\xb2\xd0\x40\xd8\x70\x00\x00\xff\x00" \
	   "\x9a\x01\x00\x00\x00\x00\x71\xa5\x1f\xb3\x20\x14\x00\x00\x00"
#define GUEST_OTHER                                                                        \
	"\xb0\x7c\xf9\x29\x10\x00\x80\xff\xa0\x99\x02\x00\x98\x03\x00\x52\x02\x00\x48\x00" \
	"\x00\x00\x00\x71\xef\x1f\xb3\x20\x14\x00\x00\x00"
#define BYTES(literal) cursor_le(literal, sizeof(literal) - 1)

struct decoded {
	uint64_t rows[4][COLUMN_COUNT];
	size_t count, damage;
};

/* Feeds the decoder `step` bytes at a time. */
static struct decoded decode(struct cursor in, size_t step)
{
	SCOPED(schedule_deinit) struct schedule schedule;
	schedule_init(&schedule);
	struct spe_setup setup = { .midr = NEOVERSE_N1,
				   .tid = VALUE_UNKNOWN,
				   .clock = { .mult = 1 },
				   .schedule = &schedule };
	struct decoded out = { 0 };
	struct spe_stream stream = { 0 };
	while (cursor_left(&in)) {
		struct cursor piece = cursor_slice(&in, MIN(step, cursor_left(&in)));
		for (struct spe_record record; spe_stream_next(&stream, &piece, &record);)
			out.count += spe_sample(&setup, &record, out.rows[MIN(out.count, 3)]);
		assert_int_equal(stream.position, in.pos);
	}
	spe_stream_restart(&stream, 0);
	out.damage = stream.damage;
	return out;
}

TEST(test_real_packets_in_pieces_of_every_size)
{
	struct cursor in = BYTES(GUEST_LOAD GUEST_OTHER PC ALTRA_TAIL);
	for (size_t step = 1; step <= in.size; step++) {
		struct decoded out = decode(in, step);
		assert_int_equal(out.count, 2);
		assert_int_equal(out.damage, 0);
		const uint64_t *guest = out.rows[0], *altra = out.rows[1];
		assert_int_equal(guest[COL_IP], 0xffff80001029d3f4);
		assert_int_equal(guest[COL_MODE], MODE_KERNEL);
		assert_int_equal(guest[COL_ADDR], 0xffff000070d840d0);
		assert_int_equal(guest[COL_PHYS_ADDR], VALUE_UNKNOWN);
		assert_int_equal(guest[COL_WEIGHT1], 13);
		assert_int_equal(guest[COL_TIME], 86447955877);
		assert_int_equal(guest[COL_TID], VALUE_UNKNOWN);
		assert_int_equal(guest[COL_DATA_SRC], 0x268080142); /* load, L1 hit, TLB hit */
		assert_int_equal(altra[COL_ADDR], 0xffff403ef1d79e50);
		assert_int_equal(altra[COL_PHYS_ADDR], 0x403f71d79e50);
		assert_int_equal(altra[COL_WEIGHT1], 501);
		assert_int_equal(altra[COL_TIME], 7966055570099);
		assert_int_equal(altra[COL_DATA_SRC], 0x8668000842); /* load, L3 hit, peer */
	}
}

TEST(test_each_designer_numbers_the_sources)
{
	static const struct {
		uint64_t midr, source;
		const char *meaning;
	} cases[] = {
		{ 0x410fd840, 8, "load, L2 hit, snoop None" },	       /* Neoverse V3 */
		{ 0x410fd850, 14, "load, Local RAM hit, snoop None" }, /* Cortex-X925 */
		{ 0xc00fac40, 8, "load, L1 hit, snoop None" },	       /* AmpereOne */
		{ 0xc00fac40, 7, "load, Local RAM hit, snoop None" },
		{ 0x480fd060, 8, "load, Local RAM hit, snoop None" }, /* HIP12 */
		{ 0x480fd060, 7, "load, Remote cache hit, snoop HitM or Peer" },
		{ 0x480fd060, 9, "load, Remote RAM hit, snoop None" },
		{ 0x480fd060, 13, "load, I/O hit, snoop None" },
		{ 0x480fd060, 19, "load, N/A" },
		{ 0x480fd0c0, 8, "load, N/A" }, /* N1's part number, but not Arm's */
	};
	SCOPED(schedule_deinit) struct schedule schedule;
	schedule_init(&schedule);
	for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
		struct spe_setup setup = { .midr = cases[i].midr, .schedule = &schedule };
		struct spe_record load = {
			.present = BIT(SPE_OPERATION) | BIT(SPE_SOURCE),
			.field = { [SPE_OPERATION] = 0x100, [SPE_SOURCE] = cases[i].source }
		};
		uint64_t values[COLUMN_COUNT];
		assert_true(spe_sample(&setup, &load, values));
		SCOPED(buffer_deinit) struct buffer text = { 0 };
		data_src_describe(values[COL_DATA_SRC] | PERF_MEM_S(LOCK, NA), 0, &text);
		assert_string_equal(buffer_str(&text), cases[i].meaning);
	}
}

TEST(test_extended_headers_and_alignment)
{
	/* Counter 8, which is not the total; the total, in the long form; alignment to 32 bytes. */
	struct cursor in = BYTES(PC "\x21\x98\x07\x00\x20\x98\x2a\x00\x24\x00"
				    "\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff"
				    "\x49\x00\x72\x02\x00\x00\x00\x00\x00\x00\x00\x01");
	for (size_t step = 1; step <= in.size; step++) {
		struct decoded out = decode(in, step);
		assert_int_equal(out.count, 1);
		assert_int_equal(out.damage, 0);
		assert_int_equal(out.rows[0][COL_WEIGHT1], 42);
		assert_int_equal(out.rows[0][COL_TIME], VALUE_UNKNOWN);
	}
}

TEST(test_damage_costs_one_record)
{
	const struct cursor cases[] = {
		BYTES("\xff\xfe\x01\xfd" GUEST_LOAD),	     /* no packets */
		BYTES(PC "\x49\x01\x2f\x33\x01" GUEST_LOAD), /* a bad extended header */
		BYTES(PC "\x49\x01\x00\x00" GUEST_LOAD),     /* no end */
		BYTES(PC "\x49\x01\x49\x01\x01" GUEST_LOAD), /* a field twice */
		BYTES(ALTRA_TAIL GUEST_LOAD),		     /* no start */
		BYTES(GUEST_LOAD "\xb0\x01"),		     /* cut in a packet */
	};
	for (size_t i = 0; i < ARRAY_LEN(cases); i++)
		for (size_t step = 1; step <= cases[i].size; step++) {
			struct decoded out = decode(cases[i], step);
			assert_int_equal(out.count, 1);
			assert_int_equal(out.damage, 1);
			assert_int_equal(out.rows[0][COL_WEIGHT1], 13);
		}
}

TEST(test_noise_decodes_alike_however_it_is_cut)
{
	static const uint8_t likely[] = { 0, 1, 0x20, 0x22, 0x49, 0x71, 0x98, 0xb0, 0xb0, 0xb2 };
	static uint8_t noise[1 << 16];
	for (size_t i = 0; i < sizeof(noise); i++) {
		uint64_t random = hash_mix(hash_mix(1, i), i);
		noise[i] = random % 8 ? likely[(random >> 8) % sizeof(likely)] : random >> 8;
	}
	struct decoded whole = decode(cursor_le(noise, sizeof(noise)), sizeof(noise));
	assert_true(whole.damage > 0);
	for (size_t step = 1; step < 14; step++) {
		struct decoded cut = decode(cursor_le(noise, sizeof(noise)), step);
		assert_memory_equal(&cut, &whole, sizeof(whole));
	}
}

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
	rig->sink = sink_create(rig->fd, NULL);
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

static bool drain(struct rig *rig)
{
	aux_mark(&rig->aux);
	bool resume = aux_drain(&rig->aux, rig->sink);
	assert_int_equal(rig->control.aux_tail, rig->control.aux_head);
	return resume;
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
			assert_true(drain(rig));
		put_load(rig, n);
		assert_true(rig->aux.schedule.turns.len < 10);
	}
	drain(rig);
	aux_settle(&rig->aux, rig->sink);
	struct sink_totals totals;
	assert_ok(sink_finish(rig->sink, &totals));
	assert_int_equal(totals.losses[LOSS_TRUNCATED], 0);
	struct trace *trace = NULL;
	assert_ok(trace_open_fd(dup(rig->fd), "replay", NULL, &trace));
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
	assert_false(drain(rig));
	observe_flags(rig, PERF_AUX_FLAG_TRUNCATED);
	assert_true(drain(rig));
	assert_false(drain(rig));

	/* The ring's reader counts this cut, so the decoder must not count it again. */
	put_packets(rig, BYTES(PC "\x49\x00"));
	observe_flags(rig, PERF_AUX_FLAG_TRUNCATED | PERF_AUX_FLAG_PARTIAL);
	assert_true(drain(rig));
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
	assert_int_equal(ring_map(&ring, fd, 4 * page), 0);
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
		cmocka_unit_test(test_real_packets_in_pieces_of_every_size),
		cmocka_unit_test(test_extended_headers_and_alignment),
		cmocka_unit_test(test_damage_costs_one_record),
		cmocka_unit_test(test_noise_decodes_alike_however_it_is_cut),
		WITH_RIG(test_area_wraps_and_threads_change),
		WITH_RIG(test_drain_stops_at_the_mark),
		WITH_RIG(test_truncation),
		WITH_RIG(test_area_lies_behind_the_ring),
		cmocka_unit_test(test_each_designer_numbers_the_sources),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
