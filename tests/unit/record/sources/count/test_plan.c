/* What a plan of counters takes from sysfs. */
#include "record/sources/count/plan.h"
#include "tests/unit/fake_sysfs.h"
#include "tests/unit/unit.h"

static struct error *plan_counts(const struct request *request, void *plan)
{
	SCOPED(notes_deinit) struct notes notes = { 0 };
	return count_plan_make(&request->counting, &request->machine, &request->target, &notes,
			       plan);
}

TEST(test_a_scale_must_be_a_number)
{
	need_json();
	SCOPED(count_plan_deinit) struct count_plan plan = { 0 };
	const char *events = "imc/reads/";
	struct request request = { .counting.stat = true,
				   .counting.events = { .at = &events, .len = 1 } };
	assert_fails(run_on("imc/type 20;imc/events/reads config=2;imc/events/reads.scale 6,1e-5",
			    request, plan_counts, &plan),
		     "reads.scale: '6,1e-5' is not a number");
}

/* Two packages of two cores, which Arm's clusters may all number 0. The first has two threads. */
#define CPUS "../../../devices/system/cpu/"
#define CPU(number, package, threads)                                                            \
	CPUS "cpu" #number "/topology/physical_package_id " #package ";" CPUS "cpu" #number      \
	     "/topology/die_id -1;" CPUS "cpu" #number "/topology/core_id 0;" CPUS "cpu" #number \
	     "/topology/thread_siblings_list " threads ";"
#define TWO_PACKAGES     \
	CPU(0, 0, "0,4") \
	CPU(1, 0, "1")   \
	CPU(2, 1, "2")   \
	CPU(3, 1, "3")   \
	CPU(4, 0, "0,4") CPUS "online 0-4;" CPUS "present 0-7;" CPUS "cpu0/tsc_freq_khz 2100000;"
#define SYSTEM_PMUS                                                                           \
	"power/type 20;power/events/energy-pkg config=2;power/events/energy-pkg.unit Joules;" \
	"power/events/energy-pkg.scale 2.3283064365386962890625e-10;"                         \
	"power/events/energy-pkg.per-pkg 1;msr/type 21;msr/events/tsc config=0;"              \
	"msr/events/cpu_thermal_margin config=7;msr/events/cpu_thermal_margin.snapshot 1"

static struct request counting(const char **events)
{
	return (struct request){ .counting.stat = true,
				 .counting.events = { .at = events, .len = 1 } };
}

TEST(test_an_alias_has_its_unit_scale_and_packages)
{
	need_json();
	SCOPED(count_plan_deinit) struct count_plan plan = { 0 };
	const char *events = "power/energy-pkg/,msr/tsc/";
	assert_ok(run_on(TWO_PACKAGES SYSTEM_PMUS, counting(&events), plan_counts, &plan));
	const struct count_group *energy = plan.groups.at, *tsc = energy + 1;
	assert_string_equal(energy->members.at->unit, "Joules");
	assert_true(energy->members.at->scale == 0x1p-32);
	assert_true(energy->system && energy->cpus.len == 2);
	assert_true(energy->cpus.at[0] == 0 && energy->cpus.at[1] == 2);
	assert_true(!tsc->system && tsc->cpus.len == 5 && tsc->members.at->scale == 1);
}

TEST(test_any_thread_is_known_by_its_term)
{
	need_json();
	SCOPED(count_plan_deinit) struct count_plan plan = { 0 };
	const char *events = "r20003c,r3c";
	assert_ok(run_on("cpu/type 4;cpu/format/any config:21", counting(&events), plan_counts,
			 &plan));
	assert_true(plan.groups.at[0].members.at->event.whole_core);
	assert_false(plan.groups.at[1].members.at->event.whole_core);
}

TEST(test_a_level_has_no_intervals)
{
	need_json();
	const char *events = "msr/cpu_thermal_margin/";
	struct request request = counting(&events);
	SCOPED(count_plan_deinit) struct count_plan once = { 0 };
	assert_ok(run_on(SYSTEM_PMUS, request, plan_counts, &once));
	SCOPED(count_plan_deinit) struct count_plan repeated = { 0 };
	request.counting.interval_ms = 100;
	assert_fails(run_on(SYSTEM_PMUS, request, plan_counts, &repeated), "leave out -I");
}

TEST(test_the_machine_gives_its_parameters)
{
	need_json();
	static const struct count_parameter expected[] = {
		{ "num_cpus", 8 },     { "num_cpus_online", 5 }, { "target_cpu", 0 },
		{ "num_packages", 2 }, { "num_dies", 2 },	 { "num_cores", 4 },
		{ "smt_on", 1 },       { "core_wide", 0 },	 { "system_tsc_freq", 2.1e9 },
		{ "slots", 8 },
	};
	SCOPED(count_plan_deinit) struct count_plan plan = { 0 };
	const char *events = "cycles";
	assert_ok(run_on(TWO_PACKAGES "armv8_pmuv3_0/type 8;armv8_pmuv3_0/cpus 0-4;"
				      "armv8_pmuv3_0/caps/slots 0x00000008",
			 counting(&events), plan_counts, &plan));
	assert_int_equal(plan.facts.parameters.len, ARRAY_LEN(expected));
	for (size_t i = 0; i < ARRAY_LEN(expected); i++) {
		assert_string_equal(plan.facts.parameters.at[i].name, expected[i].name);
		assert_true(plan.facts.parameters.at[i].value == expected[i].value);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_a_scale_must_be_a_number),
		cmocka_unit_test(test_an_alias_has_its_unit_scale_and_packages),
		cmocka_unit_test(test_any_thread_is_known_by_its_term),
		cmocka_unit_test(test_a_level_has_no_intervals),
		cmocka_unit_test(test_the_machine_gives_its_parameters),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
