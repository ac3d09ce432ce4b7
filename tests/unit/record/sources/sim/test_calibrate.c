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

/* From 8K to 256M, with steps after `l1`, 1M and 4M, and a second TLB of 2048 entries. */
static struct chase_times staircase(uint64_t l1, double noise, double walk)
{
	struct chase_times times = { .page = 4096, .count = 16 };
	for (size_t i = 0; i < times.count; i++) {
		uint64_t bytes = BIT(13 + i);
		double cycles = bytes <= l1	   ? 5
				: bytes <= 1 << 20 ? 20
				: bytes <= 4 << 20 ? 80
						   : 500;
		cycles = i % 2 ? cycles * noise : cycles / noise;
		double walks = fmax(0, 1 - (double)(8 << 20) / (double)bytes);
		times.points[i] = (struct chase_point){ bytes, cycles + walks * walk, cycles };
	}
	return times;
}

#define STEPS "l2=1536K:12,l3=6M:24,latency=5:20:80:500,remote=800"

TEST(test_the_steps_of_a_noisy_staircase_are_found)
{
	struct sim_geometry geometry = geometry_of("tlb-latency=0:100");
	struct chase_times times = staircase(64 << 10, 1.2, 100);
	solve_chases(&times, &geometry);
	check(&geometry, "tlb-latency=0:100", "l1=96K:12," STEPS);
}

TEST(test_walks_are_not_booked_to_ram_and_a_size_that_fits_stays)
{
	struct sim_geometry geometry = geometry_of("tlb-latency=0:30");
	struct chase_times times = staircase(16 << 10, 1, 400);
	times.has_huge = true;
	solve_chases(&times, &geometry);
	check(&geometry, "l1=32K:8", "tlb-latency=0:400," STEPS);
}

TEST(test_core_costs)
{
	struct sim_geometry geometry = geometry_of(NULL);
	struct core_times times = { .wide = 11,
				    .regular_branch = 2,
				    .random_branch = 15,
				    .counter = 8,
				    .split_counter = 19,
				    .atomic_counter = 21,
				    .same_set = 12,
				    .padded = 2,
				    .in_tlb1 = 4,
				    .in_tlb2 = 13 };
	solve_core(&times, &geometry);
	const char *costs =
		"width=6,mispredict=20,forward=7,split=11,atomic=20,same-set=5:12,tlb-latency=9:30";
	check(&geometry, "tlb-latency=7:30", costs);

	times.split_counter = 7;
	times.same_set = 2.1;
	solve_core(&times, &geometry);
	check(&geometry, costs, "split=0,same-set=5:0");
}

#define SIMPLE "l1=64:1,l2=0,l3=0,latency=4:14:50:400,tlb-latency=0:300,mhz=2000,width=4"

TEST(test_memory_costs)
{
	struct sim_geometry geometry = geometry_of(SIMPLE);
	/* 200 instructions hold 6, 3 and 2 of the loops' misses. */
	struct memory_times times = { .streams = { 2, 4, 16 },
				      .bytes = 1 << 30,
				      .page = 65536,
				      .small_gather = 88,
				      .huge_gather = 20,
				      .serial_gather = 400,
				      .filled_gathers = { 68.1, 134.4, 208.8 },
				      .small_fault = 32000,
				      .huge_fault = 500000 };
	solve_memory(&times, &geometry);
	check(&geometry, SIMPLE,
	      "bandwidth=64000:32000:8000,overlap=20:3,window=200,fault=2000:500000");
}

TEST(test_sharing_costs)
{
	struct sim_geometry geometry = geometry_of(NULL);
	solve_sharing(&(struct sharing_times){ 200, { 5, 10 }, { 10, 50 } }, &geometry);
	check(&geometry, "contended=200", "hold=212:50");
	solve_sharing(&(struct sharing_times){ 200, { 5, 10 }, { 4.9, 10 } }, &geometry);
	check(&geometry, "contended=200", "hold=30000:30000");
}

TEST(test_what_was_not_measured_stays)
{
	struct sim_geometry geometry = geometry_of("zen3");
	solve_core(&(struct core_times){ NAN, NAN, NAN, NAN, NAN, NAN, NAN, NAN, NAN, NAN },
		   &geometry);
	solve_memory(&(struct memory_times){ { NAN, NAN, NAN },
					     1 << 28,
					     4096,
					     90,
					     NAN,
					     NAN,
					     { NAN, NAN, NAN },
					     NAN,
					     NAN },
		     &geometry);
	solve_sharing(&(struct sharing_times){ NAN, { NAN, NAN }, { NAN, NAN } }, &geometry);
	check(&geometry, "zen3", "zen3");
}

TEST(test_the_loops_give_times_without_huge_pages_or_l3)
{
	struct sim_geometry geometry = geometry_of("l3=0");
	SCOPED(free_ptr) char *bytes = xcalloc(80, 1 << 20);
	struct test_memory memory = { bytes, .size = 1 << 20, .page = 4096 };
	struct core_times core = { .wide = NAN, .in_tlb2 = NAN };
	measure_core(&memory, &geometry, &core);
	assert_true(core.wide > 0 && core.in_tlb2 > 0);

	struct chase_times chases = unmeasured_chases(&memory);
	measure_chases(&memory, &geometry, &chases);
	const struct chase_point *last = &chases.points[chases.count - 1];
	assert_int_equal(last->bytes, memory.size);
	assert_true(last->small > 0 && isnan(last->huge) && !chases.has_huge);

	struct memory_times times;
	measure_memory(&memory, &geometry, &times);
	assert_true(times.streams[0] > 0 && times.streams[2] > 0 && times.serial_gather > 0);
	assert_true(isnan(times.streams[1]) && isnan(times.huge_gather) && isnan(times.huge_fault));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_the_steps_of_a_noisy_staircase_are_found),
		cmocka_unit_test(test_walks_are_not_booked_to_ram_and_a_size_that_fits_stays),
		cmocka_unit_test(test_core_costs),
		cmocka_unit_test(test_memory_costs),
		cmocka_unit_test(test_sharing_costs),
		cmocka_unit_test(test_what_was_not_measured_stays),
		cmocka_unit_test(test_the_loops_give_times_without_huge_pages_or_l3),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
