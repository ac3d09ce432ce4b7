#include "decode/arch/arch.h"
#include "tests/unit/unit.h"

TEST(each_machine_finds_its_architecture)
{
	static const struct {
		const char *name;
		uint64_t line, page;
		bool retire, stage, decodes;
	} cases[] = {
		{ "x86_64", 64, 4096, true, false, true },
		{ "i686", 64, 4096, true, false, false },
		{ "aarch64", 64, 4096, false, false, true },
		{ "ppc64le", 128, 65536, false, true, false },
		{ "ppc", 64, 4096, false, true, false },
		{ "powerpc", 64, 4096, false, true, false },
		{ "s390x", 256, 4096, false, false, false },
		{ "sparc64", 64, 4096, false, false, false },
		{ NULL, 64, 4096, false, false, false },
	};
	for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
		const struct machine machine = { .arch = cases[i].name };
		enum column column;
		assert_int_equal(machine_line_size(&machine), cases[i].line);
		assert_int_equal(machine_page_size(&machine), cases[i].page);
		assert_int_equal(latency_column(&machine, LATENCY_STAGE, &column), cases[i].stage);
		assert_int_equal(latency_column(&machine, LATENCY_RETIRE, &column),
				 cases[i].retire);
		assert_int_equal(column, COL_WEIGHT3);
		assert_int_equal(arch_of(&machine)->instruction_set != NULL, cases[i].decodes);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(each_machine_finds_its_architecture) };
	return cmocka_run_group_tests(tests, NULL, NULL);
}
