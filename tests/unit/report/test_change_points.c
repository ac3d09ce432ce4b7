#include "report/analysis/change_points.h"
#include "tests/unit/unit.h"

enum { SEEDS = 4 };

/* Some samples of a run. Their functions are among `spread` from `function` on. */
struct part {
	size_t samples;
	unsigned function, spread;
	unsigned other_thread; /* a function that has every second sample, or 0 */
	uint64_t step;	       /* between samples; 0 is 1000 */
	bool heavy_tail;
};

struct run {
	VEC(struct observation) all;
	uint64_t time;
	unsigned short seed[3];
};

static void add(struct run *run, struct part part)
{
	for (size_t i = 0; i < part.samples; i++) {
		double pick = erand48(run->seed);
		unsigned function = part.other_thread && erand48(run->seed) < 0.5
					    ? part.other_thread
					    : part.function + (unsigned)(pick * pick * part.spread);
		run->time += part.step ?: 1000;
		vec_push(&run->all, (struct observation){
					    run->time,
					    part.heavy_tail ? 1 / (erand48(run->seed) + 1e-3) : 1,
					    { function, nrand48(run->seed) % 20 } });
	}
}

/* Each turn is from half to one and a half times as long. */
static void add_turns(struct run *run, size_t turns, size_t samples, unsigned first, unsigned kinds)
{
	for (size_t i = 0; i < turns; i++)
		add(run, (struct part){ samples / 2 + nrand48(run->seed) % samples,
					.function = first + i % kinds });
}

static struct change_points find(struct run *run)
{
	struct change_points found = change_points_find(run->all.at, run->all.len);
	vec_deinit(&run->all);
	return found;
}

#define for_each_seed(run)            \
	for (unsigned short seed = 0; \
	     seed < SEEDS && ((run) = (struct run){ .seed = { 1, seed, seed } }, true); seed++)

TEST(test_chance_makes_no_phases)
{
	struct run run;
	for_each_seed(run) for (size_t samples = 1; samples < 20000;
				samples *= 7) for (unsigned spread = 2; spread <= 200; spread *= 10)
	{
		add(&run, (struct part){ samples, .spread = spread, .heavy_tail = seed % 2 });
		struct change_points found = find(&run);
		assert_true(found.count <= 1);
		assert_int_equal(found.rounds, 0);
	}
}

TEST(test_cuts_are_at_the_very_sample)
{
	struct run run;
	for_each_seed(run)
	{
		add(&run, (struct part){ 613, 0, .spread = 50, .heavy_tail = seed % 2 });
		add(&run, (struct part){ 7001, 50, .spread = 3, .heavy_tail = seed % 2 });
		add(&run, (struct part){ 1200, 0, .spread = 50, .heavy_tail = seed % 2 });
		struct change_points found = find(&run);
		assert_int_equal(found.count, 3);
		assert_memory_equal(found.ends, ((size_t[]){ 613, 7614, 8814 }),
				    3 * sizeof(size_t));
	}
}

TEST(test_one_of_two_threads_changes)
{
	struct run run;
	for_each_seed(run)
	{
		add(&run, (struct part){ 300, 1, .other_thread = 9 });
		add(&run, (struct part){ 500, 2, .other_thread = 9 });
		struct change_points found = find(&run);
		assert_int_equal(found.count, 2);
		assert_between(found.ends[0], 290, 310);
	}
}

TEST(test_a_slow_trickle_is_a_phase_and_a_blip_is_none)
{
	struct run run = { 0 };
	add(&run, (struct part){ 200, 1, .step = 100000 });
	add(&run, (struct part){ 5000, .function = 2 });
	add(&run, (struct part){ 200, .function = 3 });
	add(&run, (struct part){ 5000, .function = 2 });
	struct change_points found = find(&run);
	assert_int_equal(found.count, 2);
	assert_int_equal(found.ends[0], 200);
}

TEST(test_many_turns_are_one_phase)
{
	static const size_t counts[] = { 15, 24, 48, 96, 192, 384, 1200 };
	struct run run;
	for_each_seed(run) for (size_t i = 0; i < ARRAY_LEN(counts); i++)
	{
		size_t samples = seed % 3 ? 12000 : 2400;
		add_turns(&run, counts[i], samples / counts[i], 1, 2 + seed % 2);
		struct change_points found = find(&run);
		assert_int_equal(found.count, 1);
		if (counts[i] == 24)
			assert_int_equal(found.rounds, 24 / (2 + seed % 2));
	}
}

TEST(test_few_turns_are_phases)
{
	struct run run;
	for_each_seed(run)
	{
		add_turns(&run, 4, 500, 1, 2);
		assert_int_equal(find(&run).count, 4);
	}
}

TEST(test_turns_end_where_other_work_begins)
{
	struct run run;
	for_each_seed(run)
	{
		add(&run, (struct part){ 1500, .function = 9 });
		add_turns(&run, 20, 200, 1, 2);
		size_t middle = run.all.len;
		add_turns(&run, 30, 100, 3, 2);
		struct change_points found = find(&run);
		assert_int_equal(found.count, 3);
		assert_int_equal(found.ends[0], 1500);
		assert_int_equal(found.ends[1], middle);
	}
}

TEST(test_a_collector_hides_no_phase)
{
	struct run run = { 0 };
	for (unsigned i = 0; i < 16; i++) {
		add(&run, (struct part){ 600, .function = 1 + i / 8 });
		add(&run, (struct part){ 60, .function = 9 });
	}
	struct change_points found = find(&run);
	assert_int_equal(found.count, 2);
	assert_between(found.ends[0], 8 * 660 - 60, 8 * 660);
}

TEST(test_there_is_a_limit)
{
	struct run run = { 0 };
	for (unsigned i = 0; i < 20; i++)
		add(&run, (struct part){ 300, .function = i });
	assert_int_equal(find(&run).count, MOST_STRETCHES);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_chance_makes_no_phases),
		cmocka_unit_test(test_cuts_are_at_the_very_sample),
		cmocka_unit_test(test_one_of_two_threads_changes),
		cmocka_unit_test(test_a_slow_trickle_is_a_phase_and_a_blip_is_none),
		cmocka_unit_test(test_many_turns_are_one_phase),
		cmocka_unit_test(test_few_turns_are_phases),
		cmocka_unit_test(test_turns_end_where_other_work_begins),
		cmocka_unit_test(test_a_collector_hides_no_phase),
		cmocka_unit_test(test_there_is_a_limit),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
