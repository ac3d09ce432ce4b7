/* The attributes that --dry-run does not show. tests/command/recording/test_plan.py has the
 * encodings. */
#include <errno.h>
#include <fcntl.h>

#include "base/file.h"
#include "record/sources/pmu/family/family.h"
#include "record/sources/pmu/plan.h"
#include "tests/unit/fake_sysfs.h"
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

static struct error *plan_samples(const struct request *request, void *plan)
{
	return plan_make(&(struct pmu_options){ &request->machine, &request->target,
						.sampling = &request->sampling },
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
		assert_true((event->attr.precise_ip || event->silent) && event->attr.exclude_guest);
}

static struct cold_kernel {
	const char *woken; /* max_precise once the driver has seen an event; NULL if it sees none */
	int errnum;
	uint64_t expected;
	const char *dir;
} cold;

static int open_cold(struct perf_event_attr *attr, pid_t pid, int cpu UNUSED, int group UNUSED)
{
	assert_true(attr->type == PERF_TYPE_RAW && attr->config == 0x1cd && attr->disabled);
	assert_true(attr->exclude_kernel && !attr->precise_ip && pid == 0);
	SCOPED(free_ptr) char *path = xasprintf("%s/caps/max_precise", cold.dir);
	int fd = open(path, O_WRONLY | O_CLOEXEC);
	if (cold.woken)
		assert_ok(file_write(fd, cold.woken, 1));
	if (cold.errnum)
		close_fd(&fd);
	errno = cold.errnum;
	return fd;
}

static struct error *check_probe(const struct request *request, void *plan UNUSED)
{
	SCOPED(sysfs_deinit) struct sysfs host = { 0 };
	TRY(sysfs_read(&request->machine, &host));
	const struct sysfs_pmu *pmu = host.pmus.at;
	cold.dir = pmu->dir;
	intel_probe_pebs(&host, open_cold);
	assert_int_equal(pmu->max_precise, cold.expected);
	assert_ptr_equal(family_of(&host, pmu), cold.expected ? &intel_family : NULL);
	assert_int_equal(family_why_no_levels(&host, pmu) != NULL,
			 cold.expected && cold.errnum == ENXIO);
	return NULL;
}

TEST(test_pebs_is_found_before_any_event_has_been_opened)
{
	static const struct cold_kernel cases[] = {
		{ "2", .expected = 2 },
		{ "0", .expected = 0 },
		{ "3", ENXIO, .expected = 3 }, /* KVM with PEBS */
		{ "0", ENXIO, .expected = 0 }, /* and without */
		{ NULL, EACCES, .expected = MOST_PRECISE },
	};
	for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
		cold = cases[i];
		assert_ok(run_on(INTEL("cpu") "cpu/type 4;cpu/caps/max_precise 0",
				 (struct request){ 0 }, check_probe, NULL));
	}
}

TEST(test_only_the_leader_of_the_loads_takes_no_samples)
{
	static const struct {
		const char *events;
		bool sampled;
	} cases[] = {
		{ "cpu_core/mem-loads/", false },
		{ "{cpu_core/mem-loads-aux/,cpu_core/mem-loads/}:P", false },
		{ "{cpu_core/config=0x8203/,cpu_core/mem-loads/}", true },
		{ "cpu_core/config=0x8203/", true },
		{ "cpu_core/mem-loads-aux/", true },
	};
	for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
		SCOPED(plan_deinit) struct plan plan = { 0 };
		const char *events = cases[i].events;
		plan_on(ALDER_LAKE,
			(struct request){ .sampling.events = { .at = &events, .len = 1 } }, &plan);
		const struct planned_event *first = plan.events.at;
		assert_true(first->attr.config == 0x8203 && first[1].attr.config != 0x8203);
		assert_int_equal(first->attr.sample_period, cases[i].sampled ? 4000 : 0);
		assert_int_equal(first->attr.freq, cases[i].sampled);
		assert_int_equal(first->silent, !cases[i].sampled);
		assert_int_equal(first->attr.precise_ip, 0);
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
		cmocka_unit_test(test_pebs_stays_out_of_guests),
		cmocka_unit_test(test_pebs_is_found_before_any_event_has_been_opened),
		cmocka_unit_test(test_only_the_leader_of_the_loads_takes_no_samples),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
