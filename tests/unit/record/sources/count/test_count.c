/* Counting against a scripted kernel, whose descriptors are pipes that hold what a read gives. */
#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <unistd.h>

#include "decode/metric/readings.h"
#include "record/sources/count/counters.h"
#include "record/sources/count/describe.h"
#include "tests/unit/unit.h"

enum { CORE = 4, ATOM = 10, MEMORY = 14, UNKNOWN_EVENT = 0xbad, HOST_ONLY = 0xa1, MOST_FDS = 1024 };

enum { ANY_THREAD = 1 << 21 };

static struct script {
	int paranoid;
	size_t largest_group;
	struct opened {
		struct perf_event_attr attr;
		pid_t pid;
		int cpu, feed;
		size_t members;
	} fds[MOST_FDS];
} kernel;

static int refusal(const struct perf_event_attr *attr, pid_t pid, int group)
{
	if ((kernel.paranoid > 0 && pid < 0) || (kernel.paranoid > 1 && !attr->exclude_kernel) ||
	    kernel.paranoid > 2)
		return EACCES;
	if (attr->config & ANY_THREAD && kernel.paranoid > 0)
		return EACCES;
	if (attr->config == UNKNOWN_EVENT)
		return ENOENT;
	if (attr->config == HOST_ONLY && !attr->exclude_guest)
		return EOPNOTSUPP;
	if (attr->type >= MEMORY && (attr->exclude_kernel || pid >= 0))
		return EINVAL;
	return group >= 0 && kernel.fds[group].members == kernel.largest_group ? EINVAL : 0;
}

static int scripted_open(struct perf_event_attr *attr, pid_t pid, int cpu, int group)
{
	int ends[2];
	errno = refusal(attr, pid, group);
	if (errno || pipe2(ends, O_NONBLOCK) < 0)
		return -1;
	if (kernel.fds[ends[0]].feed)
		close(kernel.fds[ends[0]].feed);
	kernel.fds[ends[0]] = (struct opened){ *attr, pid, cpu, ends[1], 1 };
	if (group >= 0)
		kernel.fds[group].members++;
	return ends[0];
}

/* CPUs 0 and 1 are of one kind and 2 of another; there are two memory controllers. */
static struct rig {
	struct sysfs_pmu core, atom, memory[2];
	struct count_options options;
	struct target target;
	struct host host;
	struct count_plan plan;
	struct counters counters;
	struct notes notes;
	struct sideband sideband;
	struct counts counts;
} rig;

static int set_up(void **state UNUSED)
{
	kernel = (struct script){ .largest_group = 8 };
	rig = (struct rig){ .core = { .name = "cpu_core", .type = CORE, .core = true },
			    .atom = { .name = "cpu_atom", .type = ATOM, .core = true },
			    .memory = { { .name = "uncore_imc_0", .type = MEMORY },
					{ .name = "uncore_imc_1", .type = MEMORY + 1 } },
			    .host = { .has_perf_events = true },
			    .plan = { .options = &rig.options, .target = &rig.target } };
	rig.counters = (struct counters){ &rig.plan, &rig.host, .open_event = scripted_open };
	for (int cpu = 0; cpu < 3; cpu++)
		vec_push(&rig.plan.host.cpus, cpu);
	return 0;
}

static int tear_down(void **state UNUSED)
{
	counters_close(&rig.counters);
	for (size_t fd = 0; fd < MOST_FDS; fd++)
		if (kernel.fds[fd].feed)
			close(kernel.fds[fd].feed);
	count_plan_deinit(&rig.plan);
	notes_deinit(&rig.notes);
	sideband_deinit(&rig.sideband);
	counts_deinit(&rig.counts);
	return 0;
}

static void add_group(const struct sysfs_pmu *pmu, uint64_t cpus, bool weak, size_t count,
		      const uint64_t *configs)
{
	struct count_group group = { .weak = weak, .system = !pmu->core };
	bits_for_each(cpu, cpus)
		vec_push(&group.cpus, cpu);
	for (size_t i = 0; i < count; i++) {
		const char *name = arena_printf(&rig.plan.arena, "r%x", (unsigned)configs[i]);
		vec_push(&group.members,
			 (struct counted){
				 .event = { .name = name,
					    .pmu = pmu->name,
					    .counted = true,
					    .attr = { .type = pmu->type, .config = configs[i] } },
				 .pmu = pmu,
				 .label = name,
				 .text = name,
				 .unit = "",
				 .scale = pmu->core ? 1 : 0.5,
				 .metrics = "" });
	}
	vec_push(&rig.plan.groups, group);
}

static struct error *try_plan(void)
{
	rig.host.paranoid = kernel.paranoid;
	return count_plan_probe(&rig.plan, &rig.host, scripted_open, &rig.notes);
}

static void open_all(void)
{
	assert_ok(try_plan());
	describe_counters(&rig.plan, &rig.sideband);
	for (size_t fd = 0; fd < MOST_FDS; fd++)
		kernel.fds[fd].members = 0;
	assert_ok(counters_add_task(&rig.counters, 1234, &rig.notes));
	assert_ok(counters_add_cpus(&rig.counters, &rig.notes));
}

/* What the one event of this type on this CPU has counted so far. */
static void feed(uint32_t type, int cpu, uint64_t value, uint64_t enabled, uint64_t running)
{
	const uint64_t words[] = { 1, enabled, running, value };
	for (const struct opened *fd = kernel.fds; fd < kernel.fds + MOST_FDS; fd++)
		if (fd->members && fd->attr.type == type && fd->cpu == cpu) {
			assert_int_equal(write(fd->feed, words, sizeof(words)), sizeof(words));
			return;
		}
	fail_msg("no event of type %u is open on CPU %d", type, cpu);
}

static void sum_up(uint64_t interval, const struct batch *samples)
{
	vec_push(&rig.sideband.countings, (struct counting){ .start = 1000,
							     .interval = interval,
							     .by_cpu = rig.options.by_cpu });
	SCOPED(readings_deinit) struct readings readings;
	readings_init(&readings, &rig.sideband);
	vec_for_each(reading, &rig.sideband.readings)
		readings_add_reading(&readings, reading);
	if (samples)
		readings_add_samples(&readings, samples, 0);
	readings_close(&readings);
	readings_sum_all(&readings, &rig.counts);
}

static const struct count *count_at(size_t set, size_t index)
{
	assert_true(set < rig.counts.sets.len && index < rig.counts.sets.at[set].counts.len);
	return &rig.counts.sets.at[set].counts.at[index];
}

static void assert_count(size_t set, size_t index, double value, double coverage)
{
	assert_int_equal(count_at(set, index)->state, COUNT_OK);
	assert_true(count_at(set, index)->value == value);
	assert_true(count_at(set, index)->coverage == coverage);
}

TEST(each_cpu_is_scaled_before_the_sum)
{
	rig.target.all_cpus = true;
	add_group(&rig.core, 3, true, 1, (uint64_t[]){ 1 });
	open_all();
	feed(CORE, 0, 100, 1000, 250);
	feed(CORE, 1, 30, 1000, 750);
	assert_ok(counters_read(&rig.counters, 10, &rig.sideband));
	feed(CORE, 0, 100, 2000, 250);
	feed(CORE, 1, 30, 2000, 750);
	assert_ok(counters_read(&rig.counters, 20, &rig.sideband));
	sum_up(10, NULL);
	assert_count(0, 0, 400 + 40, 0.5);
	assert_int_equal(count_at(1, 0)->state, COUNT_NOT_COUNTED);
	assert_true(isnan(count_at(1, 0)->value));
	assert_count(2, 0, 800 + 80, 0.25);
}

TEST(time_on_the_other_kind_of_core_is_not_multiplexing)
{
	add_group(&rig.core, 3, true, 1, (uint64_t[]){ 1 });
	add_group(&rig.atom, 4, true, 1, (uint64_t[]){ 1 });
	open_all();
	for (int second = 0; second < 2; second++) {
		uint64_t enabled = second ? 1000 : 400;
		feed(PERF_TYPE_SOFTWARE, 0, 0, enabled, 100);
		feed(PERF_TYPE_SOFTWARE, 1, 0, enabled, 300);
		feed(PERF_TYPE_SOFTWARE, 2, 0, enabled, second ? 600 : 0);
		feed(CORE, -1, 50, enabled, 400);
		feed(ATOM, -1, second ? 7 : 0, enabled, second ? 300 : 0);
		assert_ok(counters_read(&rig.counters, enabled, &rig.sideband));
	}
	sum_up(500, NULL);
	assert_count(0, 1, 0, 1);
	assert_count(2, 0, 50, 1);
	assert_count(2, 1, 14, 0.5);
}

/* The task's totals on CPU 0, by its clock and then, a moment later, by its counter. */
static void read_one_cpu(uint64_t time, uint64_t clock, uint64_t running, uint64_t value)
{
	feed(PERF_TYPE_SOFTWARE, 0, 0, clock, clock);
	feed(CORE, 0, value, MAX(clock, running), running);
	assert_ok(counters_read(&rig.counters, time, &rig.sideband));
}

static void open_one_cpu(void)
{
	rig.options.by_cpu = true;
	add_group(&rig.core, 1, true, 1, (uint64_t[]){ 1 });
	open_all();
	rig.options.by_cpu = false; /* for one set an interval */
}

TEST(time_between_two_reads_is_not_multiplexing)
{
	open_one_cpu();
	read_one_cpu(1000, 100, 400, 40);
	read_one_cpu(2000, 500, 500, 50);
	read_one_cpu(3000, 600, 700, 70);
	read_one_cpu(4000, 700, 700, 70);
	sum_up(1000, NULL);
	assert_count(0, 0, 40, 1);
	assert_count(1, 0, 10, 1);
	assert_count(2, 0, 20, 1);
	assert_count(3, 0, 0, 1);
	assert_count(4, 0, 70, 1);
}

TEST(multiplexing_shows_despite_the_time_between_two_reads)
{
	open_one_cpu();
	read_one_cpu(1000, 100, 400, 40);
	read_one_cpu(2000, 800, 500, 50);
	read_one_cpu(3000, 1000, 500, 50);
	sum_up(1000, NULL);
	assert_count(0, 0, 40, 1);
	assert_count(1, 0, 40, 0.25);
	assert_int_equal(count_at(2, 0)->state, COUNT_NOT_COUNTED);
	assert_count(3, 0, 100, 0.5);
}

TEST(a_sleeping_task_counts_0_once_it_has_started)
{
	add_group(&rig.core, 7, true, 1, (uint64_t[]){ 1 });
	open_all();
	const uint64_t totals[] = { 0, 5, 5 };
	for (size_t i = 0; i < ARRAY_LEN(totals); i++) {
		feed(CORE, -1, totals[i], totals[i], totals[i]);
		assert_ok(counters_read(&rig.counters, 10 * (i + 1), &rig.sideband));
		assert_int_equal(rig.sideband.readings.len, i);
	}
	sum_up(10, NULL);
	assert_count(0, 0, 5, 1);
	assert_count(1, 0, 0, 1);
}

TEST(a_pinned_group_that_is_evicted_does_not_look_asleep)
{
	add_group(&rig.core, 7, true, 1, (uint64_t[]){ 1 });
	open_all();
	feed(CORE, -1, 5, 10, 10);
	assert_ok(counters_read(&rig.counters, 10, &rig.sideband));
	for (struct opened *fd = kernel.fds; fd < kernel.fds + MOST_FDS; fd++)
		if (fd->members) {
			close(fd->feed);
			fd->feed = 0;
		}
	assert_ok(counters_read(&rig.counters, 20, &rig.sideband));
	counters_explain(&rig.counters, &rig.notes);
	sum_up(10, NULL);
	assert_int_equal(count_at(1, 0)->state, COUNT_NOT_COUNTED);
	assert_count(2, 0, 10, 0.5);
	assert_non_null(strstr(*vec_last(&rig.notes.set.strings), "r1 is pinned"));
}

TEST(instances_of_a_system_pmu_are_summed_in_their_unit)
{
	add_group(&rig.memory[0], 1, true, 1, (uint64_t[]){ 1 });
	add_group(&rig.memory[1], 1, true, 1, (uint64_t[]){ 1 });
	open_all();
	feed(MEMORY, 0, 10, 100, 100);
	feed(MEMORY + 1, 0, 30, 100, 100);
	assert_ok(counters_read(&rig.counters, 100, &rig.sideband));
	sum_up(0, NULL);
	assert_count(0, 0, 20, 1);
	assert_true(count_at(0, 0)->sources == 2);
	assert_string_equal(count_at(0, 0)->pmu, "uncore_imc");
}

TEST(a_weak_group_is_split_and_loses_what_is_not_supported)
{
	kernel.largest_group = 2;
	add_group(&rig.core, 3, true, 6, (uint64_t[]){ UNKNOWN_EVENT, 1, 2, 3, 4, 5 });
	open_all();
	assert_int_equal(rig.plan.groups.len, 3);
	assert_string_equal(rig.plan.groups.at[1].members.at[1].label, "r4");
	sum_up(0, NULL);
	assert_string_equal(count_at(0, 5)->event, "rbad");
	assert_int_equal(count_at(0, 5)->state, COUNT_NOT_SUPPORTED);
}

TEST(the_users_group_is_not_split)
{
	kernel.largest_group = 2;
	add_group(&rig.core, 3, false, 3, (uint64_t[]){ 1, 2, 3 });
	assert_fails(try_plan(), "the group that r1 leads");
}

TEST(without_privilege_user_mode_is_counted_and_no_system_pmu)
{
	kernel.paranoid = 2;
	add_group(&rig.core, 3, true, 1, (uint64_t[]){ 1 });
	add_group(&rig.memory[0], 1, true, 1, (uint64_t[]){ 2 });
	assert_ok(try_plan());
	assert_string_equal(rig.plan.groups.at[0].members.at[0].label, "r1:u");
	assert_int_equal(rig.plan.refused.len, 1);
	assert_string_equal(rig.plan.refused.at[0].label, "r2");
	assert_non_null(strstr(*vec_last(&rig.notes.set.strings), "perf_event_paranoid=0"));
	kernel.paranoid = 3;
	assert_fails(try_plan(), "no permission to count r1");
}

TEST(an_event_of_both_threads_needs_the_right_to_whole_cpus)
{
	kernel.paranoid = 1;
	add_group(&rig.core, 3, true, 2, (uint64_t[]){ ANY_THREAD | 0x3c, 1 });
	rig.plan.groups.at[0].members.at[0].event.whole_core = true;
	assert_ok(try_plan());
	assert_true(rig.plan.refused.len == 1 && rig.plan.groups.at[0].members.len == 1);
	const char *note = *vec_last(&rig.notes.set.strings);
	assert_true(strstr(note, "(any=1)") && strstr(note, "perf_event_paranoid=0"));
}

TEST(guests_are_left_out_only_if_the_pmu_insists)
{
	kernel.paranoid = 2;
	add_group(&rig.core, 3, true, 2, (uint64_t[]){ HOST_ONLY, 1 });
	assert_ok(try_plan());
	const counted_vec *members = &rig.plan.groups.at[0].members;
	assert_int_equal(members->len, 2);
	assert_true(members->at[0].event.attr.exclude_guest);
	assert_false(members->at[1].event.attr.exclude_guest);
}

TEST(retire_latencies_fall_into_intervals)
{
	const uint64_t columns = BIT(COL_TIME) | BIT(COL_WEIGHT3);
	const uint64_t samples[][2] = { { 1001, 0 }, { 1100, 9 }, { 1101, 20 }, { 1250, 31 } };
	rig.sideband.machine.arch = "x86_64";
	vec_push(&rig.sideband.events, (struct event){ .name = "cpu_core/X,period=7/pu",
						       .pmu = "cpu_core",
						       .columns = columns });
	for (uint64_t end = 100; end <= 200; end += 100)
		vec_push(&rig.sideband.readings, (struct counter_reading){ .time = end });
	SCOPED(batch_deinit) struct batch batch;
	batch_init(&batch, 0, columns, ARRAY_LEN(samples));
	for (size_t i = 0; i < ARRAY_LEN(samples); i++)
		batch_push(&batch,
			   (uint64_t[COLUMN_COUNT]){
				   [COL_TIME] = samples[i][0], [COL_WEIGHT3] = samples[i][1] });
	sum_up(100, &batch);
	assert_string_equal(count_at(0, 0)->event, "cpu_core/X/uR");
	assert_true(count_at(0, 0)->value == 4.5 && count_at(1, 0)->value == 25.5);
	assert_true(count_at(2, 0)->samples == 4 && count_at(2, 0)->sum == 60);
}

TEST(a_renamed_event_without_retire_latencies_is_not_supported)
{
	const uint64_t columns = BIT(COL_WEIGHT3);
	rig.sideband.machine.arch = "x86_64";
	vec_push(&rig.sideband.events,
		 (struct event){ .name = "locks", .pmu = "cpu", .columns = columns });
	vec_push(&rig.sideband.counters, (struct counter){ .kind = COUNTER_LATENCY,
							   .name = "locks:R",
							   .pmu = "cpu",
							   .unit = "cycles",
							   .scale = "" });
	SCOPED(batch_deinit) struct batch batch;
	batch_init(&batch, 0, columns, 1);
	batch_push(&batch, (uint64_t[COLUMN_COUNT]){ [COL_WEIGHT3] = 0 });
	sum_up(0, &batch);
	assert_int_equal(count_at(0, 0)->state, COUNT_NOT_SUPPORTED);
}

TEST(a_metric_is_worked_out_from_its_own_group)
{
	need_json();
	SCOPED(pmu_catalog_deinit) struct pmu_catalog catalog = { .model = "", .cpuid = "" };
	SCOPED(str_vec_deinit) str_vec names = { 0 };
	vec_push(&names, "ipc");
	assert_ok(
		pmu_catalog_load(&(struct pmu_catalog_options){ 0 }, &names, NULL, NULL, &catalog));
	static const struct {
		const char *name, *metrics;
		uint64_t value, running;
	} rows[] = { { "cycles", "other", 900, 90 },
		     { "cycles", "another,ipc", 20, 10 },
		     { "instructions", "ipc", 60, 10 } };
	for (size_t i = 0; i < ARRAY_LEN(rows); i++) {
		vec_push(&rig.sideband.counters, (struct counter){ .id = i,
								   .name = rows[i].name,
								   .pmu = "cpu",
								   .unit = "",
								   .scale = "",
								   .metrics = rows[i].metrics });
		vec_push(&rig.sideband.readings,
			 (struct counter_reading){ .counter = i,
						   .value = rows[i].value,
						   .enabled = 100,
						   .running = rows[i].running });
	}
	sum_up(0, NULL);
	struct metric_selection *selection = NULL;
	assert_ok(metric_select(&catalog, &names, &rig.counts, NULL, NULL, NULL, &selection));
	SCOPED(vec_release) metric_result_vec results = { 0 };
	metric_evaluate(selection, rig.counts.sets.at, &results);
	assert_true(results.len == 1 && results.at[0].value == 3);
	metric_selection_destroy(selection);
}

#define CASE(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		CASE(each_cpu_is_scaled_before_the_sum),
		CASE(time_on_the_other_kind_of_core_is_not_multiplexing),
		CASE(time_between_two_reads_is_not_multiplexing),
		CASE(multiplexing_shows_despite_the_time_between_two_reads),
		CASE(a_sleeping_task_counts_0_once_it_has_started),
		CASE(a_pinned_group_that_is_evicted_does_not_look_asleep),
		CASE(instances_of_a_system_pmu_are_summed_in_their_unit),
		CASE(a_weak_group_is_split_and_loses_what_is_not_supported),
		CASE(the_users_group_is_not_split),
		CASE(without_privilege_user_mode_is_counted_and_no_system_pmu),
		CASE(retire_latencies_fall_into_intervals),
		CASE(a_renamed_event_without_retire_latencies_is_not_supported),
		CASE(a_metric_is_worked_out_from_its_own_group),
		CASE(an_event_of_both_threads_needs_the_right_to_whole_cpus),
		CASE(guests_are_left_out_only_if_the_pmu_insists),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
