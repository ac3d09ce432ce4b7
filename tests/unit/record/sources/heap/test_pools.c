#include "fmt/trace/sideband.h"
#include "record/sources/heap/pools.h"
#include "tests/unit/unit.h"

enum { BASE = 0x10000, DEPTHS = ALLOCATION_KINDS - ALLOCATION_CARVED };

static void count_end(void *count, struct block *block UNUSED)
{
	++*(size_t *)count;
}

static size_t ended;
static const struct pools_listener listener = { count_end, &ended };

static void carve(struct pools *pools, uint64_t start, uint64_t size, uint64_t pool)
{
	pools_carve(pools, (struct block){ start, .size = size }, pool, pool, listener);
}

/* 0 if no block is there. */
static uint32_t pool_at(struct pools *pools, uint64_t addr)
{
	const struct block *block = pools_find(pools, addr, 1);
	return block ? pools_stack_of(pools, block) : 0;
}

static void too_deep_a_block_replaces_the_innermost(void **state UNUSED)
{
	struct pools *pools = pools_create();
	for (uint64_t pool = 1; pool <= DEPTHS + 1; pool++)
		carve(pools, BASE, 100 - pool, pool);
	assert_int_equal(pool_at(pools, BASE), DEPTHS + 1);
	assert_int_equal(pool_at(pools, BASE + 99 - DEPTHS), DEPTHS - 1);
	assert_true(pools_free(pools, BASE, 2, listener));
	assert_int_equal(pool_at(pools, BASE), 1);
	pools_destroy(pools);
}

static void a_dead_block_takes_no_live_one_along(void **state UNUSED)
{
	struct pools *pools = pools_create();
	carve(pools, BASE, 100, 1);
	carve(pools, BASE, 10, 2);
	carve(pools, BASE + 10, 10, 1);
	assert_int_equal(pool_at(pools, BASE), 2);
	assert_int_equal(pool_at(pools, BASE + 20), 0);
	carve(pools, BASE + 5, 2, 2);
	assert_int_equal(pool_at(pools, BASE), 0);
	pools_destroy(pools);
}

static void a_reset_finds_all_blocks_after_much_reuse_and_in_a_copy(void **state UNUSED)
{
	enum { SLOTS = 50, SIZE = 200 };
	struct pools *pools = pools_create();
	for (uint64_t i = 0; i < 10000; i++)
		carve(pools, BASE + i * 7 % SLOTS * SIZE, SIZE, i < 9000 ? 1 + i % 3 : 1 + i % 2);
	struct pools *copy = pools_copy(pools);
	ended = 0;
	pools_trim(pools, 1, (struct block){ 0 }, listener);
	pools_trim(copy, 2, (struct block){ 0 }, listener);
	assert_int_equal(ended, SLOTS);
	for (uint64_t slot = 0; slot < SLOTS; slot++) {
		assert_int_equal(pool_at(pools, BASE + slot * SIZE), slot % 2 ? 2 : 0);
		assert_int_equal(pool_at(copy, BASE + slot * SIZE), slot % 2 ? 0 : 1);
	}
	pools_destroy(pools);
	pools_destroy(copy);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(too_deep_a_block_replaces_the_innermost),
		cmocka_unit_test(a_dead_block_takes_no_live_one_along),
		cmocka_unit_test(a_reset_finds_all_blocks_after_much_reuse_and_in_a_copy),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
