/* Corners of the kernel's records. tests/command/formats/test_perf_data.py reads whole files. */
#include <sys/mman.h>

#include "fmt/perf_abi/abi.h"
#include "fmt/perf_abi/record.h"
#include "tests/unit/unit.h"

TEST(test_no_protection_is_prot_none_unless_the_flags_are_missing_too)
{
	static const struct {
		uint64_t protection, flags, misc, expected;
	} cases[] = {
		{ PROT_NONE, MAP_PRIVATE, PERF_RECORD_MISC_MMAP_DATA, 0 },
		{ PROT_NONE, MAP_SHARED, PERF_RECORD_MISC_MMAP_DATA, MAPPING_SHARED },
		{ PROT_READ, MAP_PRIVATE, PERF_RECORD_MISC_MMAP_DATA, MAPPING_READ },
		{ 0, 0, PERF_RECORD_MISC_MMAP_DATA, MAPPING_READ },
		{ 0, 0, 0, MAPPING_READ | MAPPING_EXEC },
	};
	SCOPED(perf_decoder_deinit) struct perf_decoder decoder;
	perf_decoder_init(&decoder);
	SCOPED(sideband_deinit) struct sideband sideband = { 0 };
	for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
		const uint32_t body[18] = { [14] = cases[i].protection, cases[i].flags };
		struct perf_record record = { PERF_RECORD_MMAP2, cases[i].misc,
					      cursor_make(body, sizeof(body), HOST_BIG_ENDIAN) };
		assert_true(perf_decode_sideband(&decoder, &record, &sideband));
		assert_int_equal(sideband.mappings.at[i].flags, cases[i].expected);
	}
}

TEST(test_a_branch_stack_may_differ_from_its_attr)
{
	enum { WEIGHT = 77 };
	static const struct {
		uint64_t branch_sample_type, words, body[7];
	} cases[] = {
		{ 0, 5, { 1, 2, 3, 4, WEIGHT } },
		{ BRANCH_HW_INDEX | BRANCH_COUNTERS, 7, { 1, 0, 2, 3, 4, 5, WEIGHT } },
		{ 0, 6, { 1, 2, 3, 4, 5, WEIGHT } },   /* another event asked for counters */
		{ BRANCH_HW_INDEX, 2, { 0, WEIGHT } }, /* the driver gave no stack */
	};
	SCOPED(batch_deinit) struct batch batch;
	batch_init(&batch, 0, BIT(COL_WEIGHT1), ARRAY_LEN(cases));
	for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
		struct perf_record record = { PERF_RECORD_SAMPLE, MODE_USER,
					      cursor_make(cases[i].body, cases[i].words * PERF_WORD,
							  HOST_BIG_ENDIAN) };
		struct perf_layout layout = { .sample_type =
						      PERF_SAMPLE_BRANCH_STACK | PERF_SAMPLE_WEIGHT,
					      .branch_sample_type = cases[i].branch_sample_type };
		assert_true(perf_decode_sample(&layout, &record, &batch));
		assert_int_equal(batch.col[COL_WEIGHT1][i], WEIGHT);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_no_protection_is_prot_none_unless_the_flags_are_missing_too),
		cmocka_unit_test(test_a_branch_stack_may_differ_from_its_attr),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
