/* The text of --cache, over the defaults. */
#include "record/sim/geometry.h"
#include "tests/unit/unit.h"

#define NO_SYSFS "/nonexistent"

static void check_text(const char *text, const char *expected)
{
	struct sim_geometry geometry;
	assert_ok(sim_geometry_choose(NO_SYSFS, text, &geometry));
	SCOPED(free_ptr) char *model = sim_geometry_format(&geometry);
	assert_string_equal(model, expected);
}

TEST(test_text_overrides_parts_and_reads_back)
{
	static const char *const cases[][2] = {
		{ NULL, "l1=32K:8,l2=512K:8,l3=32M:16,line=64" },
		{ "L1=48k:12, Line=128", "l1=48K:12,l2=512K:8,l3=32M:16,line=128" },
		{ "l2=1280KiB:10,l3=0", "l1=32K:8,l2=1280K:10,l3=0,line=64" },
		{ "l1=192,l3=1g", "l1=192:3,l2=512K:8,l3=1G:16,line=64" },
	};
	for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
		check_text(cases[i][0], cases[i][1]);
		check_text(cases[i][1], cases[i][1]);
	}
}

TEST(test_bad_text_is_named)
{
	static const char *const cases[][2] = {
		{ "l4=1M", "--cache l4=1M: expected" },
		{ "l1", "expected" },
		{ "l1=", "the size" },
		{ "l3=5G", "at most 4G" },
		{ "l1=32K:0", "the ways" },
		{ "l1=32K:8:1", "the ways" },
		{ "l1=0", "only l2 and l3" },
		{ "l2=100", "whole number of 64-byte lines" },
		{ "l1=32K:7", "sets of 7 ways" },
		{ "line=48", "power of two" },
	};
	struct sim_geometry geometry;
	for (size_t i = 0; i < ARRAY_LEN(cases); i++)
		assert_fails(sim_geometry_choose(NO_SYSFS, cases[i][0], &geometry), cases[i][1]);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_text_overrides_parts_and_reads_back),
		cmocka_unit_test(test_bad_text_is_named),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
