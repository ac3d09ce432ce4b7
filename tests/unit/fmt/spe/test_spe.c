/* Arm SPE: its packets, and what they mean. */
#include "base/hash.h"
#include "decode/level/data_src.h"
#include "fmt/perf_abi/abi.h"
#include "fmt/spe/sample.h"
#include "tests/unit/spe_packets.h"
#include "tests/unit/unit.h"

enum { NEOVERSE_N1 = 0x413fd0c1 };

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

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_real_packets_in_pieces_of_every_size),
		cmocka_unit_test(test_extended_headers_and_alignment),
		cmocka_unit_test(test_damage_costs_one_record),
		cmocka_unit_test(test_noise_decodes_alike_however_it_is_cut),
		cmocka_unit_test(test_each_designer_numbers_the_sources),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
