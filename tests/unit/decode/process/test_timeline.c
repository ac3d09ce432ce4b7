/* Address spaces and thread names over time. */
#include <stdio.h>

#include "base/hash.h"
#include "tests/unit/scene.h"
#include "tests/unit/unit.h"

#define PAGE UINT64_C(0x1000)

struct expectation {
	uint64_t pid, time, addr;
	const char *binary;
};

/* Forwards and backwards, so that each answer meets the caches in two states. */
static void expect(struct scene *scene, const struct expectation *rows, size_t count)
{
	scene_start(scene);
	for (size_t i = 0; i < 2 * count; i++) {
		const struct expectation *row = &rows[i < count ? i : 2 * count - 1 - i];
		assert_string_equal(scene_code(scene, row->pid, row->time, row->addr), row->binary);
		assert_string_equal(scene_data(scene, row->pid, row->time, row->addr), row->binary);
	}
	assert_int_equal(scene->notes.set.strings.len, scene->notes_expected);
}

#define EXPECT(scene, ...)                                          \
	do {                                                        \
		const struct expectation rows_[] = { __VA_ARGS__ }; \
		expect(scene, rows_, ARRAY_LEN(rows_));             \
	} while (0)

TEST(later_mappings_cover_earlier_ones)
{
	SCENE scene = { 0 };
	scene_map(&scene, 20, 1, 2 * PAGE, PAGE, "/loses-the-tie");
	scene_map(&scene, 20, 1, 2 * PAGE, PAGE, "/inner");
	scene_map(&scene, 10, 1, PAGE, 3 * PAGE, "/outer");
	scene_map(&scene, 30, 1, PAGE, 0, "/empty");
	scene_map(&scene, 30, 1, -2 * PAGE, 9 * PAGE, "/wraps");
	EXPECT(&scene, { 1, 9, PAGE, "nowhere" }, { 1, 10, PAGE, "outer" },
	       { 1, 19, 2 * PAGE, "outer" }, { 1, 20, 2 * PAGE, "inner" },
	       { 1, 20, 3 * PAGE - 1, "inner" }, { 1, 20, 3 * PAGE, "outer" },
	       { 1, 40, PAGE, "outer" }, { 1, 40, PAGE - 1, "nowhere" },
	       { 1, 40, 4 * PAGE, "nowhere" }, { 1, 40, -PAGE, "wraps" },
	       { 1, 40, VALUE_UNKNOWN, "nowhere" }, { 1, 40, 0, "nowhere" },
	       { 2, 40, PAGE, "nowhere" }, { VALUE_UNKNOWN, VALUE_UNKNOWN, 2 * PAGE, "inner" });
	assert_int_equal(scene_data_site(&scene, 1, 20, 3 * PAGE + 8).vaddr, 2 * PAGE + 8);
}

TEST(forks_execs_and_reused_pids)
{
	SCENE scene = { 0 };
	scene_map(&scene, 10, 1, PAGE, PAGE, "/shell");
	scene_map(&scene, 30, 1, PAGE, 2 * PAGE, "/later");
	scene_map(&scene, 40, 2, 2 * PAGE, PAGE, "/tool");
	scene_task(&scene, 60, TASK_FORK, 2, 1, NULL);
	scene_task(&scene, 50, TASK_EXIT, 2, 1, NULL);
	scene_task(&scene, 40, TASK_EXEC, 2, 0, "tool");
	scene_task(&scene, 20, TASK_FORK, 2, 1, NULL);
	scene_task(&scene, 45, TASK_FORK, 2, 2, NULL)->tid = 3;
	EXPECT(&scene, { 2, 35, PAGE, "shell" }, { 2, 35, 2 * PAGE, "nowhere" },
	       { 1, 35, PAGE, "later" }, { 2, 40, PAGE, "nowhere" }, { 2, 40, 2 * PAGE, "tool" },
	       { 2, 55, 2 * PAGE, "tool" }, { 2, 60, 2 * PAGE, "later" },
	       { VALUE_UNKNOWN, 35, PAGE, "nowhere" });
}

TEST(a_task_that_was_already_running_inherits_nothing)
{
	SCENE scene = { 0 };
	scene_map(&scene, 0, 1, PAGE, PAGE, "/init");
	scene_map(&scene, 0, 2, 2 * PAGE, PAGE, "/daemon");
	scene_map(&scene, 5, 2, 3 * PAGE, PAGE, "//anon");
	scene_task(&scene, 0, TASK_NAME, 2, 0, "daemon");
	scene_task(&scene, 0, TASK_FORK, 2, 1, NULL);
	EXPECT(&scene, { 2, 9, PAGE, "nowhere" }, { 2, 0, 2 * PAGE, "daemon" },
	       { 2, 9, 3 * PAGE, "anon" });
	assert_string_equal(timeline_comm(scene.timeline, 2, 2, 9), "daemon");
}

TEST(only_forks_have_times)
{
	SCENE scene = { 0 };
	scene_map(&scene, 0, 1, PAGE, PAGE, "/parent");
	scene_map(&scene, 0, 2, 2 * PAGE, PAGE, "/child");
	scene_task(&scene, 7, TASK_FORK, 2, 1, NULL);
	scene_task(&scene, 8, TASK_FORK, 1, 2, NULL);
	EXPECT(&scene, { 2, VALUE_UNKNOWN, PAGE, "parent" },
	       { 2, VALUE_UNKNOWN, 2 * PAGE, "child" }, { 1, VALUE_UNKNOWN, 3 * PAGE, "nowhere" });
}

TEST(the_kernel_is_in_every_process)
{
	SCENE scene = { .notes_expected = 1 }; /* nothing tells which kernel it is */
	const uint64_t text = 0xffffffff81000000, module = 0xffffffffc0000000;
	struct mapping *kernel = scene_map(&scene, 0, -1, 0, module, "[kernel.kallsyms]_text");
	kernel->flags = MAPPING_KERNEL | MAPPING_EXEC;
	kernel->offset = text;
	scene_map(&scene, 0, -1, module, PAGE, "/lib/xfs.ko")->flags =
		MAPPING_KERNEL | MAPPING_EXEC;
	EXPECT(&scene, { 7, 1, text, "[kernel.kallsyms]" }, { 8, 1, module, "xfs.ko" },
	       { 7, 1, PAGE, "nowhere" });
	assert_non_null(strstr(scene.notes.set.strings.at[0], "has no build ID"));
	assert_int_equal(resolve_code(scene.resolver, 7, 1, MODE_KERNEL, text).vaddr, text);
	assert_int_equal(resolve_code(scene.resolver, 7, 1, MODE_GUEST_KERNEL, text).binary,
			 SITE_NONE);
}

TEST(thread_names)
{
	SCENE scene = { 0 };
	scene_task(&scene, 30, TASK_NAME, 1, 0, "renamed");
	scene_task(&scene, 10, TASK_EXEC, 1, 0, "main");
	scene_task(&scene, 20, TASK_FORK, 1, 1, "")->tid = 2;
	scene_task(&scene, 40, TASK_NAME, 1, 0, "worker")->tid = 2;
	scene_task(&scene, 50, TASK_EXIT, 1, 1, "")->tid = 2;
	scene_task(&scene, 60, TASK_FORK, 2, 99, "");
	scene_start(&scene);
	assert_string_equal(timeline_comm(scene.timeline, 1, 1, 29), "main");
	assert_string_equal(timeline_comm(scene.timeline, 1, 1, 30), "renamed");
	assert_string_equal(timeline_comm(scene.timeline, 1, 2, 35), "main");
	assert_string_equal(timeline_comm(scene.timeline, 1, 2, 55), "worker");
	assert_string_equal(timeline_comm(scene.timeline, 1, 77, 55), "renamed");
	assert_null(timeline_comm(scene.timeline, 2, 2, 60));
	assert_null(timeline_comm(scene.timeline, 5, 5, 60));
}

static uint64_t random_below(uint64_t limit)
{
	static uint64_t count;
	return hash_mix(hash_mix(1, ++count), 0) % limit;
}

static const char *numbered(uint64_t number)
{
	static char name[32];
	snprintf(name, sizeof(name), "[%u]", (unsigned)number);
	return number ? name : "nowhere";
}

/* The model is the whole state after each step: which step mapped each page of each process. */
TEST(random_histories_agree_with_a_model)
{
	enum { STEPS = 3000, PIDS = 4, PAGES = 48, PAGE_SHIFT = 21 };
	static uint16_t model[STEPS][PIDS][PAGES];
	SCENE scene = { 0 };
	for (uint64_t pid = 0; pid < PIDS; pid++)
		scene_task(&scene, 0, TASK_EXEC, pid, 0, "first");
	for (uint64_t step = 1; step < STEPS; step++) {
		memcpy(model[step], model[step - 1], sizeof(model[step]));
		uint64_t pid = random_below(PIDS),
			 other = (pid + 1 + random_below(PIDS - 1)) % PIDS;
		uint64_t choice = random_below(200), first = 1 + random_below(PAGES - 1);
		if (choice == 0) {
			scene_task(&scene, step, TASK_EXEC, pid, 0, "next");
			memset(model[step][pid], 0, sizeof(model[step][pid]));
		} else if (choice < 120) {
			scene_task(&scene, step, TASK_FORK, pid, other, NULL);
			memcpy(model[step][pid], model[step][other], sizeof(model[step][pid]));
		} else {
			uint64_t pages = 1 + random_below(MIN(PAGES - first, 6));
			scene_map(&scene, step, pid, first << PAGE_SHIFT, pages << PAGE_SHIFT,
				  numbered(step));
			while (pages--)
				model[step][pid][first + pages] = step;
		}
	}
	scene_start(&scene);
	for (uint64_t i = 0, step = 0; i < 100000; i++) {
		step = (step + STEPS - 3 + random_below(8)) % STEPS;
		uint64_t pid = random_below(PIDS), page = random_below(PAGES);
		uint64_t addr = (page << PAGE_SHIFT) + random_below(2) * (BIT(PAGE_SHIFT) - 1);
		const char *expected = numbered(model[step][pid][page]);
		assert_string_equal(scene_code(&scene, pid, step, addr), expected);
		assert_string_equal(scene_data(&scene, pid, step, addr), expected);
	}
}

TEST(many_mappings_at_one_address_and_a_growing_heap)
{
	const uint64_t count = 50000, heap = BIT(32);
	SCENE scene = { 0 };
	for (uint64_t i = 1; i <= count; i++) {
		scene_map(&scene, i, 1, PAGE, PAGE, numbered(1 + i % 7));
		scene_map(&scene, i, 1, heap, i * PAGE, "[heap]");
	}
	scene_start(&scene);
	for (uint64_t i = 1; i <= count; i++) {
		assert_string_equal(scene_code(&scene, 1, i, PAGE), numbered(1 + i % 7));
		assert_string_equal(scene_data(&scene, 1, i, heap + i * PAGE - 1), "[heap]");
		assert_string_equal(scene_data(&scene, 1, i, heap + i * PAGE), "nowhere");
	}
}

TEST(a_long_line_of_forks)
{
	const uint64_t count = 10000;
	SCENE scene = { 0 };
	for (uint64_t pid = 1; pid <= count; pid++) {
		scene_map(&scene, 3 * pid, pid, pid * PAGE, PAGE, numbered(pid));
		scene_task(&scene, 3 * pid + 1, TASK_FORK, pid + 1, pid, NULL);
		scene_map(&scene, 3 * pid + 2, pid, pid * PAGE, PAGE, "[after the fork]");
	}
	scene_start(&scene);
	for (uint64_t pid = 1; pid <= count; pid++) {
		uint64_t heir = pid + 1 + random_below(count + 1 - pid);
		assert_string_equal(scene_data(&scene, heir, VALUE_UNKNOWN, pid * PAGE),
				    numbered(pid));
		assert_string_equal(scene_data(&scene, pid, VALUE_UNKNOWN, heir * PAGE), "nowhere");
	}
}

/* More instructions than the cache holds, in batches with and without times. */
TEST(batches_give_each_row_its_own_answer)
{
	enum { ROWS = 1000, SWITCH_TIME = 50 };
	static struct site code[ROWS], data[ROWS];
	SCENE scene = { 0 };
	scene_map(&scene, 0, 1, BIT(20), BIT(17), "/early");
	scene_map(&scene, SWITCH_TIME, 1, BIT(20), BIT(17), "/late");
	scene_map(&scene, 0, 2, BIT(20), BIT(17), "/other");
	scene_start(&scene);
	for (int round = 0; round < 200; round++) {
		SCOPED(batch_deinit) struct batch batch;
		batch_init(&batch, 0, SITE_COLUMNS & ~(round % 2 * BIT(COL_TIME)), ROWS);
		for (size_t i = 0; i < ROWS; i++) {
			uint64_t addr = BIT(20) + random_below(i % 2 ? BIT(17) : 16);
			batch_push(&batch,
				   (uint64_t[COLUMN_COUNT]){ [COL_IP] = addr,
							     [COL_ADDR] = addr,
							     [COL_PID] = 1 + random_below(2),
							     [COL_TIME] = random_below(100) });
		}
		resolve_code_batch(scene.resolver, &batch, code);
		resolve_data_batch(scene.resolver, &batch, data);
		for (size_t i = 0; i < ROWS; i++) {
			bool late = batch_value(&batch, COL_TIME, i, VALUE_UNKNOWN) >= SWITCH_TIME;
			const char *expected = batch.col[COL_PID][i] == 2 ? "other"
					       : late			  ? "late"
									  : "early";
			assert_string_equal(scene_describe(&scene, code[i]), expected);
			assert_int_equal(code[i].vaddr, batch.col[COL_IP][i] - BIT(20));
			assert_memory_equal(&code[i], &data[i], sizeof(code[i]));
		}
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(later_mappings_cover_earlier_ones),
		cmocka_unit_test(forks_execs_and_reused_pids),
		cmocka_unit_test(a_task_that_was_already_running_inherits_nothing),
		cmocka_unit_test(only_forks_have_times),
		cmocka_unit_test(the_kernel_is_in_every_process),
		cmocka_unit_test(thread_names),
		cmocka_unit_test(random_histories_agree_with_a_model),
		cmocka_unit_test(many_mappings_at_one_address_and_a_growing_heap),
		cmocka_unit_test(a_long_line_of_forks),
		cmocka_unit_test(batches_give_each_row_its_own_answer),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
