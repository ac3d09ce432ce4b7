/* Sums that are kept from chunk to chunk are those of the samples. */
#include "fmt/native/chunk.h"
#include "fmt/native/sums.h"
#include "tests/unit/unit.h"

#define STORED (BIT(COL_IP) | BIT(COL_MODE) | BIT(COL_WEIGHT1) | BIT(COL_PERIOD))

enum { KEYS = 4, SUMS = 4 };

struct scene {
	struct rowmap direct, summed;
	struct sum_table table;
	struct integer_reader readers[COLUMN_COUNT];
	struct encoded encoded[COLUMN_COUNT];
	size_t rows_received;
};

static void add(struct rowmap *map, const uint64_t *key, const uint64_t *sums)
{
	uint64_t *row = rowmap_at(map, key);
	for (size_t i = 0; i < SUMS; i++)
		row[i] += sums[i];
}

static struct error *receive(void *context, const struct batch *batch)
{
	struct scene *scene = context;
	uint64_t *const *col = batch->col;
	scene->rows_received += batch->rows;
	for (size_t i = 0; i < batch->rows; i++)
		add(&scene->summed,
		    (uint64_t[]){ batch->event, col[COL_TIME][i], col[COL_IP][i],
				  col[COL_MODE][i] },
		    (uint64_t[]){ batch->counts[i], col[COL_WEIGHT1][i], col[COL_PERIOD][i],
				  batch->costs[i] });
	return NULL;
}

struct shape {
	size_t rows, event, era;
	uint64_t first_ip, ips, mode, least_latency, period, periods;
};

static void add_chunk(struct scene *scene, struct shape shape, size_t times)
{
	static uint64_t values[COLUMN_COUNT][CHUNK_MAX_ROWS];
	for (size_t i = 0; i < shape.rows; i++) {
		uint64_t random = hash_mix(hash_mix(1, shape.first_ip), i);
		uint64_t ip = values[COL_IP][i] = shape.first_ip + random % shape.ips;
		uint64_t latency = values[COL_WEIGHT1][i] = shape.least_latency + (random >> 56);
		uint64_t period = values[COL_PERIOD][i] =
			shape.period + (random >> 32) % shape.periods;
		values[COL_MODE][i] = shape.mode;
		add(&scene->direct, (uint64_t[]){ shape.event, shape.era, ip, shape.mode },
		    (uint64_t[]){ times, times * latency, times * period,
				  times * latency * period });
	}
	bits_for_each(column, STORED)
		encode_integers(column == COL_IP ? ENCODING_DICTIONARY : ENCODING_PLAIN,
				values[column], shape.rows, &scene->encoded[column]);
	while (times--) {
		bits_for_each(column, STORED)
			assert_true(integer_reader_open(&scene->readers[column],
							column == COL_IP ? ENCODING_DICTIONARY
									 : ENCODING_PLAIN,
							&scene->encoded[column].bytes, shape.rows));
		struct sum_input input = { scene->readers, STORED | BIT(COL_TIME),
					   shape.event,	   shape.rows,
					   shape.era,	   .era = shape.era };
		assert_true(sum_input_fit(&input));
		assert_null(sum_table_add(&scene->table, &input, receive, scene));
	}
}

TEST(chunks_that_go_together_and_those_that_do_not)
{
	static const struct shape shapes[] = {
		{ 5000, 0, 0, 100, 300, 2, 0, 10, 1 }, { 5001, 0, 0, 120, 300, 2, 0, 10, 1 },
		{ 5000, 0, 0, 900, 300, 2, 0, 10, 1 }, { 5000, 0, 0, 900, 1, 2, 0, 10, 1 },
		{ 5000, 0, 0, 900, 30, 1, 0, 10, 1 },  { 5000, 0, 0, 900, 30, 1, 0, 11, 1 },
		{ 5000, 0, 1, 900, 30, 1, 0, 11, 1 },  { 5000, 1, 1, 900, 30, 1, 0, 11, 1 },
		{ 5000, 1, 1, 900, 30, 1, 0, 11, 7 },  { 5000, 1, 1, 901, 30, 1, 0, 500, 9 },
	};
	static struct scene scene;
	rowmap_init(&scene.direct, KEYS, SUMS);
	rowmap_init(&scene.summed, KEYS, SUMS);
	for (size_t i = 0; i < ARRAY_LEN(shapes); i++) {
		add_chunk(&scene, shapes[i], 2);
		assert_int_equal(scene.rows_received == 0, i < 2);
	}
	/* More samples, and then more cycles, than a cell can hold. */
	add_chunk(&scene, (struct shape){ CHUNK_MAX_ROWS, 0, 2, 1, 1, 2, 0, 10, 1 }, 65);
	add_chunk(&scene, (struct shape){ CHUNK_MAX_ROWS, 0, 2, 1, 1, 2, BIT(24), 10, 1 }, 5);
	assert_null(sum_table_flush(&scene.table, receive, &scene));

	assert_int_equal(scene.summed.len, scene.direct.len);
	for (size_t i = 0; i < scene.direct.len; i++) {
		const uint64_t *sums = rowmap_get(&scene.summed, rowmap_key(&scene.direct, i));
		assert_non_null(sums);
		assert_memory_equal(sums, rowmap_values(&scene.direct, i), SUMS * sizeof(*sums));
	}
	rowmap_deinit(&scene.direct);
	rowmap_deinit(&scene.summed);
	sum_table_deinit(&scene.table);
	bits_for_each(column, STORED) {
		integer_reader_deinit(&scene.readers[column]);
		encoded_deinit(&scene.encoded[column]);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(chunks_that_go_together_and_those_that_do_not),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
