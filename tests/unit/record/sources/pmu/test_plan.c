/* The attributes that --dry-run does not show. tests/command/test_plan.py has the encodings. */
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/parse.h"
#include "record/request.h"
#include "record/sources/pmu/plan.h"
#include "tests/unit/unit.h"

#define INTEL(pmu)                                                                          \
	pmu "/format/ldlat config1:0-15;" pmu "/events/mem-loads config=0x1cd,ldlat=3;" pmu \
	    "/events/mem-stores config=0x2cd;"
#define ALDER_LAKE                                                         \
	INTEL("cpu_core")                                                  \
	INTEL("cpu_atom")                                                  \
	"cpu_core/type 4;cpu_core/cpus 0-1;cpu_core/events/mem-loads-aux " \
	"config=0x8203;"                                                   \
	"cpu_atom/type 10;cpu_atom/cpus 2-3"
#define SPE                                                                               \
	"arm_spe_0/type 9;arm_spe_0/cpumask 0-1;arm_spe_0/format/ts_enable config:0;"     \
	"arm_spe_0/format/load_filter config:33;arm_spe_0/format/store_filter config:34;" \
	"arm_spe_0/format/min_latency config2:0-11"

/* Makes the file and its directories, and appends those that are new to `made`. */
static void put_file(char *path, const char *text, struct arena *arena, str_vec *made)
{
	for (char *slash = path; (slash = strchr(slash + 1, '/'));) {
		const char *dir = arena_strndup(arena, path, slash - path);
		if (mkdir(dir, 0700) == 0)
			vec_push(made, dir);
	}
	FILE *file = fopen(path, "w");
	assert_true(file && fputs(text, file) >= 0 && fclose(file) == 0);
	vec_push(made, path);
}

typedef struct error *planner(const struct request *request, void *plan);

/* `tree` is "PATH TEXT;PATH TEXT...", below the directory of PMUs. */
static struct error *run_on(const char *tree, struct request request, planner *make, void *plan)
{
	SCOPED(arena_deinit) struct arena arena = { 0 };
	SCOPED(str_vec_deinit) str_vec files = { 0 };
	SCOPED(str_vec_deinit) str_vec made = { 0 };
	request.machine.sysfs = mkdtemp(arena_printf(&arena, "%s/sysfs.XXXXXX", file_temp_dir()));
	assert_present(request.machine.sysfs);
	vec_push(&made, request.machine.sysfs);
	parse_split(tree, ";", &arena, &files);
	vec_for_each(file, &files) {
		int len = (int)strcspn(*file, " ");
		put_file(arena_printf(&arena, "%s/bus/event_source/devices/%.*s",
				      request.machine.sysfs, len, *file),
			 *file + len + 1, &arena, &made);
	}
	struct error *err = make(&request, plan);
	while (made.len)
		assert_int_equal(remove(made.at[--made.len]), 0);
	return err;
}

static struct error *plan_samples(const struct request *request, void *plan)
{
	return plan_make(&(struct pmu_options){ &request->machine, &request->target,
						.sampling = &request->sampling },
			 plan);
}

static struct error *plan_counts(const struct request *request, void *plan)
{
	SCOPED(notes_deinit) struct notes notes = { 0 };
	return count_plan_make(&request->counting, &request->machine, &request->target, &notes,
			       plan);
}

static void plan_on(const char *tree, struct request request, struct plan *plan)
{
	assert_ok(run_on(tree, request, plan_samples, plan));
}

TEST(test_each_cpu_of_a_hybrid_is_tracked_once)
{
	for (uint64_t delay = 0; delay < 2; delay++) {
		SCOPED(plan_deinit) struct plan plan = { 0 };
		plan_on(ALDER_LAKE, (struct request){ .target.delay_ms = delay }, &plan);
		assert_int_equal(plan.events.len, 5 + delay);
		for (uint64_t cpu = 0; cpu < 4; cpu++) {
			int trackers = 0;
			vec_for_each(event, &plan.events)
				trackers += event->attr.mmap_data && event->attr.enable_on_exec &&
					    u64_vec_has(&event->cpus, cpu);
			assert_int_equal(trackers, 1);
		}
	}
}

TEST(test_only_the_tracker_follows_the_other_threads)
{
	SCOPED(plan_deinit) struct plan plan = { 0 };
	uint64_t tid = 7;
	plan_on(ALDER_LAKE, (struct request){ .target.tids = { .at = &tid, .len = 1 } }, &plan);
	assert_int_equal(plan.events.len, 6);
	vec_for_each(event, &plan.events) {
		assert_int_equal(event->attr.inherit, event == vec_last(&plan.events));
		assert_int_equal(event->attr.mmap_data, event->attr.inherit);
		assert_false(event->attr.enable_on_exec);
	}
}

TEST(test_the_leader_needs_no_more_privilege_than_the_loads)
{
	SCOPED(plan_deinit) struct plan plan = { 0 };
	const char *name = "cpu_core/mem-loads,ldlat=70/uD";
	plan_on(ALDER_LAKE, (struct request){ .sampling.events = { .at = &name, .len = 1 } },
		&plan);
	const struct planned_event *aux = plan.events.at, *loads = aux + 1;
	assert_true(aux->silent && aux->attr.exclude_kernel && aux->attr.pinned &&
		    aux->attr.disabled);
	assert_true(loads->attr.exclude_kernel && !loads->attr.pinned && !loads->attr.disabled);
	assert_true(loads->precise_ladder && loads->least_precise == 1);
	assert_int_equal(planned_description(loads).min_latency, 70);
}

TEST(test_ibs_excludes_modes_only_in_software)
{
	SCOPED(plan_deinit) struct plan old = { 0 };
	plan_on("ibs_op/type 11", (struct request){ 0 }, &old);
	const struct perf_event_attr *attr = &old.events.at[0].attr;
	assert_false(attr->exclude_kernel || attr->exclude_hv || attr->exclude_guest);
	assert_true(old.events.at[0].modes_chosen);

	SCOPED(plan_deinit) struct plan new = { 0 };
	plan_on("ibs_op/type 11;ibs_op/format/swfilt config2:0",
		(struct request){ .target.all_user = true }, &new);
	attr = &new.events.at[0].attr;
	assert_true(attr->exclude_kernel && !attr->exclude_user && attr->config2 == 1);
}

TEST(test_spe_uses_perfs_clock_and_context_switches)
{
	SCOPED(plan_deinit) struct plan plan = { 0 };
	plan_on(SPE, (struct request){ .sampling.ldlat = 40 }, &plan);
	const struct planned_event *spe = plan.events.at, *dummy = spe + 1;
	assert_true(spe->aux && !spe->attr.freq && spe->attr.config2 == 40 && !spe->attr.mmap);
	assert_true(dummy->attr.context_switch && dummy->attr.mmap_data);
	assert_false(spe->attr.use_clockid || dummy->attr.use_clockid);
}

TEST(test_power7_asks_for_mmcra)
{
	SCOPED(plan_deinit) struct plan plan = { 0 };
	plan_on("cpu/type 4", (struct request){ .machine.cpuid = "63,513" }, &plan);
	struct perf_layout layout = planned_layout(plan.events.at);
	assert_true(layout.power && layout.regs_intr == BIT(44));
	assert_true(perf_layout_columns(&layout) & BIT(COL_MMCRA));
}

TEST(test_power7_knows_marked_events_by_their_codes)
{
	static const struct {
		const char *event;
		bool marked;
	} cases[] = { { "r20020", true },  { "r10020", false }, { "r1003c", true },
		      { "r2003c", false }, { "r3003e", true },	{ "r2003e", false },
		      { "r2d048", true },  { "r2c048", false }, { "r40064", true },
		      { "rd080", true },   { "r600f4", false }, { "cycles", false } };
	for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
		SCOPED(plan_deinit) struct plan plan = { 0 };
		const char *event = cases[i].event;
		plan_on("cpu/type 4",
			(struct request){ .machine.cpuid = "63,513",
					  .sampling.events = { .at = &event, .len = 1 } },
			&plan);
		assert_int_equal(plan.events.at->power, cases[i].marked);
	}
}

TEST(test_power9_asks_only_marked_events_for_a_source)
{
	SCOPED(plan_deinit) struct plan plan = { 0 };
	const char *events = "mem-loads,r4d146,cycles,r3e054";
	plan_on("cpu/type 4;cpu/events/mem-loads config=0x34340401e0",
		(struct request){ .sampling.events = { .at = &events, .len = 1 } }, &plan);
	for (size_t i = 0; i < 4; i++)
		assert_int_equal(!!(plan.events.at[i].attr.sample_type & PERF_SAMPLE_DATA_SRC),
				 i < 2);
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

static struct error *plan_with_latency(const struct request *request, void *plan)
{
	const char *latency = "cpu_core/config=0x21d0/R";
	return plan_make(&(struct pmu_options){ &request->machine, &request->target,
						&request->sampling,
						.latencies = { .at = &latency, .len = 1 } },
			 plan);
}

TEST(test_pebs_stays_out_of_guests)
{
	SCOPED(plan_deinit) struct plan plan = { 0 };
	assert_ok(run_on(ALDER_LAKE, (struct request){ 0 }, plan_with_latency, &plan));
	assert_int_equal(plan.events.len, 6);
	vec_for_each(event, &plan.events)
		assert_true(event->attr.precise_ip && event->attr.exclude_guest);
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
		cmocka_unit_test(test_each_cpu_of_a_hybrid_is_tracked_once),
		cmocka_unit_test(test_only_the_tracker_follows_the_other_threads),
		cmocka_unit_test(test_the_leader_needs_no_more_privilege_than_the_loads),
		cmocka_unit_test(test_ibs_excludes_modes_only_in_software),
		cmocka_unit_test(test_spe_uses_perfs_clock_and_context_switches),
		cmocka_unit_test(test_power7_asks_for_mmcra),
		cmocka_unit_test(test_power7_knows_marked_events_by_their_codes),
		cmocka_unit_test(test_power9_asks_only_marked_events_for_a_source),
		cmocka_unit_test(test_a_scale_must_be_a_number),
		cmocka_unit_test(test_pebs_stays_out_of_guests),
		cmocka_unit_test(test_an_alias_has_its_unit_scale_and_packages),
		cmocka_unit_test(test_any_thread_is_known_by_its_term),
		cmocka_unit_test(test_a_level_has_no_intervals),
		cmocka_unit_test(test_the_machine_gives_its_parameters),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
