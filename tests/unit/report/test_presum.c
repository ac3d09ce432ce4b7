/* Summing ahead changes no sum, and moves no sample past a change. */
#include "base/rowmap.h"
#include "report/dataset/presum.h"
#include "tests/unit/unit.h"

#define COLUMNS                                                                           \
	(BIT(COL_IP) | BIT(COL_PID) | BIT(COL_MODE) | BIT(COL_TIME) | BIT(COL_DATA_SRC) | \
	 BIT(COL_WEIGHT1) | BIT(COL_PERIOD))

enum { KEYS = 6, SUMS = 4 };

static const uint64_t change_times[] = { 10000, 10001, 70000 };

struct sums {
	struct rowmap map;
	size_t rows;
};

static uint64_t amount(uint64_t value)
{
	return value == VALUE_UNKNOWN ? 0 : value;
}

static struct error *add(void *context, const struct batch *batch)
{
	struct sums *sums = context;
	uint64_t *const *col = batch->col;
	assert_in_range(batch->rows, 1, SCAN_ROWS);
	sums->rows += batch->rows;
	for (size_t i = 0; i < batch->rows; i++) {
		uint64_t era = count_up_to(change_times, ARRAY_LEN(change_times), col[COL_TIME][i]);
		uint64_t *row =
			rowmap_at(&sums->map, (uint64_t[KEYS]){ batch->event, era, col[COL_IP][i],
								col[COL_PID][i], col[COL_MODE][i],
								col[COL_DATA_SRC][i] });
		uint64_t weight = amount(col[COL_WEIGHT1][i]), period = amount(col[COL_PERIOD][i]);
		row[0] += batch->counts ? batch->counts[i] : 1;
		row[1] += weight;
		row[2] += period;
		row[3] += batch->counts ? batch->costs[i] : weight * period;
	}
	return NULL;
}

/* Each few batches have an oddity of their own. */
static void fill(struct batch *batch, uint64_t number, uint64_t ips, uint64_t kinds)
{
	batch_clear(batch);
	batch->event = number % 3 == 0;
	for (uint64_t i = 0; i < SCAN_ROWS - number % 2; i++) {
		uint64_t random = hash_mix(hash_mix(1, number), i), odd = i == 7 ? number % 23 : 0;
		batch_push(batch,
			   (uint64_t[COLUMN_COUNT]){
				   [COL_IP] = random % ips,
				   [COL_PID] = odd == 1	  ? VALUE_UNKNOWN
					       : odd == 2 ? BIT(40)
							  : 1,
				   [COL_MODE] = odd == 3   ? VALUE_UNKNOWN
						: odd == 4 ? 999
							   : 2,
				   [COL_TIME] = odd == 5 ? VALUE_UNKNOWN : number * SCAN_ROWS + i,
				   [COL_DATA_SRC] = (random >> 32) % kinds - 1,
				   [COL_WEIGHT1] = odd == 6	      ? VALUE_UNKNOWN
						   : odd == 7	      ? BIT(50)
						   : number % 23 == 8 ? BIT(30)
								      : random >> 56,
				   [COL_PERIOD] = odd == 9     ? VALUE_UNKNOWN
						  : number % 5 ? 1000
							       : random >> 50 });
	}
}

/* Returns how many rows were left of each 100. */
static size_t check(uint64_t ips, uint64_t kinds)
{
	enum { BATCHES = 300 };
	struct sums direct = { 0 }, summed = { 0 };
	rowmap_init(&direct.map, KEYS, SUMS);
	rowmap_init(&summed.map, KEYS, SUMS);
	const u64_vec changes = { (uint64_t *)change_times, ARRAY_LEN(change_times), 0 };
	SCOPED(presum_deinit) struct presum presum = { &changes, add, .context = &summed };
	SCOPED(batch_deinit) struct batch batch;
	batch_init(&batch, 0, COLUMNS, SCAN_ROWS);
	for (uint64_t number = 0; number < BATCHES; number++) {
		fill(&batch, number, ips, kinds);
		add(&direct, &batch);
		assert_null(presum_add(&presum, &batch));
	}
	assert_null(presum_flush(&presum));
	assert_int_equal(summed.map.len, direct.map.len);
	for (size_t i = 0; i < direct.map.len; i++) {
		const uint64_t *sums = rowmap_get(&summed.map, rowmap_key(&direct.map, i));
		assert_non_null(sums);
		assert_memory_equal(sums, rowmap_values(&direct.map, i), SUMS * sizeof(*sums));
	}
	rowmap_deinit(&direct.map);
	rowmap_deinit(&summed.map);
	return 100 * summed.rows / direct.rows;
}

TEST(few_instructions_leave_few_rows)
{
	assert_in_range(check(20, 8), 1, 30);
}

TEST(more_instructions_or_kinds_than_there_is_room_for)
{
	check(1000000, 3);
	check(20, 300);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(few_instructions_leave_few_rows),
		cmocka_unit_test(more_instructions_or_kinds_than_there_is_room_for),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
