/* Forks share their ancestors' ranges, however many there are of either. */
#include "decode/process/space.h"
#include "tests/unit/unit.h"

enum { GENERATIONS = 600, PAGE = 4096, MANY = 20000 };

static struct space line[GENERATIONS];

static void map(struct space *space, uint64_t time, uint64_t page)
{
	vec_push(&space->layers[LAYER_MAPPINGS].ranges,
		 (struct layer_range){ time, page * PAGE, (page + 1) * PAGE, space });
}

static const void *owner(const struct space *space, uint64_t page)
{
	struct extent valid = EXTENT_ALL;
	return space_find(space, LAYER_MAPPINGS, UINT64_MAX - 1, page * PAGE, &valid);
}

/* Each maps the page of its own number. One of them also maps many pages beyond those. */
static void make_line(size_t large)
{
	for (size_t i = 0; i < GENERATIONS; i++) {
		space_deinit(&line[i]);
		line[i] = (struct space){ 0 };
		space_inherit(&line[i], i ? &line[i - 1] : NULL, i);
		map(&line[i], i, i);
		for (size_t page = 0; i == large && page < MANY; page++)
			map(&line[i], i, GENERATIONS + page);
		space_index(&line[i]);
	}
}

TEST(a_large_ancestor_is_not_copied)
{
	static const size_t cases[] = { 0, 3, 15, 16, 255, 500 };
	for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
		size_t large = cases[i];
		make_line(large);
		for (size_t heir = large + 1; heir < GENERATIONS; heir++) {
			assert_true(line[heir].layers[LAYER_MAPPINGS].ranges.len < MANY);
			assert_ptr_equal(owner(&line[heir], GENERATIONS + heir), &line[large]);
		}
		for (size_t page = 0; page < GENERATIONS; page++)
			assert_ptr_equal(owner(&line[GENERATIONS - 1], page), &line[page]);
	}
}

TEST(a_long_line_has_shortcuts)
{
	make_line(0);
	size_t visits = 0;
	for (const struct space *space = &line[GENERATIONS - 1]; space; space = space->parent)
		visits++;
	assert_between(visits, 1, 3 * 16);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_large_ancestor_is_not_copied),
		cmocka_unit_test(a_long_line_has_shortcuts),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
