/* A side-band that forgets its past gives the same answers from then on. */
#include "base/hash.h"
#include "decode/compact.h"
#include "decode/heap/heap.h"
#include "decode/process/thread_stack.h"
#include "tests/unit/unit.h"

enum { PIDS = 6, SLOTS = 12, PAGE = 4096, BLOCK = 64, BASE = 1 << 20 };

struct reading {
	struct binary_set *set;
	struct timeline *timeline;
	struct heap *heap;
};

static struct reading reading_of(const struct sideband *sideband)
{
	struct reading reading = { binary_set_create(&(struct binary_search){ 0 }, NULL),
				   .heap = heap_create(sideband) };
	reading.timeline = timeline_create(sideband, reading.set);
	heap_add(reading.heap, sideband->allocations.at, sideband->allocations.len);
	heap_index(reading.heap, 1);
	return reading;
}

static void reading_deinit(struct reading *reading)
{
	heap_destroy(reading->heap);
	timeline_destroy(reading->timeline);
	binary_set_destroy(reading->set);
}

static uint64_t mapped_at(const struct reading *reading, uint64_t pid, uint64_t time, uint64_t slot)
{
	const struct placement *found = timeline_find(reading->timeline, LAYER_MAPPINGS, pid, time,
						      BASE + slot * PAGE, &EXTENT_ALL);
	return found ? found->mapping->time : 0;
}

static uint64_t stack_at(const struct reading *reading, uint64_t pid, uint64_t time, uint64_t slot)
{
	struct heap_block block =
		heap_find(reading->heap, &(struct heap_hints){ 0 }, pid, time, BASE + slot * BLOCK);
	return block.size ? heap_stack(reading->heap, block.stack_id)->stack : 0;
}

/* Something that a process does. Process 1 never ends. */
static void act(struct sideband *out, uint64_t time, bool *alive)
{
	static const char *const names[] = { "a", "b", "c", "d", "e" };
	uint64_t dice = hash_mix(7, time), pid = 1 + dice % PIDS, other = 1 + (dice >> 8) % PIDS;
	uint64_t slot = (dice >> 16) % SLOTS, what = (dice >> 32) % 32;
	struct task task = { time, TASK_NAME, pid, pid, .comm = names[time % ARRAY_LEN(names)] };
	if (!alive[pid]) {
		other = alive[other] ? other : 1;
		vec_push(&out->tasks, (struct task){ time, TASK_FORK, pid, pid, other, other, "" });
		alive[pid] = true;
	} else if (what < 4) {
		task.change = what == 0 ? TASK_EXEC : what == 1 || pid == 1 ? TASK_NAME : TASK_EXIT;
		alive[pid] = task.change != TASK_EXIT;
		vec_push(&out->tasks, task);
	} else if (what < 16) {
		vec_push(&out->mappings,
			 (struct mapping){ time, pid, BASE + slot * PAGE, (1 + what % 3) * PAGE,
					   .flags = MAPPING_READ, .path = "//anon",
					   .build_id = "" });
	} else {
		uint64_t size = what < 26 ? BLOCK : 0;
		vec_push(&out->allocations,
			 (struct allocation){ time, VALUE_UNKNOWN, pid, BASE + slot * BLOCK, size,
					      size ? time : 0, ALLOCATION_HEAP });
	}
}

TEST(addresses_and_names_keep_their_meaning)
{
	enum { STEPS = 3000, EVERY = 37, LAG = 20 };
	SCOPED(sideband_deinit) struct sideband whole = { 0 };
	SCOPED(sideband_deinit) struct sideband brief = { 0 };
	static bool alive[STEPS + 1][PIDS + 1] = { { false, true } };
	bool twin[PIDS + 1] = { false, true };
	vec_push(&whole.tasks, (struct task){ 0, TASK_NAME, 1, 1, .comm = "first" });
	vec_append(&brief.tasks, &whole.tasks);
	uint64_t named = 0;
	for (uint64_t now = 1; now <= STEPS; now++) {
		memcpy(alive[now], alive[now - 1], sizeof(*alive));
		act(&whole, now, alive[now]);
		act(&brief, now, twin);
		if (now % EVERY)
			continue;
		assert_true(sideband_compact(&brief, now - LAG));
		SCOPED(reading_deinit) struct reading a = reading_of(&whole);
		SCOPED(reading_deinit) struct reading b = reading_of(&brief);
		for (uint64_t time = now - LAG; time <= now; time++) {
			for (uint64_t pid = 1; pid <= PIDS; pid++) {
				if (!alive[time][pid])
					continue;
				assert_string_equal(timeline_comm(a.timeline, pid, pid, time),
						    timeline_comm(b.timeline, pid, pid, time));
				for (uint64_t slot = 0; slot < SLOTS; slot++) {
					assert_int_equal(mapped_at(&a, pid, time, slot),
							 mapped_at(&b, pid, time, slot));
					assert_int_equal(stack_at(&a, pid, time, slot),
							 stack_at(&b, pid, time, slot));
					named += mapped_at(&b, pid, time, slot) &&
						 stack_at(&b, pid, time, slot);
				}
			}
		}
	}
	assert_true(named > STEPS);
	assert_true(brief.mappings.len < whole.mappings.len / 10);
}

static void start_thread(struct sideband *out, uint64_t time, uint64_t tid, uint64_t stack)
{
	enum { SIZE = 1 << 20 };
	vec_push(&out->mappings, (struct mapping){ time, 1, stack, SIZE, .path = "//anon" });
	vec_push(&out->mappings,
		 (struct mapping){ time + 1, 1, stack + PAGE, SIZE - PAGE,
				   .flags = MAPPING_READ | MAPPING_WRITE, .path = "//anon" });
	vec_push(&out->tasks, (struct task){ time + 2, TASK_FORK, 1, tid, 1, 1, "" });
}

TEST(stacks_keep_their_threads)
{
	SCOPED(sideband_deinit) struct sideband sideband = { .machine.arch = "x86_64" };
	start_thread(&sideband, 10, 2, BIT(30));
	start_thread(&sideband, 20, 3, BIT(31));
	vec_push(&sideband.tasks, (struct task){ 30, TASK_EXIT, 1, 2, .comm = "" });
	/* The leader may end before its process does. */
	vec_push(&sideband.tasks, (struct task){ 40, TASK_EXIT, 1, 1, .comm = "" });
	for (uint64_t horizon = 100; horizon < 103; horizon++)
		assert_true(sideband_compact(&sideband, horizon));
	SCOPED(reading_deinit) struct reading reading = reading_of(&sideband);
	struct thread_stacks *stacks = thread_stacks_create(&sideband, reading.timeline);
	assert_present(stacks);
	assert_int_equal(thread_stacks_find(stacks, 1, 200, BIT(31) + BIT(16), &EXTENT_ALL), 3);
	assert_int_equal(thread_stacks_find(stacks, 1, 200, BIT(30) + BIT(16), &EXTENT_ALL),
			 VALUE_UNKNOWN);
	thread_stacks_destroy(stacks);
}

TEST(a_stack_without_blocks_lasts_as_long_as_its_process)
{
	SCOPED(sideband_deinit) struct sideband sideband = { 0 };
	vec_push(&sideband.tasks, (struct task){ 1, TASK_EXEC, 1, 1, .comm = "a" });
	vec_push(&sideband.stack_frames, (struct stack_frame){ 9, 0, .ip = 0x1234 });
	vec_push(&sideband.allocations,
		 (struct allocation){ 10, 20, 1, BASE, BLOCK, 9, ALLOCATION_HEAP });
	vec_push(&sideband.tasks, (struct task){ 200, TASK_EXIT, 1, 1, .comm = "" });
	for (uint64_t horizon = 100; horizon <= 300; horizon += 50) {
		sideband_compact(&sideband, horizon);
		assert_int_equal(sideband.stack_frames.len, horizon <= 200);
	}
}

TEST(ever_new_addresses_are_bounded)
{
	SCOPED(sideband_deinit) struct sideband sideband = { 0 };
	for (uint64_t time = 1; time <= COMPACT_MOST_MAPPINGS + 10; time++)
		vec_push(&sideband.mappings,
			 (struct mapping){ time, 1, time * PAGE, PAGE, .path = "//anon" });
	assert_false(sideband_compact(&sideband, BIT(40)));
	assert_int_equal(sideband.mappings.len, COMPACT_MOST_MAPPINGS);
	assert_int_equal(sideband.mappings.at[0].time, 1);
	assert_int_equal(vec_last(&sideband.mappings)->time, COMPACT_MOST_MAPPINGS + 10);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(addresses_and_names_keep_their_meaning),
		cmocka_unit_test(stacks_keep_their_threads),
		cmocka_unit_test(a_stack_without_blocks_lasts_as_long_as_its_process),
		cmocka_unit_test(ever_new_addresses_are_bounded),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
