/* From made-up times of the loops to settings, and that the loops run. */
#include <math.h>

#include "record/sources/sim/calibrate/measure.h"
#include "record/sources/sim/geometry.h"
#include "tests/unit/unit.h"

static struct sim_geometry geometry_of(const char *text)
{
	struct sim_geometry geometry;
	assert_ok(sim_geometry_choose("/nonexistent", &(struct sim_options){ .cache = text },
				      &geometry));
	return geometry;
}

/* That it is `before` with only the settings of `changes` changed. */
static void check(struct sim_geometry *geometry, const char *before, const char *changes)
{
	SCOPED(free_ptr) char *text = xasprintf("%s,%s", before, changes);
	struct sim_geometry expected = geometry_of(text);
	sim_geometry_clamp(geometry);
	SCOPED(free_ptr) char *got = sim_geometry_format(geometry);
	SCOPED(free_ptr) char *wanted = sim_geometry_format(&expected);
	assert_string_equal(got, wanted);
}

/* From 8K to 256M, with steps after `l1`, 1M and 4M. A stream slows after `streamed`. */
static struct chase_times staircase(uint64_t l1, uint64_t streamed, double noise)
{
	struct chase_times times = { .page = 4096, .has_huge = true, .count = 16 };
	for (size_t i = 0; i < times.count; i++) {
		uint64_t bytes = BIT(13 + i);
		double cycles = bytes <= l1	   ? 5
				: bytes <= 1 << 20 ? 20
				: bytes <= 4 << 20 ? 80
						   : 500;
		cycles = i % 2 ? cycles * noise : cycles / noise;
		/* 2048 entries, and walks of 100 cycles or 300 more */
		double walks = fmax(0, 1 - (double)(8 << 20) / (double)bytes);
		double walk = 100 + 300 * exp(-(double)(128 << 20) / (double)bytes);
		times.points[i] = (struct chase_point){ bytes, cycles + walks * walk, cycles,
							bytes <= streamed ? 4 : 12 };
	}
	return times;
}

#define WALKS "tlb-latency=0:100,far-walk=300"
#define STEPS WALKS ",l2=1536K:12,latency=5:20:80:500,remote=800"

TEST(test_the_steps_of_a_noisy_staircase_are_found_in_small_pages)
{
	struct sim_geometry geometry = geometry_of(WALKS);
	struct chase_times times = staircase(64 << 10, 4 << 20, 1.2);
	times.has_huge = false;
	solve_chases(&times, &geometry);
	check(&geometry, STEPS, "l1=96K:12,l3=6M:24,own-l3=6M");
}

TEST(test_far_walks_are_not_booked_to_ram_and_a_size_that_fits_stays)
{
	struct sim_geometry geometry = geometry_of("tlb-latency=0:100,l3=5632K:11");
	struct chase_times times = staircase(16 << 10, 4 << 20, 1);
	solve_chases(&times, &geometry);
	check(&geometry, STEPS, "l3=5632K:22,own-l3=5632K");

	times.points[times.count - 1].small = 520;
	solve_chases(&times, &geometry);
	assert_in_range(geometry.pipeline.far_walk, 200, 300);
}

TEST(test_the_walks_of_a_host_with_small_pages_are_not_booked_to_ram)
{
	struct sim_geometry geometry = geometry_of("tlb-latency=0:100,l3=5632K:11,host-page=4K");
	struct chase_times times = staircase(16 << 10, 4 << 20, 1);
	for (struct chase_point *point = times.points; point < times.points + times.count; point++)
		point->huge += 50 * fmax(0, 1 - (double)(8 << 20) / (double)point->bytes);
	solve_chases(&times, &geometry);
	check(&geometry, STEPS, "l3=5632K:22,own-l3=5632K,host-page=4K");
}

static struct sim_geometry with_neighbours(uint64_t streamed)
{
	struct sim_geometry geometry = geometry_of(WALKS);
	struct chase_times times = staircase(16 << 10, streamed, 1);
	for (struct chase_point *point = times.points; point < times.points + times.count; point++)
		if (point->bytes > 4 << 20 && point->bytes <= 32 << 20)
			point->huge = 500 - 420 * pow((double)(4 << 20) / (double)point->bytes, 2);
	solve_chases(&times, &geometry);
	return geometry;
}

TEST(test_l3_ends_with_the_stream_and_its_own_part_with_the_chase)
{
	static const uint64_t cases[][2] = {
		{ 16 << 20, 32 << 20 }, /* near to the stated size */
		{ 1 << 30, 32 << 20 },	/* no edge */
		{ 8 << 20, 12 << 20 },
		{ 64 << 20, 96 << 20 },
	};
	for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
		struct sim_geometry geometry = with_neighbours(cases[i][0]);
		assert_int_equal(geometry.caches[SIM_L3].size, cases[i][1]);
		assert_int_equal(geometry.caches[SIM_L3].latency, 80);
		assert_in_range(geometry.pipeline.own_l3, 3900 << 10, 4300 << 10);
	}
}

TEST(test_core_costs)
{
	struct sim_geometry geometry = geometry_of(NULL);
	struct core_times times = { .wide = 11,
				    .regular_branch = 2,
				    .random_branch = 15,
				    .counter = 8,
				    .plain_counter = 2,
				    .split_counter = 5,
				    .atomic_counter = 21,
				    .same_set = { 7, 33 },
				    .padded = { 1, 2 },
				    .in_tlb1 = 4,
				    .in_tlb2 = 13,
				    .paged = 75,
				    .column = 19,
				    .paged_huge = 18,
				    .packed = 15 };
	solve_core(&times, &geometry);
	const char *costs = "width=6,mispredict=20,forward=7,split=3,atomic=20,same-set=7:33,"
			    "tlb-latency=9:60,overlap=16:3";
	check(&geometry, "tlb-latency=7:30", costs);

	times.split_counter = 1;
	times.same_set[SIM_STORE] = 2.1;
	solve_core(&times, &geometry);
	check(&geometry, costs, "split=0,same-set=7:7");
	times.same_set[SIM_LOAD] = 1.1;
	solve_core(&times, &geometry);
	check(&geometry, costs, "split=0,same-set=0:0");
	times.paged_huge = 50;
	solve_core(&times, &geometry);
	assert_int_equal(geometry.host_page, geometry.page);
}

#define SIMPLE "l1=64:1,l2=0,l3=0,latency=4:14:50:400,tlb-latency=0:300,mhz=2000,width=4"

TEST(test_memory_costs)
{
	struct sim_geometry geometry = geometry_of(SIMPLE);
	/* 200 instructions hold 6, 3 and 2 of the loops' misses. */
	struct memory_times times = { .streams = { 2, 4, 16 },
				      .page = 65536,
				      .huge_gather = 20,
				      .serial_gather = 400,
				      .filled_gathers = { 68.1, 134.4, 208.8 },
				      .small_fault = 32000,
				      .huge_fault = 500000 };
	solve_memory(&times, &geometry);
	check(&geometry, SIMPLE,
	      "bandwidth=64000:32000:8000,overlap=20:2,window=200,fault=2000:500000");
}

TEST(test_sharing_costs)
{
	struct sim_geometry geometry = geometry_of(NULL);
	solve_sharing(&(struct sharing_times){ 200, { 5, 10, 4 }, { 10, 50, 12 }, 1 }, &geometry);
	check(&geometry, "contended=200", "hold=212:50:109");
	solve_sharing(&(struct sharing_times){ 200, { 5, 10, 4 }, { 4.9, 10, 4 }, 1 }, &geometry);
	check(&geometry, "contended=200", "hold=30000:30000:30000");
}

TEST(test_what_was_not_measured_stays)
{
	struct sim_geometry geometry = geometry_of("zen3");
	struct core_times core = unmeasured_core();
	solve_core(&core, &geometry);
	solve_memory(
		&(struct memory_times){
			{ NAN, NAN, NAN }, 4096, NAN, NAN, { NAN, NAN, NAN }, NAN, NAN },
		&geometry);
	solve_sharing(&(struct sharing_times){ NAN, { NAN, NAN, NAN }, { NAN, NAN, NAN }, 0 },
		      &geometry);
	check(&geometry, "zen3", "zen3");
}

TEST(test_the_loops_give_times_without_huge_pages_or_l3)
{
	struct sim_geometry geometry = geometry_of("l3=0");
	SCOPED(free_ptr) char *bytes = xcalloc(80, 1 << 20);
	struct test_memory memory = { bytes, .size = 1 << 20, .page = 4096 };
	struct core_times core = unmeasured_core();
	measure_core(&memory, &geometry, &core);
	assert_true(core.wide > 0 && core.in_tlb2 > 0 && isnan(core.paged));
	measure_core(&(struct test_memory){ bytes, .size = 16 << 20, .page = 4096 }, &geometry,
		     &core);
	assert_true(core.paged > 0 && core.column > 0 && core.packed > 0);

	struct chase_times chases = unmeasured_chases(&memory);
	measure_chases(&memory, &geometry, &chases);
	const struct chase_point *last = &chases.points[chases.count - 1];
	assert_int_equal(last->bytes, memory.size);
	assert_true(last->small > 0 && last->stream > 0 && isnan(last->huge) && !chases.has_huge);

	struct memory_times times;
	measure_memory(&memory, &geometry, &times);
	assert_true(times.streams[0] > 0 && times.streams[2] > 0 && times.serial_gather > 0);
	assert_true(isnan(times.streams[1]) && isnan(times.huge_gather) && isnan(times.huge_fault));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_the_steps_of_a_noisy_staircase_are_found_in_small_pages),
		cmocka_unit_test(test_far_walks_are_not_booked_to_ram_and_a_size_that_fits_stays),
		cmocka_unit_test(test_l3_ends_with_the_stream_and_its_own_part_with_the_chase),
		cmocka_unit_test(test_the_walks_of_a_host_with_small_pages_are_not_booked_to_ram),
		cmocka_unit_test(test_core_costs),
		cmocka_unit_test(test_memory_costs),
		cmocka_unit_test(test_sharing_costs),
		cmocka_unit_test(test_what_was_not_measured_stays),
		cmocka_unit_test(test_the_loops_give_times_without_huge_pages_or_l3),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
