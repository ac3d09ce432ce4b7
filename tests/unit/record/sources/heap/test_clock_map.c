/* The times of heap events, on the clock of SPE's samples. */
#include "record/sources/heap/clock_map.h"
#include "tests/unit/unit.h"

/* After years of uptime, so that no double holds a time. The other clock is behind. */
#define START (UINT64_C(1) << 58)
#define OTHER_START (START - 123456789)

enum { MS = 1000 * 1000 };

static void add(struct clock_map *map, uint64_t monotonic, uint64_t other)
{
	struct clock_reading reading = { START + monotonic - 20, OTHER_START + other,
					 START + monotonic + 20 };
	clock_map_add(map, &reading, 1);
}

static int64_t convert(const struct clock_map *map, int64_t monotonic)
{
	return (int64_t)(clock_map_convert(map, START + monotonic) - OTHER_START);
}

/* The other clock gains 500 parts in a million for 2 ms, and then loses 250 for 4 ms. */
static void add_slewed(struct clock_map *map)
{
	add(map, 0, 0);
	add(map, 2 * MS, 2 * MS + 1000);
	add(map, 6 * MS, 6 * MS);
}

static void test_no_readings_change_nothing(void **state UNUSED)
{
	struct clock_map map = { 0 };
	clock_map_forget(&map, START);
	assert_int_equal(clock_map_convert(&map, START + 1), START + 1);
}

static void test_changing_rate_is_followed(void **state UNUSED)
{
	static const struct {
		int64_t monotonic, gain;
	} cases[] = { { -MS, 0 },      { 0, 0 },      { MS + 1, 500 }, { 2 * MS, 1000 },
		      { 3 * MS, 750 }, { 6 * MS, 0 }, { 9 * MS, 0 } };
	SCOPED(clock_map_deinit) struct clock_map map = { 0 };
	add_slewed(&map);
	for (size_t i = 0; i < ARRAY_LEN(cases); i++)
		assert_int_equal(convert(&map, cases[i].monotonic),
				 cases[i].monotonic + cases[i].gain);
}

static void test_interrupted_readings_are_left_out(void **state UNUSED)
{
	const struct clock_reading readings[] = {
		{ START - MS, OTHER_START - MS + 10, START - 100 },
		{ START - 30, OTHER_START, START + 30 },
		{ START + 100, OTHER_START + MS - 10, START + MS },
	};
	SCOPED(clock_map_deinit) struct clock_map map = { 0 };
	clock_map_add(&map, readings, ARRAY_LEN(readings));
	assert_int_equal(convert(&map, 7), 7);
}

static void test_forgetting_keeps_later_times(void **state UNUSED)
{
	SCOPED(clock_map_deinit) struct clock_map map = { 0 };
	add_slewed(&map);
	clock_map_forget(&map, START + 3 * MS);
	assert_int_equal(map.pairs.len, 2);
	assert_int_equal(convert(&map, 3 * MS), 3 * MS + 750);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_no_readings_change_nothing),
		cmocka_unit_test(test_changing_rate_is_followed),
		cmocka_unit_test(test_interrupted_readings_are_left_out),
		cmocka_unit_test(test_forgetting_keeps_later_times),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
