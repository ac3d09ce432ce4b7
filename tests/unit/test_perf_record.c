/* Corners of the kernel's records. tests/command/test_perf_data.py reads whole files. */
#include <sys/mman.h>

#include "fmt/perf/abi.h"
#include "fmt/perf/record.h"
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

TEST(test_the_key_of_a_deferred_chain_is_no_frame)
{
	const uint64_t body[] = { 4, PERF_CONTEXT_KERNEL, 0xffffffff81000000, -640, 0x300000001 };
	struct perf_record record = { PERF_RECORD_SAMPLE, MODE_KERNEL,
				      cursor_make(body, sizeof(body), HOST_BIG_ENDIAN) };
	struct perf_layout layout = { .sample_type = PERF_SAMPLE_CALLCHAIN };
	SCOPED(batch_deinit) struct batch batch;
	batch_init(&batch, 0, BIT(COL_CHAIN), 1);
	assert_true(perf_decode_sample(&layout, &record, &batch));
	assert_int_equal(batch.frames.len, 2);
	assert_memory_equal(batch.frames.at, body + 1, 2 * sizeof(*body));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_no_protection_is_prot_none_unless_the_flags_are_missing_too),
		cmocka_unit_test(test_the_key_of_a_deferred_chain_is_no_frame),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
