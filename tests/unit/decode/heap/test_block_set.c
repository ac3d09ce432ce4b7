/* The set of live blocks, against a map of every byte. */
#include "decode/heap/block_set.h"
#include "tests/unit/unit.h"

enum { SPACE = 1 << 17, ROUNDS = 20000 };

static void count_bytes(void *total, struct block *block)
{
	*(uint64_t *)total += block->size;
}

TEST(test_a_search_finds_exactly_what_overlaps)
{
	static const uint64_t most[] = { 1, 40, 40, 300, 300, 4096, 9000, SPACE };
	static uint8_t used[2 * SPACE];
	SCOPED(block_set_deinit) struct block_set set;
	block_set_init(&set);
	uint64_t bytes = 0;
	for (uint64_t round = 1; round <= ROUNDS; round++) {
		uint64_t random = hash_mix(hash_mix(0, round), 0);
		uint64_t start = random % SPACE;
		uint64_t size = 1 + (random >> 20) % most[random >> 61];
		struct block *found = block_set_find(&set, start, size);
		assert_int_equal(found != NULL, memchr(used + start, 1, size) != NULL);
		if (found) {
			assert_true(found->start < start + size &&
				    start < found->start + found->size);
			memset(used + found->start, 0, found->size);
			bytes -= found->size;
			block_set_remove(&set, found);
		} else {
			memset(used + start, 1, size);
			bytes += size;
			block_set_add(&set, &(struct block){ .start = start, .size = size });
		}
	}
	uint64_t visited = 0;
	block_set_visit(&set, count_bytes, &visited);
	assert_int_equal(visited, bytes);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_a_search_finds_exactly_what_overlaps),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
