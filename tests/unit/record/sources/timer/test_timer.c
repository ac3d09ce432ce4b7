/* The verdict on where samples land, and the mappings that samples are judged by. */
#include <elf.h>

#include "record/sources/pmu/code_maps.h"
#include "record/sources/timer/landing.h"
#include "tests/unit/unit.h"

TEST(test_the_rule_needs_most_of_enough_samples)
{
	assert_ok(landing_judge((struct landing){ 24, 24 }));
	assert_ok(landing_judge((struct landing){ 128, 100 }));
	assert_fails(landing_judge((struct landing){ 128, 70 }), "only 70 of a test loop's 128");
	assert_fails(landing_judge((struct landing){ 128, 0 }), "only 0 of");
	assert_fails(landing_judge((struct landing){ 5, 5 }), "too few");
	assert_fails(landing_judge((struct landing){ 0, 0 }), "too few");
}

enum { CODE = 0x10000, SIZE = 0x4000 };

struct world {
	struct sideband sideband;
	struct binary_set *set;
	struct code_maps *maps;
};

static int set_up(void **state)
{
	struct world *world = *state = xcalloc(1, sizeof(*world));
	static const char *const paths[] = { "/a", "/b" };
	for (size_t i = 0; i < ARRAY_LEN(paths); i++)
		vec_push(&world->sideband.segments,
			 (struct saved_segment){ paths[i], "", 0, 0, SIZE, SIZE, PF_X | PF_R });
	world->set = binary_set_create(&(struct binary_search){ 0 }, NULL);
	binary_set_add_saved(world->set, &world->sideband);
	world->maps = code_maps_create(world->set);
	return 0;
}

static int tear_down(void **state)
{
	struct world *world = *state;
	code_maps_destroy(world->maps);
	binary_set_destroy(world->set);
	sideband_deinit(&world->sideband);
	free(world);
	return 0;
}

static void map(struct code_maps *maps, uint64_t time, uint64_t pid, uint64_t size,
		const char *path)
{
	code_maps_add_mapping(maps, &(struct mapping){ time, pid, CODE, size, .flags = MAPPING_EXEC,
						       .path = path });
}

static void task(struct code_maps *maps, uint64_t time, enum task_change change, uint64_t pid,
		 uint64_t tid, uint64_t parent)
{
	code_maps_add_task(maps, &(struct task){ time, change, pid, tid, .parent_pid = parent });
}

static const char *code_at(struct code_maps *maps, uint64_t time, uint64_t pid, uint64_t offset)
{
	code_maps_advance(maps, time);
	struct code_place place = code_maps_find(maps, pid, CODE + offset);
	assert_true(place.kind != CODE_IMAGE || place.vaddr == offset);
	return place.kind == CODE_IMAGE ? binary_path(place.binary) : "";
}

static void test_changes_at_one_time_apply_in_the_order_of_a_life(void **state)
{
	struct code_maps *maps = ((struct world *)*state)->maps;
	task(maps, 20, TASK_EXIT, 2, 2, 1);
	map(maps, 20, 2, SIZE, "/b");
	task(maps, 20, TASK_EXEC, 2, 2, 0);
	task(maps, 20, TASK_FORK, 2, 2, 1);
	map(maps, 10, 1, SIZE, "/a");
	assert_string_equal(code_at(maps, 20, 2, 0), "/b");
	assert_string_equal(code_at(maps, 21, 2, 0), "");
}

static void test_changes_apply_in_the_order_of_their_times(void **state)
{
	struct code_maps *maps = ((struct world *)*state)->maps;
	map(maps, 50, 2, SIZE, "/b");
	task(maps, 40, TASK_EXEC, 2, 2, 0);
	map(maps, 30, 1, SIZE / 2, "//anon");
	task(maps, 20, TASK_FORK, 2, 2, 1);
	map(maps, 10, 1, SIZE, "/a");
	assert_int_equal(code_maps_latest(maps), 50);
	assert_string_equal(code_at(maps, 5, 1, 0), "");
	assert_string_equal(code_at(maps, 15, 1, 0), "/a");
	assert_string_equal(code_at(maps, 35, 1, 0), "");
	assert_string_equal(code_at(maps, 35, 1, SIZE / 2), "/a");
	assert_string_equal(code_at(maps, 35, 2, 0), "/a");
	map(maps, 60, 1, SIZE, "/b");
	assert_string_equal(code_at(maps, 45, 2, 0), "");
	assert_string_equal(code_at(maps, 55, 2, 0), "/b");
	assert_string_equal(code_at(maps, 55, 2, SIZE), "");
	assert_string_equal(code_at(maps, 65, 1, SIZE / 2), "/b");
}

static void test_a_process_ends_with_its_last_thread(void **state)
{
	struct code_maps *maps = ((struct world *)*state)->maps;
	task(maps, 0, TASK_NAME, 7, 7, 0);
	map(maps, 0, 7, SIZE, "/a");
	for (int copy = 0; copy < 2; copy++) {
		task(maps, 10, TASK_FORK, 7, 8, 7);
		task(maps, 20, TASK_EXIT, 7, 7, 1);
		task(maps, 30, TASK_EXIT, 7, 8, 1);
	}
	assert_string_equal(code_at(maps, 25, 7, 0), "/a");
	assert_string_equal(code_at(maps, 35, 7, 0), "");
	SCOPED(u64_vec_deinit) u64_vec alive = { 0 };
	code_maps_list(maps, &alive);
	assert_int_equal(alive.len, 0);
}

static void test_a_reused_number_starts_afresh_though_an_exit_was_lost(void **state)
{
	struct code_maps *maps = ((struct world *)*state)->maps;
	map(maps, 10, 7, SIZE, "/a");
	task(maps, 20, TASK_FORK, 7, 7, 3);
	assert_string_equal(code_at(maps, 15, 7, 0), "/a");
	assert_string_equal(code_at(maps, 25, 7, 0), "");
}

#define WORLD_TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_the_rule_needs_most_of_enough_samples),
		WORLD_TEST(test_changes_apply_in_the_order_of_their_times),
		WORLD_TEST(test_changes_at_one_time_apply_in_the_order_of_a_life),
		WORLD_TEST(test_a_process_ends_with_its_last_thread),
		WORLD_TEST(test_a_reused_number_starts_afresh_though_an_exit_was_lost),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
