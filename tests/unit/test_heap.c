/* Blocks over time, wrappers' names, and threads' stacks. */
#include "base/hash.h"
#include "decode/heap/heap.h"
#include "decode/heap/live_set.h"
#include "decode/name/heap_wrapper.h"
#include "decode/process/thread_stack.h"
#include "tests/unit/scene.h"
#include "tests/unit/unit.h"

#define SCENE SCOPED(scene_deinit) struct scene
#define OPEN VALUE_UNKNOWN
#define HEAP ALLOCATION_HEAP
#define MMAP ALLOCATION_MMAP

struct question {
	uint64_t pid, time, addr;
	uint64_t stack; /* of the block, or 0 */
};

static void check(struct scene *scene, const struct allocation *rows, size_t row_count,
		  const struct question *questions, size_t count)
{
	scene_start(scene);
	struct heap *heap = heap_create(&scene->sideband);
	for (size_t i = row_count; i--;)
		heap_add(heap, &rows[i], 1);
	heap_index(heap);
	for (const struct question *asked = questions; asked < questions + count; asked++) {
		struct heap_block block = heap_find(heap, asked->pid, asked->time, asked->addr);
		assert_int_equal(block.size ? heap_stack(heap, block.stack_id)->stack : 0,
				 asked->stack);
		assert_true(!block.size || asked->addr - block.start < block.size);
	}
	heap_destroy(heap);
}

TEST(blocks_end_in_three_ways)
{
	SCENE scene = { 0 };
	static const struct allocation rows[] = {
		{ 10, 20, 1, 0x100, 0x20, 1, HEAP },   { 20, OPEN, 1, 0x100, 0x20, 2, HEAP },
		{ 30, OPEN, 1, 0x100, 0, 0, HEAP },    { 30, OPEN, 1, 0x100, 0x80, 3, HEAP },
		{ 35, OPEN, 1, 0x110, 0, 0, HEAP },    { 40, 50, 1, 0x170, 0x20, 4, HEAP },
		{ 10, OPEN, 1, -0x10, 0x20, 5, HEAP }, { 10, OPEN, 1, 0x900, 0x20, 6, 77 },
	};
	static const struct question questions[] = {
		{ 1, 9, 0x100, 0 },  { 1, 10, 0x100, 1 }, { 1, 19, 0x11f, 1 },
		{ 1, 19, 0x120, 0 }, { 1, 20, 0x100, 2 }, { 1, 30, 0x100, 3 },
		{ 1, 39, 0x17f, 3 }, { 1, 40, 0x100, 0 }, { 1, 40, 0x170, 4 },
		{ 1, 50, 0x170, 0 }, { 2, 10, 0x100, 0 }, { 1, OPEN, 0x100, 0 },
		{ 1, 10, -0x8, 0 },  { 1, 10, 0x900, 0 },
	};
	check(&scene, rows, ARRAY_LEN(rows), questions, ARRAY_LEN(questions));
}

TEST(a_closed_block_ends_the_open_ones_under_it)
{
	SCENE scene = { 0 };
	static const struct allocation rows[] = {
		{ 10, OPEN, 1, 0x100, 0x10, 1, HEAP },
		{ 50, OPEN, 1, 0x120, 0x10, 2, HEAP },
		{ 20, 30, 1, 0x108, 0x20, 3, HEAP },
		{ 10, OPEN, 1, BIT(40), BIT(33), 4, HEAP },
		{ 20, 30, 1, BIT(40) + BIT(32), 8, 5, HEAP },
	};
	static const struct question questions[] = {
		{ 1, 19, 0x100, 1 }, { 1, 20, 0x100, 0 },   { 1, 20, 0x120, 3 },
		{ 1, 50, 0x120, 2 }, { 1, 20, BIT(40), 0 }, { 1, 19, BIT(40) + BIT(33) - 1, 4 },
	};
	check(&scene, rows, ARRAY_LEN(rows), questions, ARRAY_LEN(questions));
}

TEST(a_heap_block_lies_on_mapped_ones)
{
	SCENE scene = { 0 };
	static const struct allocation rows[] = {
		{ 10, OPEN, 1, 0x1000, 0x8000, 1, MMAP },
		{ 20, 30, 1, 0x2000, 0x10, 2, HEAP },
		{ 20, 40, 1, 0x7000, 0x1000, 3, MMAP },
		{ 50, OPEN, 1, 0x1000, 0, 0, MMAP },
	};
	static const struct question questions[] = {
		{ 1, 20, 0x2000, 2 }, { 1, 20, 0x2010, 1 }, { 1, 30, 0x2000, 1 },
		{ 1, 30, 0x7000, 3 }, { 1, 30, 0x8000, 1 }, { 1, 40, 0x7000, 0 },
		{ 1, 50, 0x2000, 0 },
	};
	check(&scene, rows, ARRAY_LEN(rows), questions, ARRAY_LEN(questions));
}

TEST(children_inherit_until_they_free_or_exec)
{
	SCENE scene = { 0 };
	scene_task(&scene, 20, TASK_FORK, 2, 1, "");
	scene_task(&scene, 22, TASK_FORK, 3, 2, "");
	scene_task(&scene, 23, TASK_FORK, 5, 3, "");
	scene_task(&scene, 45, TASK_FORK, 4, 2, "");
	scene_task(&scene, 50, TASK_EXEC, 2, 1, "new");
	scene_task(&scene, 60, TASK_FORK, 3, 9, ""); /* the pid is used again */
	static const struct allocation rows[] = {
		{ 10, 30, 1, 0x100, 0x10, 1, HEAP },   { 10, OPEN, 1, 0x200, 0x10, 2, HEAP },
		{ 25, OPEN, 1, 0x300, 0x10, 3, HEAP }, { 40, OPEN, 2, 0x100, 0, 0, HEAP },
		{ 10, 15, 1, 0x400, 0x10, 4, HEAP },
	};
	static const struct question questions[] = {
		{ 2, 35, 0x100, 1 }, { 1, 35, 0x100, 0 }, { 2, 40, 0x100, 0 }, { 3, 55, 0x100, 1 },
		{ 4, 55, 0x100, 0 }, { 4, 55, 0x200, 2 }, { 2, 35, 0x300, 0 }, { 2, 50, 0x200, 0 },
		{ 3, 60, 0x200, 0 }, { 1, 60, 0x200, 2 }, { 2, 35, 0x400, 0 }, { 5, 70, 0x100, 1 },
	};
	check(&scene, rows, ARRAY_LEN(rows), questions, ARRAY_LEN(questions));
}

/* Against a model that keeps the owner of every byte. */
TEST(random_blocks_of_all_sizes)
{
	enum { BYTES = 4096, ROWS = 2000, EACH = 8 };
	SCENE scene = { 0 };
	static struct allocation rows[ROWS];
	static struct question questions[ROWS * EACH];
	uint64_t owners[BYTES] = { 0 }, random = 1;
	for (uint64_t id = 1; id <= ROWS; id++) {
		random = hash_mix(random, id);
		uint64_t start = random % BYTES & ~UINT64_C(1);
		uint64_t size =
			MIN(1 + (random >> 16) % (2U << (random >> 40) % 10), BYTES - start);
		rows[id - 1] = (struct allocation){ id, OPEN, 1, start, size, id, HEAP };
		for (uint64_t addr = start; addr < start + size; addr++) {
			if (owners[addr]) {
				const struct allocation *old = &rows[owners[addr] - 1];
				memset(&owners[old->start], 0, old->size * sizeof(*owners));
			}
			owners[addr] = id;
		}
		for (uint64_t i = 0; i < EACH; i++) {
			uint64_t addr = hash_mix(random, i) % BYTES;
			questions[(id - 1) * EACH + i] =
				(struct question){ 1, id, addr, owners[addr] };
		}
	}
	check(&scene, rows, ROWS, questions, ARRAY_LEN(questions));
}

TEST(one_address_used_again_and_again)
{
	enum { ROWS = 300 };
	SCENE scene = { 0 };
	static struct allocation rows[ROWS];
	static struct question questions[2 * ROWS];
	for (uint64_t i = 0; i < ROWS; i++) {
		uint64_t time = 10 * (i + 1);
		rows[i] = (struct allocation){ time, time + 5, 1, 0x100, 0x20, i + 1, HEAP };
		questions[2 * i] = (struct question){ 1, time, 0x110, i + 1 };
		questions[2 * i + 1] = (struct question){ 1, time - 1, 0x110, 0 };
	}
	check(&scene, rows, ROWS, questions, ARRAY_LEN(questions));
}

TEST(the_live_set_grows_and_shrinks)
{
	enum { PLACES = 4096, STEP = 1237 };
	bool present[PLACES] = { 0 };
	SCOPED(live_set_deinit) struct live_set set;
	live_set_init(&set);
	/* The first round visits each place to add it, and the second to remove it. */
	for (uint64_t i = 0; i < UINT64_C(2) * PLACES; i++) {
		uint64_t addr = i * STEP % PLACES, floor = addr + 1;
		while (floor && !present[floor - 1])
			floor--;
		struct live_place place = live_set_floor(&set, addr);
		assert_int_equal(place.id, floor ? floor - 1 : LIVE_NONE);
		if (present[addr])
			live_set_remove(&set, place);
		else
			live_set_insert(&set, place, addr, addr);
		present[addr] = !present[addr];
	}
	assert_int_equal(set.leaves.len, 1);
}

TEST(wrappers_by_name)
{
	static const char *const wrappers[] = {
		"xalloc",
		"xmalloc.part.0",
		"pool_alloc",
		"g_malloc0",
		"PyMem_RawMalloc",
		"checked_calloc",
		"operator new[]",
		"Pool<a::b>::allocate",
		"std::vector<int>::reserve",
		"strdup",
		"alloc::raw_vec::finish_grow",
		"<T as alloc::vec::spec_from_elem::SpecFromElem>::from_elem",
	};
	static const char *const sites[] = {
		"make_list",
		"alloc_matrix",
		"allocate_particles",
		"test_malloc",
		"main",
		"",
		"fill<std::allocator<int> >",
		"my_alloc::Grid::Grid",
		"core::Engine::load",
		"reallocate_rows",
	};
	for (size_t i = 0; i < ARRAY_LEN(wrappers); i++)
		if (!wrapper_function(wrappers[i], ""))
			fail_msg("%s is a wrapper", wrappers[i]);
	for (size_t i = 0; i < ARRAY_LEN(sites); i++)
		if (wrapper_function(sites[i], "/src/main.c"))
			fail_msg("%s is no wrapper", sites[i]);
}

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
		cmocka_unit_test(blocks_end_in_three_ways),
		cmocka_unit_test(a_heap_block_lies_on_mapped_ones),
		cmocka_unit_test(children_inherit_until_they_free_or_exec),
		cmocka_unit_test(random_blocks_of_all_sizes),
		cmocka_unit_test(a_closed_block_ends_the_open_ones_under_it),
		cmocka_unit_test(the_live_set_grows_and_shrinks),
		cmocka_unit_test(one_address_used_again_and_again),
		cmocka_unit_test(wrappers_by_name),
		cmocka_unit_test(stacks_have_owners_only_where_one_thread_fits),
		cmocka_unit_test(stacks_without_guard_mappings_are_told_from_blocks_of_their_size),
		cmocka_unit_test(a_declared_stack_is_its_threads_unless_another_still_runs_on_it),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
