#include "record/os/machine.h"
#include "tests/unit/unit.h"

TEST(test_cpuid)
{
	SCOPED(free_ptr)
	char *x86 = machine_cpuid("x86_64",
				  "vendor_id\t: GenuineIntel\ncpu family\t: 6\nmodel name\t: Xeon\n"
				  "model\t\t: 143\nstepping\t: 8\n",
				  "/sys");
	assert_string_equal(x86, "GenuineIntel,6,143,8");
	SCOPED(free_ptr)
	char *power = machine_cpuid("ppc64", "revision\t: 2.1 (pvr 003f 0201)\n", "/sys");
	assert_string_equal(power, "63,513");
	SCOPED(free_ptr) char *unknown = machine_cpuid("riscv64", "processor\t: 0\n", "/sys");
	assert_null(unknown);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_cpuid),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
