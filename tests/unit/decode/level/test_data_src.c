#include "decode/level/data_src.h"
#include "tests/unit/unit.h"

#define FLAGS(bits) ((uint64_t)(bits) << 5)
#define NUMBER(n) ((uint64_t)(n) << 33)
#define HOPS(n) ((uint64_t)((n) + 1) << 43)
#define REMOTE BIT(37)
#define LOAD_HIT 0x42

TEST(test_each_level_has_one_name)
{
	static const struct {
		uint64_t raw;
		const char *name;
	} cases[] = {
		{ 0x142, "L1 hit" },
		{ 0x182, "L1 miss" },
		{ 0x442, "L2 hit" },
		{ LOAD_HIT | NUMBER(2), "L2 hit" },
		{ 0x442 | NUMBER(2), "L2 hit" },
		{ 0x442 | NUMBER(15), "L2 hit" },
		{ 0x242, "LFB/MAB hit" },
		{ LOAD_HIT | NUMBER(12), "LFB/MAB hit" },
		{ 0x82 | NUMBER(3), "L3 miss" },
		{ LOAD_HIT | NUMBER(4), "L4 hit" },
		{ LOAD_HIT | NUMBER(5), "L2 MHB hit" },
		{ LOAD_HIT | NUMBER(6), "Memory-side cache hit" },
		{ LOAD_HIT | NUMBER(7), "L0 hit" },
		{ 0x1042, "Local RAM hit" },
		{ LOAD_HIT | NUMBER(13), "Local RAM hit" },
		{ LOAD_HIT | NUMBER(13) | REMOTE, "Remote RAM hit" },
		{ 0x2042, "Remote RAM (1 hop) hit" },
		{ 0x4042, "Remote RAM (2 hops) hit" },
		{ LOAD_HIT | NUMBER(13) | REMOTE | HOPS(2), "Remote RAM (2 hops) hit" },
		{ 0x2042 | NUMBER(3) | REMOTE, "Remote RAM (1 hop) hit" }, /* Intel's source 0x0b */
		{ 0x8042 | NUMBER(3) | REMOTE, "Remote cache (1 hop) hit" },
		{ 0x442 | NUMBER(2) | REMOTE | HOPS(0), "Remote cache (0 hops) hit" }, /* POWER */
		{ LOAD_HIT | NUMBER(11) | REMOTE, "Remote cache hit" },
		{ 0x8842 | NUMBER(11) | HOPS(0), "Any cache hit" }, /* AMD before Zen 4 */
		{ 2 | NUMBER(14), "PMEM hit" },			    /* Zen 4 sets no HIT */
		{ 2 | NUMBER(9) | REMOTE | HOPS(1), "Remote CXL (1 hop) hit" },
		{ LOAD_HIT | FLAGS(0x1000) | NUMBER(15), "I/O hit" },
		{ LOAD_HIT | FLAGS(0x2000), "Uncached hit" },
		{ LOAD_HIT | NUMBER(8), "Uncached hit" },
		{ 0, "N/A" },
		{ 0x20, "N/A" },
		{ DATA_SRC_NOTHING, "N/A" },
		{ 0x1c2, "N/A" }, /* both hit and miss */
	};
	for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
		SCOPED(buffer_deinit) struct buffer name = { 0 };
		place_put_name(data_src_place(cases[i].raw), &name);
		assert_string_equal(buffer_str(&name), cases[i].name);
	}
}

TEST(test_a_miss_is_not_served_by_its_level)
{
	assert_int_equal(place_tier(data_src_place(0x142)), TIER_L1);
	assert_int_equal(place_tier(data_src_place(0x182)), TIER_MISS);
}

TEST(test_every_other_field_is_described)
{
	static const struct {
		uint64_t raw;
		const char *text;
	} cases[] = {
		{ 0x442, "load, L2 hit" },
		{ DATA_SRC_NOTHING, "N/A" },
		{ 0x200142 | NUMBER(1), "load, L1 hit, snoop Hit" }, /* POWER tells of no locks */
		{ 0x68100142, "load, L1 hit, snoop None, locked No, TLB L1 or L2 hit" },
		{ 0x184 | BIT(25) | (uint64_t)0x24 << 26,
		  "store, L1 miss, locked Yes, TLB Walker miss" },
		{ 0x842 | BIT(23) | BIT(24) | BIT(39), "load, L3 hit, snoop HitM or Peer" },
		{ 0x142 | (uint64_t)6 << 40, "load, L1 hit, blocked by Data Addr" },
		{ 0x1042 | (uint64_t)9 << 46, "load, Local RAM hit, region MEM1" },
		{ 0x142 | (uint64_t)7 << 43 | (uint64_t)31 << 46,
		  "load, L1 hit" }, /* reserved values */
	};
	for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
		SCOPED(buffer_deinit) struct buffer text = { 0 };
		data_src_describe(cases[i].raw, 0, &text);
		assert_string_equal(buffer_str(&text), cases[i].text);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_each_level_has_one_name),
		cmocka_unit_test(test_a_miss_is_not_served_by_its_level),
		cmocka_unit_test(test_every_other_field_is_described),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
