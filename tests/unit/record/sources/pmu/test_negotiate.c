/* Opening events on scripted kernels: the answer to each errno, and the diagnosis when none helps.
 */
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "fmt/perf_abi/abi.h"
#include "record/sources/perf/diagnose.h"
#include "record/sources/perf/ring.h"
#include "record/sources/pmu/duplicates.h"
#include "record/sources/pmu/open.h"
#include "tests/unit/unit.h"

enum { LOADS = 0x1cd, STORES = 0x2cd, AUX = 0x8203, INSTRUCTIONS = 0xc0, MAX_RATE = 1000 };

#define OPTIONAL (PERF_SAMPLE_PHYS_ADDR | SAMPLE_DATA_PAGE_SIZE | PERF_SAMPLE_REGS_INTR)

enum quirk {
	NO_LOST_COUNT,
	NO_WEIGHT_STRUCT,
	NO_PAGE_SIZE,
	NO_CLOCK,
	NO_MMAP2,
	NO_EXCLUDE_GUEST,
	SLOW,
	SHORT_ATTR,
	LOCKDOWN,
	UNPRIVILEGED,
	PRECISE_2,
	PRECISE_1,
	IMPRECISE,
	NEEDS_AUX,
	NO_TASKS,
	NO_EXCLUDE,
	CPU_0_OFFLINE,
	STORES_LACK_CLOCK,
	HOST_ONLY,
	NO_PRECISE_WEIGHT,
	PRECISE_BY_IBS,
};

static struct {
	uint64_t quirks;
	int errnum; /* for every call */
	int aux_fd;
} kernel;

static struct host host;

static int scripted_open(struct perf_event_attr *attr, pid_t pid, int cpu, int group)
{
	const struct {
		enum quirk quirk;
		bool applies;
		int errnum;
	} rules[] = {
		{ SHORT_ATTR, attr->sample_regs_intr, E2BIG },
		{ NO_LOST_COUNT, attr->read_format & READ_FORMAT_LOST, EINVAL },
		{ NO_WEIGHT_STRUCT, attr->sample_type & SAMPLE_WEIGHT_STRUCT, EINVAL },
		{ NO_PAGE_SIZE, attr->sample_type & SAMPLE_DATA_PAGE_SIZE, EINVAL },
		{ NO_CLOCK, attr->use_clockid, EINVAL },
		{ STORES_LACK_CLOCK, attr->use_clockid && attr->config == STORES, EINVAL },
		{ NO_MMAP2, attr->mmap2, EINVAL },
		{ UNPRIVILEGED,
		  !attr->exclude_kernel || attr->sample_type & PERF_SAMPLE_PHYS_ADDR || pid < 0,
		  EACCES },
		{ SLOW, attr->sample_freq > MAX_RATE, EINVAL },
		{ LOCKDOWN, attr->sample_type & PERF_SAMPLE_REGS_INTR, EPERM },
		{ CPU_0_OFFLINE, cpu == 0, ENODEV },
		{ NO_EXCLUDE_GUEST, attr->exclude_guest, EINVAL },
		{ HOST_ONLY, !attr->exclude_guest, EOPNOTSUPP },
		{ NO_EXCLUDE, attr->exclude_kernel, EINVAL },
		{ NO_TASKS, pid >= 0, EINVAL },
		{ PRECISE_2, attr->precise_ip > 2 && attr->config == LOADS, EINVAL },
		{ NO_PRECISE_WEIGHT,
		  attr->precise_ip > 2 && attr->config == INSTRUCTIONS &&
			  attr->sample_type & (SAMPLE_WEIGHT_STRUCT | PERF_SAMPLE_WEIGHT),
		  EINVAL },
		{ PRECISE_BY_IBS, attr->precise_ip > 2, EOPNOTSUPP },
		{ PRECISE_BY_IBS, attr->precise_ip && attr->config == STORES, ENOENT },
		{ PRECISE_BY_IBS, attr->precise_ip && attr->exclude_guest, EINVAL },
		{ PRECISE_1, attr->precise_ip > 1, EOPNOTSUPP },
		{ IMPRECISE, attr->precise_ip > 0, EOPNOTSUPP },
		{ NEEDS_AUX, attr->config == LOADS && (group < 0 || !(kernel.aux_fd >= group)),
		  ENODATA },
	};
	assert_int_equal(attr->size, sizeof(*attr));
	errno = kernel.errnum;
	for (size_t i = 0; i < ARRAY_LEN(rules) && !errno; i++)
		if (kernel.quirks & BIT(rules[i].quirk) && rules[i].applies)
			errno = rules[i].errnum;
	if (errno == E2BIG)
		attr->size = PERF_ATTR_SIZE_VER3;
	int fd = errno ? -1 : open("/dev/null", O_RDONLY | O_CLOEXEC);
	if (attr->config == AUX)
		kernel.aux_fd = fd;
	return fd;
}

/* Loads and stores on two CPUs, asking for everything. */
static struct plan make_plan(const char *pmu, bool grouped)
{
	host = (struct host){ .has_perf_events = true,
			      .paranoid = 2,
			      .max_sample_rate = MAX_RATE,
			      .descriptors = 64 };
	struct plan plan = { 0 };
	for (size_t i = 0; i < 2; i++) {
		struct planned_event event = {
			.name = i ? "stores" : "loads",
			.pmu = pmu,
			.provenance = FROM_HARDWARE,
			.attr = { .size = sizeof(event.attr),
				  .config = i ? STORES : LOADS,
				  .freq = 1,
				  .sample_freq = 4000,
				  .sample_type = OPTIONAL | SAMPLE_WEIGHT_STRUCT,
				  .read_format = READ_FORMAT_LOST,
				  .precise_ip = 3,
				  .mmap2 = !i,
				  .inherit = 1,
				  .disabled = !(i && grouped),
				  .exclude_guest = 1,
				  .use_clockid = 1,
				  .clockid = 1,
				  .sample_regs_intr = BIT(44) },
			.leader = i && grouped ? 0 : NO_LEADER,
			.precise_ladder = true,
			.least_precise = 1,
			.optional_fields = OPTIONAL,
		};
		vec_push(&event.cpus, 0);
		vec_push(&event.cpus, 1);
		vec_push(&plan.events, event);
	}
	return plan;
}

static struct error *negotiate(struct plan *plan, uint64_t quirks, int errnum, bool *per_cpu)
{
	kernel.quirks = quirks;
	kernel.errnum = errnum;
	kernel.aux_fd = -1;
	return plan_negotiate(plan, &host, scripted_open, per_cpu ?: &(bool){ false });
}

/* The quirks that would make each of the changes to the event necessary. */
static uint64_t conceded(const struct perf_event_attr *attr)
{
	bool plain_weight = attr->sample_type & PERF_SAMPLE_WEIGHT;
	assert_true(plain_weight == !(attr->sample_type & SAMPLE_WEIGHT_STRUCT));
	assert_true(attr->exclude_kernel == !(attr->sample_type & PERF_SAMPLE_PHYS_ADDR));
	assert_true(!attr->sample_regs_intr == !(attr->sample_type & PERF_SAMPLE_REGS_INTR));
	return !attr->read_format << NO_LOST_COUNT |
	       !(attr->sample_type & SAMPLE_WEIGHT_STRUCT) << NO_WEIGHT_STRUCT |
	       !(attr->sample_type & SAMPLE_DATA_PAGE_SIZE) << NO_PAGE_SIZE |
	       !attr->use_clockid << NO_CLOCK | !attr->mmap2 << NO_MMAP2 |
	       !attr->exclude_guest << NO_EXCLUDE_GUEST | (attr->sample_freq == MAX_RATE) << SLOW |
	       !attr->sample_regs_intr << LOCKDOWN | attr->exclude_kernel << UNPRIVILEGED |
	       (attr->precise_ip == 2) << PRECISE_2;
}

TEST(test_every_combination_concedes_only_what_it_must)
{
	for (uint64_t quirks = 0; quirks < BIT(PRECISE_2 + 1); quirks++) {
		if (quirks & BIT(SHORT_ATTR))
			continue;
		SCOPED(plan_deinit) struct plan plan = make_plan("cpu", true);
		assert_ok(negotiate(&plan, quirks, 0, NULL));
		assert_int_equal(conceded(&plan.events.at[0].attr), quirks);
		assert_int_equal(conceded(&plan.events.at[1].attr),
				 (quirks | BIT(NO_MMAP2)) & ~BIT(PRECISE_2));
		uint64_t told =
			quirks & ~(BIT(NO_LOST_COUNT) | BIT(NO_EXCLUDE_GUEST) | BIT(PRECISE_2));
		assert_int_equal(plan.notes.set.strings.len,
				 __builtin_popcountll(told) + !!(quirks & BIT(UNPRIVILEGED)));
	}
}

TEST(test_short_attr_and_ladder)
{
	SCOPED(plan_deinit) struct plan plan = make_plan("cpu", false);
	assert_ok(negotiate(&plan, BIT(SHORT_ATTR) | BIT(PRECISE_1), 0, NULL));
	assert_int_equal(conceded(&plan.events.at[0].attr), BIT(LOCKDOWN));
	assert_int_equal(plan.events.at[0].attr.precise_ip, 1);
	assert_fails(negotiate(&plan, BIT(IMPRECISE), 0, NULL), "not precisely");
}

TEST(test_too_much_precision_is_named_as_the_cause)
{
	SCOPED(plan_deinit) struct plan plan = make_plan("cpu", true);
	struct planned_event *loads = plan.events.at;
	loads->precise_ladder = false;
	loads->least_precise = 0;
	assert_fails(negotiate(&plan, BIT(PRECISE_2), 0, NULL), "the most is :pp,");
	assert_fails(negotiate(&plan, BIT(PRECISE_1), 0, NULL), "the most is :p,");
	assert_fails(negotiate(&plan, BIT(IMPRECISE), 0, NULL), "leave out the modifier p");
	assert_fails(negotiate(&plan, 0, EINVAL, NULL), "rejects its settings");
}

TEST(test_precision_where_only_ibs_has_it)
{
	SCOPED(plan_deinit) struct plan plan = make_plan("cpu", false);
	vec_for_each(event, &plan.events)
		event->attr.exclude_guest = event->least_precise = 0;
	struct planned_event *forwarded = plan.events.at, *other = forwarded + 1;
	forwarded->precise_ladder = false;
	assert_fails(negotiate(&plan, BIT(PRECISE_BY_IBS), 0, NULL), "the most is :pp,");
	forwarded->precise_ladder = true;
	other->precise_ladder = false;
	other->attr.precise_ip = 1;
	assert_fails(negotiate(&plan, BIT(PRECISE_BY_IBS), 0, NULL), "leave out the modifier p");
	other->precise_ladder = true;
	assert_ok(negotiate(&plan, BIT(PRECISE_BY_IBS), 0, NULL));
	assert_true(forwarded->attr.precise_ip == 2 && other->attr.precise_ip == 0);
}

TEST(test_the_most_precise_instructions_do_without_latencies)
{
	SCOPED(plan_deinit) struct plan plan = make_plan("cpu", true);
	struct planned_event *instructions = plan.events.at, *stores = instructions + 1;
	instructions->attr.type = PERF_TYPE_RAW;
	instructions->attr.config = INSTRUCTIONS;
	instructions->precise_ladder = false;
	/* As with :R, which is there for the latency. */
	assert_fails(negotiate(&plan, BIT(NO_PRECISE_WEIGHT), 0, NULL), "the most is :pp,");
	instructions->optional_fields |= SAMPLE_WEIGHT_STRUCT;
	assert_ok(negotiate(&plan, BIT(NO_PRECISE_WEIGHT), 0, NULL));
	assert_int_equal(instructions->attr.precise_ip, 3);
	assert_int_equal(instructions->attr.sample_type, OPTIONAL);
	assert_int_equal(stores->attr.sample_type, OPTIONAL | SAMPLE_WEIGHT_STRUCT);
	assert_int_equal(plan.notes.set.strings.len, 1);
	assert_non_null(strstr(plan.notes.set.strings.at[0], "retire latencies"));
}

TEST(test_events_share_a_clock)
{
	SCOPED(plan_deinit) struct plan plan = make_plan("cpu", false);
	assert_ok(negotiate(&plan, BIT(STORES_LACK_CLOCK), 0, NULL));
	assert_int_equal(conceded(&plan.events.at[0].attr), BIT(NO_CLOCK));
}

TEST(test_chosen_modes_stay)
{
	SCOPED(plan_deinit) struct plan plan = make_plan("cpu", false);
	plan.events.at[0].modes_chosen = true;
	assert_fails(negotiate(&plan, BIT(UNPRIVILEGED), 0, NULL), "perf_event_paranoid=1");
}

TEST(test_missing_aux_leader)
{
	SCOPED(plan_deinit) struct plan plan = make_plan("cpu", true);
	assert_ok(negotiate(&plan, BIT(NEEDS_AUX), 0, NULL));
	const struct planned_event *events = plan.events.at;
	assert_int_equal(plan.events.len, 3);
	assert_true(events[0].attr.config == AUX && events[0].attr.disabled &&
		    !events[0].attr.mmap2);
	assert_true(!events[0].attr.sample_period && !events[0].attr.freq);
	assert_true(events[1].attr.config == LOADS && !events[1].attr.disabled &&
		    events[1].attr.mmap2);
	assert_true(events[0].leader == NO_LEADER && events[1].leader == 0 &&
		    events[2].leader == 0);
}

TEST(test_ibs)
{
	SCOPED(plan_deinit) struct plan plan = make_plan("ibs_op", false);
	bool per_cpu = false;
	assert_fails(negotiate(&plan, BIT(UNPRIVILEGED) | BIT(NO_EXCLUDE), 0, &per_cpu),
		     "perf_event_paranoid=1");
	assert_ok(negotiate(&plan, BIT(NO_TASKS), 0, &per_cpu));
	assert_true(per_cpu && !plan.events.at[0].attr.inherit);
	assert_int_equal(conceded(&plan.events.at[0].attr), 0);
	assert_non_null(strstr(plan.notes.set.strings.at[0], "all processes were sampled"));
}

TEST(test_spe_without_physical_addresses)
{
	SCOPED(plan_deinit) struct plan plan = make_plan("arm_spe_0", false);
	struct planned_event *spe = plan.events.at;
	spe->aux = true;
	spe->optional_fields = 0;
	spe->attr.config = 3; /* ts_enable, pa_enable */
	assert_ok(negotiate(&plan, BIT(UNPRIVILEGED), 0, NULL));
	assert_int_equal(spe->attr.config, 1);
	assert_int_equal(conceded(&spe->attr), BIT(UNPRIVILEGED));
}

TEST(test_refusals)
{
	static const struct {
		int errnum;
		const char *message;
	} cases[] = {
		{ ENOENT, "no PMU" },	       { ENODEV, "no PMU" },
		{ ENXIO, "no PMU" },	       { EINVAL, "rejects its settings" },
		{ E2BIG, "too old" },	       { ENODATA, "mem-loads-aux" },
		{ EBUSY, "another program" },  { EMFILE, "ulimit -Hn" },
		{ EPERM, "security policy" },  { ENOSYS, "CONFIG_PERF_EVENTS" },
		{ EIO, "Input/output error" },
	};
	for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
		SCOPED(plan_deinit) struct plan plan = make_plan("cpu", false);
		assert_fails(negotiate(&plan, 0, cases[i].errnum, NULL), cases[i].message);
		assert_int_equal(plan.notes.set.strings.len, 0);
	}
	SCOPED(plan_deinit) struct plan plan = make_plan("cpu", false);
	host.seccomp = true;
	assert_fails(negotiate(&plan, 0, EPERM, NULL), "seccomp");
	assert_fails(negotiate(&plan, 0, ENOSYS, NULL), "seccomp");
}

TEST(test_opening_for_tasks)
{
	SCOPED(plan_deinit) struct plan plan = make_plan("cpu", true);
	SCOPED(event_fds_close) event_fd_vec descriptors = { 0 };
	struct opener opener = { &plan, &host, scripted_open, &descriptors, .tasks = 100 };
	assert_ok(negotiate(&plan, BIT(CPU_0_OFFLINE), 0, NULL));
	assert_ok(opener_add_task(&opener, 7, true));
	assert_int_equal(descriptors.len, 2);
	assert_non_null(strstr(plan.notes.set.strings.at[0], "not sampled on CPU 0"));
	kernel.errnum = ESRCH;
	assert_ok(opener_add_task(&opener, 8, true));
	kernel.errnum = EACCES;
	assert_fails(opener_add_task(&opener, 9, true), "attach to 9");
	kernel.errnum = EMFILE;
	assert_fails(opener_add_task(&opener, 9, true), "need 400");
	assert_int_equal(descriptors.len, 2);
}

TEST(test_a_pmu_that_must_leave_out_guests)
{
	SCOPED(plan_deinit) struct plan plan = make_plan("apple_firestorm_pmu", false);
	plan.events.at[0].attr.exclude_guest = 0;
	assert_ok(negotiate(&plan, BIT(HOST_ONLY), 0, NULL));
	assert_true(plan.events.at[0].attr.exclude_guest);
}

TEST(test_a_new_thread_may_have_inherited_spe)
{
	SCOPED(plan_deinit) struct plan plan = make_plan("arm_spe_0", false);
	SCOPED(event_fds_close) event_fd_vec descriptors = { 0 };
	plan.events.at[0].aux = plan.events.at[1].aux = true;
	struct opener opener = { &plan, &host, scripted_open, &descriptors, .tasks = 1 };
	kernel.errnum = EBUSY;
	assert_fails(opener_add_task(&opener, 7, true), "another program");
	opener.late = true;
	assert_ok(opener_add_task(&opener, 8, true));
}

TEST(test_an_aux_event_owns_its_ring)
{
	SCOPED(plan_deinit) struct plan plan = make_plan("arm_spe_0", false);
	plan.events.at[1].aux = true;
	struct event_fd opened[] = { { 10, 0, 0 }, { 11, 0, 1 }, { 12, 1, 1 }, { 13, 0, 0 } };
	event_fd_vec descriptors = { .at = opened, .len = ARRAY_LEN(opened) };
	assert_int_equal(event_fds_ring_owner(&descriptors, &plan, 0), 10);
	assert_int_equal(event_fds_ring_owner(&descriptors, &plan, 1), 12);
}

/* On the real kernel. */
TEST(test_a_task_that_ends_within_a_group_has_ended)
{
	need_perf_events();
	struct perf_event_attr attr = { .type = PERF_TYPE_SOFTWARE,
					.size = sizeof(attr),
					.config = PERF_COUNT_SW_DUMMY,
					.exclude_kernel = 1 };
	pid_t task = fork();
	assert_true(task >= 0);
	if (!task)
		_exit(pause());
	SCOPED(close_fd) int leader = kernel_event_open(&attr, task, -1, -1);
	kill(task, SIGKILL);
	assert_int_equal(waitpid(task, NULL, 0), task);
	assert_true(leader >= 0);
	assert_int_equal(kernel_event_open(&attr, task, -1, leader), -1);
	assert_int_equal(errno, ESRCH);
}

TEST(test_ring_sizes)
{
	static const struct {
		uint64_t memlock_kb, cpus, page, ring_kb;
	} cases[] = {
		{ 8192, 2, 4096, 4096 }, { 8192, 4, 4096, 2048 },     { 64, 4, 4096, 512 },
		{ 0, 256, 4096, 512 },	 { 1 << 20, 32, 4096, 1024 }, { 0, 8, 65536, 256 },
	};
	for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
		host = (struct host){ .mlock_kb = 516,
				      .memlock = cases[i].memlock_kb << 10,
				      .online_cpus = cases[i].cpus,
				      .page_size = cases[i].page };
		assert_int_equal(
			ring_size_within(0, host_lockable(&host), cases[i].cpus, cases[i].page),
			cases[i].ring_kb << 10);
	}
	assert_int_equal(ring_size_within(0, 0, 2, 4096), 4096);
	assert_int_equal(ring_size_within(0, NO_LIMIT, 1024, 4096), 512 << 10);
	assert_fails(diagnose_map(&host, 8, 1 << 20, EPERM), "lower -m, or raise ulimit -l");
}

TEST(test_twins)
{
	SCOPED(duplicate_filter_deinit) struct duplicate_filter duplicates;
	duplicate_filter_init(&duplicates);
	assert_true(duplicate_filter_admit(&duplicates,
					   &(struct sample_copy){ .tid = 5, .id = 1, .time = 10 }));
	assert_false(duplicate_filter_admit(
		&duplicates, &(struct sample_copy){ .tid = 5, .id = 2, .time = 11 }));
	assert_true(duplicate_filter_admit(&duplicates,
					   &(struct sample_copy){ .tid = 5, .cpu = 1, .id = 3 }));
	assert_true(duplicate_filter_admit(&duplicates,
					   &(struct sample_copy){ .tid = 6, .id = 2, .time = 11 }));
	duplicate_filter_note_exit(&duplicates, 5, 20);
	assert_false(duplicate_filter_admit(
		&duplicates, &(struct sample_copy){ .tid = 5, .id = 2, .time = 19 }));
	assert_true(duplicate_filter_admit(&duplicates,
					   &(struct sample_copy){ .tid = 5, .id = 2, .time = 30 }));
	assert_false(duplicate_filter_admit(
		&duplicates, &(struct sample_copy){ .tid = 5, .id = 1, .time = 31 }));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_every_combination_concedes_only_what_it_must),
		cmocka_unit_test(test_short_attr_and_ladder),
		cmocka_unit_test(test_too_much_precision_is_named_as_the_cause),
		cmocka_unit_test(test_precision_where_only_ibs_has_it),
		cmocka_unit_test(test_the_most_precise_instructions_do_without_latencies),
		cmocka_unit_test(test_events_share_a_clock),
		cmocka_unit_test(test_chosen_modes_stay),
		cmocka_unit_test(test_missing_aux_leader),
		cmocka_unit_test(test_ibs),
		cmocka_unit_test(test_spe_without_physical_addresses),
		cmocka_unit_test(test_refusals),
		cmocka_unit_test(test_opening_for_tasks),
		cmocka_unit_test(test_an_aux_event_owns_its_ring),
		cmocka_unit_test(test_a_task_that_ends_within_a_group_has_ended),
		cmocka_unit_test(test_ring_sizes),
		cmocka_unit_test(test_twins),
		cmocka_unit_test(test_a_pmu_that_must_leave_out_guests),
		cmocka_unit_test(test_a_new_thread_may_have_inherited_spe),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
