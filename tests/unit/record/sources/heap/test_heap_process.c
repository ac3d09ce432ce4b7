/* A process's blocks, under ranges that go past the last address. */
#include "record/sources/heap/process.h"
#include "tests/unit/unit.h"

#define PAGE UINT64_C(4096)

/* The size of the block at `addr` after two events, or 0. */
static uint64_t size_after(struct heap_event first, struct heap_event second, uint64_t addr)
{
	uint64_t stacks = 0;
	SCOPED(sideband_deinit) struct sideband out = { 0 };
	struct heap_process *process = heap_process_create(1, &stacks);
	heap_process_apply(process, &first, &out);
	heap_process_apply(process, &second, &out);
	heap_process_touch(process, addr, &out);
	heap_process_destroy(process);
	return out.allocations.len ? vec_last(&out.allocations)->size : 0;
}

static void test_a_range_stops_at_the_last_address(void **state UNUSED)
{
	const struct heap_event map = { HEAP_MAP, .start = 8 * PAGE, .size = 4 * PAGE };
	struct heap_event rest = { HEAP_UNMAP, .start = 9 * PAGE, .size = UINT64_MAX };
	assert_int_equal(size_after(map, rest, 8 * PAGE), PAGE);
	assert_int_equal(size_after(map, rest, 9 * PAGE), 0);
	rest.change = HEAP_ALLOC;
	assert_int_equal(size_after(map, rest, 8 * PAGE), PAGE);
	assert_int_equal(size_after(map, rest, 20 * PAGE), UINT64_MAX - 9 * PAGE);
}

static void test_a_failed_mapping_is_no_block(void **state UNUSED)
{
	const struct heap_event failed = { HEAP_MAP, .start = UINT64_MAX, .size = 2 * PAGE };
	assert_int_equal(size_after(failed, failed, UINT64_MAX), 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_a_range_stops_at_the_last_address),
		cmocka_unit_test(test_a_failed_mapping_is_no_block),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
