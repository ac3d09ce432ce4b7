/* Blocks over time. */
#include "base/hash.h"
#include "decode/heap/heap.h"
#include "tests/unit/scene.h"
#include "tests/unit/unit.h"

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
	heap_index(heap, 2);
	struct heap_hints hints = { 0 };
	for (const struct question *asked = questions; asked < questions + count; asked++) {
		struct heap_block block =
			heap_find(heap, &hints, asked->pid, asked->time, asked->addr);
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

TEST(a_hint_holds_only_as_far_as_its_block)
{
	enum { AT = 1 << 24, LARGE = 1 << 20 };
	SCENE scene = { 0 };
	scene_task(&scene, 50, TASK_FORK, 2, 1, "child");
	scene_task(&scene, 90, TASK_EXEC, 1, 1, "other");
	static const struct allocation rows[] = {
		{ 10, OPEN, 1, AT, LARGE, 1, MMAP },
		{ 20, 30, 1, AT + 0x100, 0x10, 2, HEAP },
		{ 40, OPEN, 1, AT + 0x1000, 0x1000, 3, MMAP },
		{ 10, OPEN, 1, AT + LARGE, LARGE, 4, HEAP },
		{ 60, OPEN, 2, AT + LARGE, 0, 0, HEAP },
		{ 70, OPEN, 1, AT + LARGE, 0, 0, HEAP },
	};
	static const struct question questions[] = {
		{ 1, 20, AT, 1 },	  { 1, 20, AT + 0x100, 2 },  { 1, 30, AT + 0x100, 1 },
		{ 1, 9, AT, 0 },	  { 1, 39, AT + 0x1000, 1 }, { 1, 40, AT + 0x1000, 3 },
		{ 1, 40, AT, 1 },	  { 1, 40, AT + 0x1fff, 3 }, { 3, 40, AT, 0 },
		{ 1, OPEN, AT, 0 },	  { 1, 90, AT, 0 },	     { 1, 69, AT + LARGE, 4 },
		{ 1, 70, AT + LARGE, 0 }, { 2, 59, AT + LARGE, 4 },  { 2, 60, AT + LARGE, 0 },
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

/* What held the address then, by the rows alone. They are in the order in which they count. */
static uint64_t stack_by_rows(const struct allocation *rows, size_t count, uint64_t time,
			      uint64_t addr)
{
	const struct allocation *holder = NULL;
	for (const struct allocation *row = rows; row < rows + count && row->time <= time; row++) {
		if (addr - row->start < row->size)
			holder = row;
		else if (holder && holder->end_time == OPEN &&
			 (row->size ? row->start < holder->start + holder->size &&
					      holder->start < row->start + row->size
				    : row->start == holder->start))
			holder = NULL;
	}
	return holder && time < holder->end_time ? holder->stack : 0;
}

/* The widest blocks meet too many shards to be swept beside them. */
TEST(blocks_across_the_edges_of_shards)
{
	enum { ROWS = 1500, EDGE = 1 << 16 };
	for (uint64_t edges = 3; edges <= 300; edges *= 100) {
		SCENE scene = { 0 };
		scene_start(&scene);
		static struct allocation rows[ROWS];
		uint64_t random = edges;
		for (uint64_t i = 0; i < ROWS; i++) {
			random = hash_mix(random, i);
			uint64_t start =
				(1 + random % edges) * EDGE + ((random >> 12) % 32 - 16) * 16;
			uint64_t size = (random >> 20) % 8 ? 1 + (random >> 24) % 100
							   : 1 + (random >> 24) % (edges * EDGE);
			uint64_t time = BIT(40) + i / 3 * 1000;
			rows[i] = (struct allocation){
				time, random >> 61 || i % 3 < 2 ? OPEN : time + 1,
				1,    start,
				size, i + 1,
				HEAP
			};
			if (i % 3 == 0 && i > 8)
				rows[i] = (struct allocation){ time, OPEN, 1,
							       rows[i - 1 - random % 8].start,
							       .kind = HEAP };
		}
		/* Some moments come late. */
		struct heap *heap = heap_create(&scene.sideband);
		for (size_t late = 0; late < 2; late++)
			for (size_t i = 0; i < ROWS; i += 3)
				if ((i % 7 == 0) == late)
					heap_add(heap, &rows[i], 3);
		heap_index(heap, 2);
		size_t found = 0;
		struct heap_hints hints = { 0 };
		for (size_t i = 0; i < ROWS; i++) {
			for (uint64_t later = 0; later < 40000; later = 3 * later + 1000) {
				uint64_t time = rows[i].time + later;
				uint64_t addr =
					rows[i].start + hash_mix(i, later) % (rows[i].size + 1);
				struct heap_block block = heap_find(heap, &hints, 1, time, addr);
				assert_int_equal(
					block.size ? heap_stack(heap, block.stack_id)->stack : 0,
					stack_by_rows(rows, ROWS, time, addr));
				found += block.size > 0;
			}
		}
		assert_true(found > ROWS / 2);
		heap_destroy(heap);
	}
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

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(blocks_end_in_three_ways),
		cmocka_unit_test(a_hint_holds_only_as_far_as_its_block),
		cmocka_unit_test(a_heap_block_lies_on_mapped_ones),
		cmocka_unit_test(children_inherit_until_they_free_or_exec),
		cmocka_unit_test(random_blocks_of_all_sizes),
		cmocka_unit_test(blocks_across_the_edges_of_shards),
		cmocka_unit_test(a_closed_block_ends_the_open_ones_under_it),
		cmocka_unit_test(one_address_used_again_and_again),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
