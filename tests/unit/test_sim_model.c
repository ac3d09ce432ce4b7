/* The cache model and the sampler, without Valgrind. */
#include "record/sim/model.h"
#include "record/sim/sampler.h"
#include "tests/unit/unit.h"

struct fixture {
	struct sim_model model;
	void *memory;
};

static struct fixture fixture_make(const struct sim_geometry *geometry)
{
	struct fixture fixture = { .memory = xcalloc(1, sim_model_size(geometry)) };
	sim_model_init(&fixture.model, geometry, fixture.memory);
	return fixture;
}

/* Goes round `bytes` twice, and checks the level of every line of the second lap. */
static void check_lap(const struct sim_geometry *geometry, uint64_t bytes, enum sim_level level)
{
	struct fixture f = fixture_make(geometry);
	for (uint64_t addr = 0; addr < bytes; addr += geometry->line)
		assert_int_equal(sim_model_access(&f.model, addr, 8), SIM_RAM);
	for (uint64_t addr = 0; addr < bytes; addr += geometry->line)
		assert_int_equal(sim_model_access(&f.model, addr, 8), level);
	free(f.memory);
}

TEST(test_a_working_set_is_served_by_the_first_level_that_holds_it)
{
	static const struct sim_geometry geometries[] = {
		{ { { 1024, 2 }, { 8192, 4 }, { 65536, 16 } }, 64 },
		{ { { 1920, 5 }, { 8064, 9 }, { 70400, 11 } }, 128 }, /* 3, 7 and 50 sets */
		{ { { 512, 16 }, { 2048, 1 }, { 8192, 256 } }, 32 },  /* one set, one way */
	};
	for (size_t i = 0; i < ARRAY_LEN(geometries); i++) {
		for (int level = 0; level < SIM_CACHES; level++) {
			uint64_t size = geometries[i].caches[level].size;
			check_lap(&geometries[i], size, level);
			check_lap(&geometries[i], 2 * size, level + 1);
		}
	}
}

TEST(test_an_absent_level_serves_nothing)
{
	struct sim_geometry geometry = { { { 1024, 2 }, { 0, 8 }, { 8192, 4 } }, 64 };
	check_lap(&geometry, 2048, SIM_L3);
}

TEST(test_the_least_recently_used_line_goes)
{
	static const struct {
		uint64_t addr, size;
		enum sim_level level;
	} steps[] = {
		{ 0, 8, SIM_RAM },     { 64, 8, SIM_RAM }, { 63, 1, SIM_L1 }, { 128, 8, SIM_RAM },
		{ 0, 8, SIM_L1 },      { 64, 8, SIM_L2 },  { 60, 8, SIM_L1 }, { 124, 8, SIM_L2 },
		{ 128, 160, SIM_RAM }, { 192, 8, SIM_L1 },
	};
	struct fixture f = fixture_make(&(struct sim_geometry){ { { 128, 2 }, { 1024, 4 } }, 64 });
	for (size_t i = 0; i < ARRAY_LEN(steps); i++)
		assert_int_equal(sim_model_access(&f.model, steps[i].addr, steps[i].size),
				 steps[i].level);
	free(f.memory);
}

TEST(test_the_short_cut_changes_no_answer)
{
	for (uint64_t sets = 1; sets <= 4; sets++) {
		struct sim_geometry geometry = { { { sets * 128, 2 }, { 1024, 4 } }, 64 };
		struct fixture fast = fixture_make(&geometry), slow = fixture_make(&geometry);
		uint64_t seed = sets, taken = 0;
		for (int i = 0; i < 20000; i++) {
			uint64_t addr = sim_random(&seed) % 2048;
			bool repeats = sim_model_repeats(&fast.model, addr, 16);
			assert_int_equal(repeats ? SIM_L1 : sim_model_access(&fast.model, addr, 16),
					 sim_model_access(&slow.model, addr, 16));
			taken += repeats;
		}
		assert_true(taken > 0);
		free(fast.memory);
		free(slow.memory);
	}
}

TEST(test_data_src_has_both_encodings)
{
	assert_int_equal(sim_data_src(SIM_LOAD, SIM_L1), 0x10205080142);
	assert_int_equal(sim_data_src(SIM_LOAD, SIM_L2), 0x10405080442);
	assert_int_equal(sim_data_src(SIM_STORE, SIM_L3), 0x10605080844);
	assert_int_equal(sim_data_src(SIM_LOAD, SIM_RAM), 0x11a05081042);
	for (int level = SIM_L1; level < SIM_RAM; level++)
		assert_true(sim_latency(level) < sim_latency(level + 1));
}

TEST(test_periods_add_up_and_do_not_alias)
{
	enum { ACCESSES = 1000000, LOOP = 4 };
	static const uint64_t periods[] = { 1, 2, 100 };
	for (size_t p = 0; p < ARRAY_LEN(periods); p++) {
		struct sim_sampler sampler;
		uint64_t sum = 0, samples[LOOP] = { 0 }, fair = ACCESSES / LOOP / periods[p];
		sim_sampler_init(&sampler, periods[p], 7);
		for (int i = 0; i < ACCESSES; i++) {
			if (sim_sampler_count(&sampler)) {
				sum += sim_sampler_take(&sampler);
				samples[i % LOOP]++;
			}
			if (i % 9973 == 0) /* as before an exec that fails */
				sum += sim_sampler_settle(&sampler);
		}
		assert_int_equal(sum + sim_sampler_settle(&sampler), ACCESSES);
		for (int i = 0; i < LOOP; i++)
			assert_in_range(samples[i], fair * 9 / 10, fair * 11 / 10);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_a_working_set_is_served_by_the_first_level_that_holds_it),
		cmocka_unit_test(test_an_absent_level_serves_nothing),
		cmocka_unit_test(test_the_least_recently_used_line_goes),
		cmocka_unit_test(test_the_short_cut_changes_no_answer),
		cmocka_unit_test(test_data_src_has_both_encodings),
		cmocka_unit_test(test_periods_add_up_and_do_not_alias),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
