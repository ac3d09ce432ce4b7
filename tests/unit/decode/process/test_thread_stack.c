#include "decode/process/thread_stack.h"
#include "tests/unit/scene.h"
#include "tests/unit/unit.h"

#define OPEN VALUE_UNKNOWN

enum { GUARD = 0x1000, STACK = 0x100000 };

static void map_stack(struct scene *scene, uint64_t time, uint64_t start)
{
	scene_map(scene, time, 1, start, STACK, "//anon")->flags = 0;
	scene_map(scene, time + 1, 1, start + GUARD, STACK - GUARD, "//anon")->flags =
		MAPPING_READ | MAPPING_WRITE;
}

static void thread(struct scene *scene, uint64_t time, enum task_change change, uint64_t tid)
{
	scene_task(scene, time, change, 1, 1, "")->tid = tid;
}

static void check_stacks(struct scene *scene, const uint64_t (*cases)[3], size_t count)
{
	scene_start(scene);
	struct thread_stacks *stacks = thread_stacks_create(&scene->sideband, scene->timeline);
	for (size_t i = 0; i < count; i++)
		assert_int_equal(
			thread_stacks_find(stacks, 1, cases[i][0], cases[i][1], &EXTENT_ALL),
			cases[i][2]);
	thread_stacks_destroy(stacks);
}

TEST(stacks_have_owners_only_where_one_thread_fits)
{
	enum { A = 0x1000000, B = 0x2000000, UNUSED_ONE = 0x3000000 };
	SCENE scene = { 0 };
	map_stack(&scene, 10, A);
	thread(&scene, 15, TASK_FORK, 7);
	thread(&scene, 20, TASK_EXIT, 7);
	thread(&scene, 25, TASK_FORK, 8);
	map_stack(&scene, 30, B);
	thread(&scene, 35, TASK_FORK, 9);
	thread(&scene, 40, TASK_EXIT, 8);
	thread(&scene, 41, TASK_EXIT, 9);
	thread(&scene, 45, TASK_FORK, 10);
	map_stack(&scene, 50, UNUSED_ONE);
	static const uint64_t cases[][3] = {
		{ 16, A + GUARD, 7 },	 { 16, A, 0 },
		{ 22, A + GUARD, OPEN }, { 36, A + GUARD, 8 },
		{ 36, B + GUARD, 9 },	 { 46, A + GUARD, OPEN },
		{ 46, B + GUARD, OPEN }, { 60, UNUSED_ONE + GUARD, 0 },
	};
	check_stacks(&scene, cases, ARRAY_LEN(cases));
}

static void map_open(struct scene *scene, uint64_t time, uint64_t start, uint64_t size,
		     uint64_t flags)
{
	scene_map(scene, time, 1, start, size, "//anon")->flags =
		MAPPING_READ | MAPPING_WRITE | flags;
}

TEST(stacks_without_guard_mappings_are_told_from_blocks_of_their_size)
{
	enum { SIZE = STACK + GUARD, TOP = 0x4000000, DATA = TOP, LATER_DATA = TOP + 2 * SIZE };
	enum { FIRST = TOP - SIZE, SECOND = FIRST - SIZE, THIRD = SECOND - SIZE };
	SCENE scene = { 0 };
	map_open(&scene, 5, DATA, SIZE, 0);
	map_open(&scene, 10, FIRST, SIZE, 0);
	thread(&scene, 15, TASK_FORK, 7);
	map_open(&scene, 20, SECOND, TOP - SECOND, 0);
	thread(&scene, 25, TASK_FORK, 8);
	thread(&scene, 30, TASK_EXIT, 7);
	map_open(&scene, 35, THIRD, TOP - THIRD, 0);
	thread(&scene, 40, TASK_FORK, 9);
	map_open(&scene, 45, LATER_DATA, SIZE, 0);
	thread(&scene, 50, TASK_FORK, 10);
	static const uint64_t cases[][3] = {
		{ 16, DATA, 0 },     { 16, FIRST, 7 },	{ 26, FIRST, 7 }, { 26, SECOND, 8 },
		{ 41, FIRST, OPEN }, { 41, SECOND, 8 }, { 41, THIRD, 9 }, { 51, LATER_DATA, 0 },
	};
	check_stacks(&scene, cases, ARRAY_LEN(cases));
}

TEST(data_that_is_joined_with_a_stack_is_no_part_of_it)
{
	enum { SIZE = STACK + GUARD, BYTES = 0x40000, JOINED = 0x4000000, FREED = 0x8000000 };
	SCENE scene = { 0 };
	map_open(&scene, 5, JOINED, BYTES, 0);
	map_open(&scene, 10, JOINED - SIZE, SIZE + BYTES, 0);
	thread(&scene, 15, TASK_FORK, 7);
	map_open(&scene, 20, FREED, BYTES, 0);
	map_open(&scene, 25, FREED + BYTES - SIZE, SIZE, 0);
	thread(&scene, 30, TASK_FORK, 8);
	static const uint64_t cases[][3] = {
		{ 16, JOINED - 8, 7 },
		{ 16, JOINED, 0 },
		{ 31, FREED + BYTES - 8, 8 },
	};
	check_stacks(&scene, cases, ARRAY_LEN(cases));
}

TEST(a_declared_stack_is_its_threads_unless_another_still_runs_on_it)
{
	enum { A = 0x1000000, B = 0x2000000 };
	SCENE scene = { 0 };
	map_open(&scene, 10, A, STACK, MAPPING_STACK);
	thread(&scene, 11, TASK_FORK, 7);
	map_open(&scene, 20, B, STACK, MAPPING_STACK);
	thread(&scene, 21, TASK_FORK, 8);
	thread(&scene, 25, TASK_EXIT, 7);
	map_open(&scene, 30, A, STACK, MAPPING_STACK);
	thread(&scene, 31, TASK_FORK, 9);
	map_open(&scene, 40, B, STACK, MAPPING_STACK);
	thread(&scene, 41, TASK_FORK, 10);
	static const uint64_t cases[][3] = {
		{ 12, A, 7 }, { 22, B, 8 }, { 32, A, 9 }, { 42, A, 9 }, { 42, B, OPEN },
	};
	check_stacks(&scene, cases, ARRAY_LEN(cases));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(stacks_have_owners_only_where_one_thread_fits),
		cmocka_unit_test(stacks_without_guard_mappings_are_told_from_blocks_of_their_size),
		cmocka_unit_test(data_that_is_joined_with_a_stack_is_no_part_of_it),
		cmocka_unit_test(a_declared_stack_is_its_threads_unless_another_still_runs_on_it),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
