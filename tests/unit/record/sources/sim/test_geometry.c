/* The text of --cache, over the defaults. */
#include "record/sources/sim/geometry.h"
#include "tests/unit/unit.h"

#define NO_SYSFS "/nonexistent"

static void check_text(const char *text, const char *expected)
{
	struct sim_geometry geometry;
	assert_ok(sim_geometry_choose(NO_SYSFS, &(struct sim_options){ .cache = text }, &geometry));
	SCOPED(free_ptr) char *model = sim_geometry_format(&geometry);
	assert_non_null(strstr(model, expected));

	struct sim_geometry again;
	assert_ok(sim_geometry_choose(NO_SYSFS, &(struct sim_options){ .cache = model }, &again));
	SCOPED(free_ptr) char *model_again = sim_geometry_format(&again);
	assert_string_equal(model, model_again);
}

TEST(test_text_overrides_parts_and_reads_back)
{
	static const char *const cases[][2] = {
		{ NULL, "l1=32K:8,l2=512K:8,l3=32M:16,line=64" },
		{ "L1=48k:12, Line=128", "l1=48K:12,l2=512K:8,l3=32M:16,line=128" },
		{ "l2=1280KiB:10,l3=0", "l1=32K:8,l2=1280K:10,l3=0,line=64" },
		{ "l1=192,l3=1g", "l1=192:3,l2=512K:8,l3=1G:16,line=64" },
		{ "latency=3:10:40:200,TLB2=0,prefetch=OFF",
		  "latency=3:10:40:200,remote=400,contended=120,tlb1=64:4,tlb2=0," },
		{ "prefetch=0,page=2M,nodes=2", "page=2M,prefetch=off,cores=64,nodes=2," },
		{ "skylake", "mhz=2700" },
		{ "icelake", "mhz=2900" },
		{ "sapphirerapids", "mhz=2800" },
		{ "zen4", "mhz=3300" },
		{ "graviton3", "mhz=2600" },
		{ "zen3", "latency=4:12:46:300" },
		{ "POWER9,l3=5M", "l3=5M:20,line=128,latency=4:15:35:280" },
	};
	for (size_t i = 0; i < ARRAY_LEN(cases); i++)
		check_text(cases[i][0], cases[i][1]);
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
		{ "latency=4:14", "4 numbers" },
		{ "prefetch=maybe", "on or off" },
		{ "pentium", "zen4" },
		{ "cores=2,nodes=4", "as many cores" },
	};
	struct sim_geometry geometry;
	for (size_t i = 0; i < ARRAY_LEN(cases); i++)
		assert_fails(sim_geometry_choose(NO_SYSFS,
						 &(struct sim_options){ .cache = cases[i][0] },
						 &geometry),
			     cases[i][1]);
}

TEST(test_clamping_keeps_to_the_ranges)
{
	struct sim_geometry geometry;
	assert_ok(sim_geometry_choose(NO_SYSFS, &(struct sim_options){ 0 }, &geometry));
	geometry.pipeline.width = 99;
	geometry.pipeline.walkers = 0;
	geometry.pipeline.hold[1] = UINT32_MAX;
	sim_geometry_clamp(&geometry);
	assert_int_equal(geometry.pipeline.width, 10);
	assert_int_equal(geometry.pipeline.walkers, 1);
	assert_int_equal(geometry.pipeline.hold[1], 30000);
	assert_int_equal(geometry.ram_latency, 250);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_text_overrides_parts_and_reads_back),
		cmocka_unit_test(test_bad_text_is_named),
		cmocka_unit_test(test_clamping_keeps_to_the_ranges),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
