#include "decode/metric/saved.h"
#include "fmt/trace/limits.h"
#include "tests/unit/unit.h"

TEST(test_saved_definitions_have_a_limit)
{
	SCOPED(sideband_deinit) struct sideband sideband = { 0 };
	SCOPED(pmu_catalog_deinit) struct pmu_catalog catalog = { 0 };
	const struct pmu_catalog_options options = { 0 };
	for (uint64_t id = 0; id < LIMIT_EVENTS; id++)
		vec_push(&sideband.definitions,
			 (struct saved_definition){ DEFINITION_GROUP, id, "name", "g" });
	assert_ok(saved_restore(&sideband, &options, &catalog));
	vec_push(&sideband.definitions,
		 (struct saved_definition){ DEFINITION_GROUP, 0, "name", "g" });
	assert_fails(saved_restore(&sideband, &options, &catalog),
		     "saved definitions is over the limit");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_saved_definitions_have_a_limit),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
