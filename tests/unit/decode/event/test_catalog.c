#include <math.h>

#include "base/parse.h"
#include "decode/event/board.h"
#include "decode/event/pmu_match.h"
#include "tests/unit/unit.h"

TEST(test_pmu_names)
{
	static const struct {
		const char *pattern, *name;
		bool matches;
	} cases[] = {
		{ "", "cpu", true },
		{ "", "armv8_cortex_a53", true },
		{ "", "imx8_ddr0", false },
		{ "cpu_core", "cpu_atom", false },
		{ "imx8_ddr", "imx8_ddr0", true },
		{ "uncore_imc", "uncore_imc_12", true },
		{ "uncore_imc", "uncore_imc_free_running_0", false },
		{ "uncore_cbox_1", "uncore_cbox_10", false },
		{ "ali_drw", "ali_drw_21000", true },
		{ "uncore_smmu", "smmu_ff88840", true },
		{ "hisi_sccl,ddrc", "hisi_sccl3_ddrc1", true },
		{ "hisi_sccl,ddrc", "hisi_sccl3_l3c1", false },
	};
	for (size_t i = 0; i < ARRAY_LEN(cases); i++)
		if (pmu_name_matches(cases[i].pattern, cases[i].name) != cases[i].matches)
			fail_msg("'%s' and '%s'", cases[i].pattern, cases[i].name);
}

TEST(test_compat_matches_the_whole_identifier)
{
	assert_true(pmu_identifier_matches("i.MX8MM", "i.MX8MM"));
	assert_true(pmu_identifier_matches("(434|436).*", "43602"));
	assert_false(pmu_identifier_matches("i.MX8M", "i.MX8MM"));
	assert_false(pmu_identifier_matches("i.MX8MM", "i.mx8mm"));
	assert_false(pmu_identifier_matches("i.MX8MM", NULL));
}

TEST(test_a_pattern_that_could_explode_is_refused)
{
	assert_true(pattern_is_valid("0x004e[[:xdigit:]]{4}"));
	assert_true(pattern_is_valid("GenuineIntel-6-(4E|5E)(-[0-9A-Fa-f]+)?"));
	assert_false(pattern_is_valid("((a{999}){999}){999}"));
	assert_false(pattern_is_valid("a{,99}{,99}{,99}{,99}{,99}"));
	assert_false(pattern_is_valid("a++++++++++++++++++++++++++++++++"));
	assert_false(pattern_is_valid("(a*)(a*)\\1\\2"));
}

TEST(test_lists_of_names)
{
	assert_true(parse_list_has("Mem; TopdownL1 ;;x", ';', "topdownl1"));
	assert_true(parse_list_has("MemoryBound;Mem", ';', "mem"));
	assert_false(parse_list_has("MemoryBound;CacheMem", ';', "mem"));
	assert_false(parse_list_has(";;", ';', ""));
}

static struct error *read_quantity(const char *text, double *value)
{
	SCOPED(pmu_catalog_deinit) struct pmu_catalog catalog = { 0 };
	const char *option = arena_printf(&catalog.arena, "x=%s", text);
	const struct pmu_catalog_options options = { .parameters = { &option, 1, 1 } };
	TRY(board_read_parameters(&options, NULL, &catalog));
	*value = catalog.parameters.at[0].value;
	return NULL;
}

TEST(test_quantities)
{
	static const char *const same[] = {
		"800000000",
		"8e8",
		"8E+08",
		"800_000_000",
		"800,000,000",
		"800.000.000",
		"800 000 000",
		"800'000'000",
		"800M",
		"800mhz",
		"0.8 GHz",
		"0,8GHz",
		"0,800 GHz",
		"800,000,000.00",
		"800.000,0 kHz",
		"8,00E+08",
		"0x2faf0800",
		"+800 MHz",
		"800\u202f000\u00a0kHz",
	};
	double value = NAN;
	for (size_t i = 0; i < ARRAY_LEN(same); i++) {
		assert_ok(read_quantity(same[i], &value));
		if (!(fabs(value - 8e8) < 1e-3))
			fail_msg("%s is %f", same[i], value);
	}
	static const char *const bad[] = { "",	  "MHz",   "800m", "1.2.3",   "8 00",
					   "nan", "1e999", "8e",   "3200MT/s" };
	for (size_t i = 0; i < ARRAY_LEN(bad); i++)
		assert_fails(read_quantity(bad[i], &value), "expected a number");
	assert_fails(read_quantity("800,000", &value), "thousands or decimals");
}

TEST(test_models)
{
	need_json();
	static const char *const cases[][2] = {
		{ "GenuineIntel-6-AA-4", "meteorlake" },
		{ "genuineintel-6-ac", "meteorlake" },
		{ "GenuineIntel,6,170,4", "meteorlake" },
		{ "Meteor Lake", "meteorlake" },
		{ "0x004e1202", "power9" },
		{ "78,4610", "power9" },
		{ "GenuineIntel-6-A", "" },
		{ "0x00000000410fd030", "" },
	};
	for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
		SCOPED(pmu_catalog_deinit) struct pmu_catalog catalog = { 0 };
		assert_ok(pmu_catalog_load(&(struct pmu_catalog_options){ .cpuid = cases[i][0] },
					   NULL, NULL, NULL, &catalog));
		assert_string_equal(catalog.model, cases[i][1]);
	}
}

TEST(test_events)
{
	need_json();
	SCOPED(pmu_catalog_deinit) struct pmu_catalog catalog = { 0 };
	const char *wanted = "TMA_lock_latency";
	assert_ok(pmu_catalog_load(&(struct pmu_catalog_options){ 0 },
				   &(str_vec){ .at = &wanted, .len = 1 }, NULL, NULL, &catalog));
	const struct event_entry *locks =
		pmu_catalog_event(&catalog, "cpu_core", "mem_inst_retired.lock_loads");
	assert_present(locks);
	assert_string_equal(locks->terms, "event=0xd0,umask=0x21");
	assert_string_equal(locks->counters, "0,1,2,3");
	assert_int_equal(locks->period, 100007);
	assert_true(locks->precise && locks->has_address && isnan(locks->latency_mean));
	assert_null(pmu_catalog_event(&catalog, "cpu_atom", locks->name));
	assert_non_null(pmu_catalog_event(&catalog, "imx8_ddr0", "read-cycles"));
	/* The CPU's cycles are not the DDR controller's. */
	assert_null(pmu_catalog_event(&catalog, NULL, "cycles"));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_pmu_names),
		cmocka_unit_test(test_compat_matches_the_whole_identifier),
		cmocka_unit_test(test_a_pattern_that_could_explode_is_refused),
		cmocka_unit_test(test_lists_of_names),
		cmocka_unit_test(test_quantities),
		cmocka_unit_test(test_models),
		cmocka_unit_test(test_events),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
