#include <math.h>

#include "base/buffer.h"
#include "decode/metric/metric.h"
#include "tests/unit/unit.h"

static struct pmu_catalog catalog;
static struct counts counts;
static struct metric_selection *selection;
static metric_result_vec results;

static int reset(void **state UNUSED)
{
	vec_deinit(&results);
	metric_selection_destroy(selection);
	pmu_catalog_deinit(&catalog);
	counts_deinit(&counts);
	selection = NULL;
	catalog = (struct pmu_catalog){ .model = "", .cpuid = "" };
	counts = (struct counts){ 0 };
	return 0;
}

static struct metric_entry *metric(const char *name, const char *formula)
{
	vec_push(&catalog.metrics, (struct metric_entry){ .name = name,
							  .formula = formula,
							  .threshold = "",
							  .groups = "g",
							  .parent = "",
							  .pmu = "",
							  .compat = "",
							  .unit = "",
							  .scale = 1,
							  .file = "my.json" });
	return vec_last(&catalog.metrics);
}

static struct event_entry *event(const char *name, const char *pmu, const char *terms)
{
	vec_push(&catalog.events, (struct event_entry){ .name = name,
							.pmu = pmu,
							.terms = terms,
							.compat = "",
							.alias = "",
							.unit = "",
							.scale = NAN,
							.latency_mean = NAN });
	return vec_last(&catalog.events);
}

static struct count_set *whole_run(void)
{
	if (!counts.sets.len)
		vec_push(&counts.sets, (struct count_set){ .time = NAN, .place = "" });
	return vec_last(&counts.sets);
}

static struct count *count(const char *name, double value)
{
	struct count_set *set = whole_run();
	struct count added = count_unknown(name);
	added.state = isnan(value) ? COUNT_NOT_COUNTED : COUNT_OK;
	added.value = value;
	vec_push(&set->counts, added);
	return vec_last(&set->counts);
}

static bool only_yes(void *context UNUSED, const char *text)
{
	return str_eq(text, "yes");
}

static struct error *select_named(const char *name)
{
	const str_vec names = { &name, 1, 1 };
	metric_selection_destroy(selection);
	return metric_select(&catalog, &names, &counts, only_yes, NULL, NULL, &selection);
}

static const struct metric_result *run(const char *name)
{
	const struct count_set *set = whole_run();
	assert_ok(select_named(name));
	metric_evaluate(selection, set, &results);
	assert_present(results.at);
	return results.at;
}

/* NAN stands for missing. */
static void check(const char *formula, double value, const char *note)
{
	metric("checked", formula);
	const struct metric_result *result = run("checked");
	catalog.metrics.len--;
	if (isnan(value) ? result->status != METRIC_MISSING : !(fabs(result->value - value) < 1e-9))
		fail_msg("%s gave %g (%s)", formula, result->value, result->note);
	if (!strstr(result->note, note))
		fail_msg("%s has the note '%s'", formula, result->note);
}

TEST(test_unknown_is_never_zero)
{
	count("a", 6);
	count("zero", 0);
	count("idle", NAN);
	count("refused", NAN)->state = COUNT_NOT_SUPPORTED;
	check("max(idle, 0)", NAN, "idle was not counted");
	check("min(0, refused)", NAN, "refused was not supported");
	check("zero * absent", NAN, "absent is not among the counts");
	check("a / zero", NAN, "division by zero: zero is 0");
	check("a if #smt_on else 1", NAN, "--param smt_on=VALUE");
	check("a + 0 * absent", 6, "");
	check("refused if has_event(refused) else a", 6, "");
	metric("exact", "3 / 10 - 1 / 10 - 2 / 10");
	assert_true(run("exact")->value == 0);
	check("1e300 * 1e300", NAN, "too large");
}

TEST(test_parameters_times_and_scales)
{
	vec_push(&counts.parameters, (struct count_parameter){ "n", 1 });
	vec_push(&catalog.parameters, (struct count_parameter){ "n", 2 });
	vec_push(&catalog.parameters, (struct count_parameter){ "n", 3 });
	count("duration_time:u", 2e9)->unit = "ns";
	count("task-clock", 500)->unit = "msec";
	count("uncore_imc/cas_count_read/", 1)->unit = "MiB";
	count("odd", 1)->unit = "furlongs";
	check("#N * duration_time", 6, "");
	check("task\\-clock / 1e9", 0.5, "");
	check("uncore_imc@cas_count_read@ * 64", 1 << 20, "");
	check("odd", NAN, "furlongs");
	check("strcmp_cpuid_str(0x410fd493)", NAN, "--cpuid");
	catalog.cpuid = "0x00000000410fd492";
	check("strcmp_cpuid_str(0x410fd490) + 2 * strcmp_cpuid_str(0x410fd493)", 1, "");
}

TEST(test_spellings)
{
	static const struct {
		const char *formula, *counted;
		bool matches;
	} cases[] = {
		{ "A.B", "a.b", true },
		{ "A.B", "cpu/A.B/", true },
		{ "cpu_core@A.B@", "A.B [cpu_core]", true },
		{ "cpu_core@A.B@", "cpu_atom/A.B/", false },
		{ "A.B", "A.B:u", true },
		{ "A.B", "cpu_core/A.B:u/", true },
		{ "A.B:k", "cpu_core/A.B:k/", true },
		{ "A.B", "cpu_core/A.B:k/", false },
		{ "A.B", "cpu_core/A.B:pp/u", true },
		{ "A.B", "cpu_core/A.B:R/", false },
		{ "A.B", "A.B:pp", true },
		{ "A.B", "A.B:k", false },
		{ "A.B:k", "A.B:u", false },
		{ "A.B:u", "A.B", false },
		{ "A.B:k", "cpu/A.B/k", true },
		{ "A.B", "cpu/A.B/R", false },
		{ "A.B", "cpu/A.B,cmask=1/", false },
		{ "cpu@A.B\\,cmask\\=1\\,inv@", "cpu/A.B,inv=1,cmask=0x1/", true },
		{ "A.B@cmask\\=1@", "cpu/A.B,cmask=1/", true },
		{ "A.B", "cpu/umask=0x21,event=0xd0/", true },
		{ "A.B", "r21d0", true },
		{ "A.B", "r41d0", false },
		{ "A.B", "uncore_cha/event=0xd0,umask=0x21/", false },
		{ "cycles", "cpu-cycles", true },
		{ "faults", "page-faults [software]", true },
		{ "TOPDOWN.SLOTS", "slots", true },
		{ "TSC", "msr/tsc/", true },
		{ "ddr.cycles", "imx8_ddr0/cycles/", true },
		{ "ddr.cycles", "cycles", false },
		{ "cycles", "imx8_ddr0/cycles/", false },
		{ "cycles", "ddr.cycles", false },
	};
	event("A.B", "", "event=0xd0,umask=0x21,period=7");
	event("ddr.cycles", "imx8_ddr", "event=0")->alias = "cycles";
	for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
		count(cases[i].counted, 5);
		check(cases[i].formula, cases[i].matches ? 5 : NAN, "");
		counts.sets.at->counts.len = 0;
	}
}

TEST(test_instances_add_up_and_repeats_do_not)
{
	event("UNC_X", "uncore_cha", "event=1");
	count("UNC_X [uncore_cha_0]", 1);
	count("uncore_cha_1/UNC_X/", 2);
	count("a", 10)->coverage = 0.2;
	count("a", 11)->coverage = 0.7;
	count("a:u", 12)->coverage = 1;
	count("b:u", 1);
	check("UNC_X / source_count(UNC_X)", 1.5, "");
	check("a", 11, "");
	assert_true(results.at->coverage == 0.7);
	check("b", 1, "user space only");
	count("uncore_cha_2/UNC_X/", NAN);
	check("UNC_X", NAN, "was not counted");
}

TEST(test_retire_latency)
{
	struct event_entry *entry = event("X", "", "event=1");
	count("X", 10);
	count("none", 0);
	count("X:R", 0);
	check("X * X:R", NAN, "retire latency of X was not measured");
	check("none * none:R", 0, "");

	struct metric_entry *capped = metric("capped", "1 + X * min(X:R, 7)");
	capped->scale = 100;
	capped->threshold = "capped > 2";
	const struct metric_result *result = run("capped");
	assert_int_equal(result->status, METRIC_BOUNDED);
	assert_true(result->value == 100 && result->value_max == 7100);
	assert_int_equal(result->verdict, VERDICT_NONE);
	capped->threshold = "capped > 0.5";
	assert_int_equal(run("capped")->verdict, VERDICT_FLAGGED);
	capped->threshold = "capped > 71 & absent > 1";
	assert_int_equal(run("capped")->verdict, VERDICT_FINE);

	entry->latency_mean = 3;
	check("X * X:R", 30, "default of 3 cycles");
	assert_int_equal(results.at->status, METRIC_DEFAULT);
	count("cpu/X/R", 40)->is_latency = true;
	check("X * X:R", 400, "");
	assert_int_equal(results.at->status, METRIC_OK);
}

TEST(test_faults)
{
	count("a", 1);
	metric("one", "two + 1");
	metric("two", "2 * one");
	assert_fails(select_named("one"), "my.json: metric two: character 5 of '2 * one': a cycle "
					  "of metrics: one -> two -> one");
	assert_int_equal(run("all")->status, METRIC_MISSING);
	assert_fails(select_named("twoo"), "did you mean two");
	metric("a", "a * 2")->is_users = true;
	assert_true(run("a")->value == 2);
	metric("mine", "cycles / typo")->is_users = true;
	assert_fails(select_named("g"), "character 10 of 'cycles / typo': unknown name 'typo'");
}

TEST(test_long_chains)
{
	metric("m0", "1");
	for (int i = 1; i <= 300; i++)
		metric(arena_printf(&catalog.arena, "m%d", i),
		       arena_printf(&catalog.arena, "m%d + m%d", i - 1, i - 1));
	assert_true(run("m150")->value == 0x1p150);
	assert_fails(select_named("m300"), "more than 200 deep");
}

TEST(test_which_pmus)
{
	metric("m", "cycles")->pmu = "cpu_core";
	metric("m", "cycles")->pmu = "cpu_atom";
	metric("ddr", "ddr@read@")->compat = "v1";
	count("cpu_atom/cycles/", 2);
	assert_string_equal(run("g")->metric->pmu, "cpu_atom");
	assert_int_equal(results.len, 1);
	assert_int_equal(run("ddr")->status, METRIC_MISSING);
	count("cpu_core/cycles/", 3);
	count("ddr0/read/", 3);
	assert_true(run("g")->value == 3);
	assert_int_equal(results.len, 3);
	check("cycles", 5, "");
	count("cpu_core/odd/", 1);
	count("cpu_atom/odd/", 2);
	metric("half", "odd")->pmu = "cpu_atom";
	assert_true(run("half")->value == 2);
	vec_push(&counts.pmus, (struct count_pmu){ "ddr0", "v2" });
	assert_fails(select_named("ddr"), "identifier matches 'v1'");
}

TEST(test_wildcard)
{
	metric("m", "hv_24x7@X\\,chip\\=?@");
	count("hv_24x7/X,chip=0/", 4);
	count("hv_24x7/X,chip=1/", 5);
	const struct metric_result *result = run("m");
	assert_int_equal(results.len, 2);
	assert_string_equal(result[1].name, "m_1");
	assert_true(result[0].value == 4 && result[1].value == 5);
}

TEST(test_breakdown)
{
	metric("rest", "whole - part - outside");
	metric("small_rest", "(P - S) / N");
	metric("small", "S / N");
	metric("part", "P/N");
	metric("whole", "W / N");
	metric("outside", "O / N")->groups = "";
	static const char *const events[] = { "N", "O", "P", "S", "W" };
	static const double values[] = { 2, 1, 4, 5, 10 };
	for (size_t i = 0; i < ARRAY_LEN(events); i++)
		count(events[i], values[i])->coverage = 0.5;

	SCOPED(buffer_deinit) struct buffer tree = { 0 };
	assert_non_null(strstr(run("G")[3].note, "multiplexed"));
	vec_for_each(row, &results)
		buffer_printf(&tree, "%u %s%s %g, ", row->depth, row->name,
			      row->is_context ? "?" : "", row->share);
	assert_string_equal(buffer_str(&tree), "0 whole 1, 1 part 0.4, 2 small 0.5, 2 small_rest "
					       "-0.1, 1 outside? 0.1, 1 rest 0.5, ");
	assert_true(isnan(run("rest")->share));
	assert_int_equal(results.len, 1);
}

TEST(test_needs)
{
	event("X", "cpu_core", "event=1");
	vec_push(&counts.parameters, (struct count_parameter){ "on", 1 });
	struct metric_entry *entry =
		metric("m", "X * X:R / duration_time + 0 * slots + (a if #on else b) + "
			    "(c if #unset else d) + (no if has_event(no) else yes)");
	entry->pmu = "cpu_core";
	entry->threshold = "m > cpu_core@X\\,cmask\\=1@k";
	entry->is_users = true;
	assert_fails(select_named("m"), "unknown name 'a'");
	entry->is_users = false;
	assert_ok(select_named("m"));

	SCOPED(metric_need_vec_deinit) metric_need_vec needs = { 0 };
	SCOPED(buffer_deinit) struct buffer list = { 0 };
	metric_needs(selection, &needs);
	assert_present(needs.at);
	vec_for_each(need, &needs.at->events)
		buffer_printf(&list, "%s%s ", need->text, need->is_latency ? "R" : "");
	assert_string_equal(buffer_str(&list), "cpu_core/X/ cpu_core/X/R cpu_core/slots/ a c d yes "
					       "cpu_core/X,cmask=1/k ");
}

#define CASE(test) cmocka_unit_test_setup_teardown(test, reset, reset)

int main(void)
{
	const struct CMUnitTest tests[] = {
		CASE(test_unknown_is_never_zero),
		CASE(test_parameters_times_and_scales),
		CASE(test_spellings),
		CASE(test_instances_add_up_and_repeats_do_not),
		CASE(test_retire_latency),
		CASE(test_faults),
		CASE(test_long_chains),
		CASE(test_which_pmus),
		CASE(test_wildcard),
		CASE(test_breakdown),
		CASE(test_needs),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
