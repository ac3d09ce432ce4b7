#include "record/count/meter.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "record/pmu/diagnose.h"
#include "record/pmu/open.h"

/* The words that reading a leader gives. Each member's count follows. */
enum { WORD_MEMBERS, WORD_ENABLED, WORD_RUNNING, FIRST_COUNT };
enum { ANY_CPU = -1 };
/* While a task forks, the kernel may refuse to add to its group, or to read it. */
enum { ATTEMPTS = 8 };

/* One group, for one task or CPU. */
struct gauge {
	const struct count_group *group;
	int cpu;
	bool starts_itself;
	bool begun;			 /* the exec has started it, or we have */
	bool evicted;			 /* it is pinned, and has found its counters taken */
	size_t first_clock, clock_count; /* its task's, if it needs them */
	VEC(int) fds;
	uint64_t *last; /* the words as last read */
};

struct cpu_clock {
	int fd, cpu;
	uint64_t running;
};

static void gauge_deinit(struct gauge *gauge)
{
	while (gauge->fds.len)
		close(gauge->fds.at[--gauge->fds.len]);
	vec_deinit(&gauge->fds);
	free(gauge->last);
	gauge->last = NULL;
}

void meter_close(struct meter *meter)
{
	vec_for_each(gauge, &meter->gauges)
		gauge_deinit(gauge);
	vec_for_each(clock, &meter->clocks)
		close(clock->fd);
	vec_deinit(&meter->gauges);
	vec_deinit(&meter->clocks);
}

static bool follows_tasks(const struct meter *meter, const struct count_group *group)
{
	return !group->system && !request_is_per_cpu(meter->request);
}

static bool splits_tasks(const struct meter *meter)
{
	return meter->request->by_cpu || meter->request->cpus.len;
}

static bool needs_clocks(const struct meter *meter, const struct count_group *group)
{
	return follows_tasks(meter, group) && group->members.len && group->cpus.len &&
	       (splits_tasks(meter) || group->cpus.len < meter->plan->host.cpus.len);
}

static bool exec_starts(const struct meter *meter)
{
	const struct request *request = meter->request;
	return !request_attaches(request) && !request_is_per_cpu(request) && !request->delay_ms;
}

static int open_one(const struct meter *meter, struct perf_event_attr attr, pid_t tid, int cpu,
		    int leader)
{
	attr.inherit = tid != ANY_TASK && !meter->request->tids.len;
	attr.enable_on_exec = tid != ANY_TASK && leader < 0 && exec_starts(meter);
	return meter->open_event(&attr, tid, cpu, leader);
}

static uint64_t descriptors_in_all(const struct meter *meter)
{
	uint64_t count = 0, clocks = 0, tasks = MAX(meter->tasks, 1);
	vec_for_each(group, &meter->plan->groups) {
		bool follows = follows_tasks(meter, group);
		count += group->members.len * (follows ? tasks : 1) *
			 (follows && !splits_tasks(meter) ? 1 : group->cpus.len);
		if (needs_clocks(meter, group))
			clocks = tasks * meter->plan->host.cpus.len;
	}
	return count + clocks;
}

static struct error *explain(const struct meter *meter, const struct planned_event *event,
			     pid_t tid, int errnum)
{
	if (errnum == EMFILE)
		return diagnose_descriptors(meter->host, descriptors_in_all(meter));
	if (errnum == EACCES && request_attaches(meter->request) && tid != ANY_TASK)
		return diagnose_attach(tid);
	return diagnose_open(meter->host, event, tid == ANY_TASK, errnum);
}

/* Returns 0 or an errno. */
static int open_members(const struct meter *meter, struct gauge *gauge, pid_t tid)
{
	gauge_deinit(gauge);
	vec_for_each(member, &gauge->group->members) {
		bool leads = !gauge->fds.len;
		int fd = open_one(meter, counted_attr(member, leads), tid, gauge->cpu,
				  leads ? -1 : gauge->fds.at[0]);
		if (fd < 0)
			return errno;
		vec_push(&gauge->fds, fd);
	}
	return 0;
}

static struct error *add_gauge(struct meter *meter, struct gauge gauge, pid_t tid,
			       struct notes *notes)
{
	int errnum = EINVAL;
	for (int i = 0; i < ATTEMPTS && errnum == EINVAL; i++)
		errnum = open_members(meter, &gauge, tid);
	if (!errnum) {
		gauge.last = xcalloc(FIRST_COUNT + gauge.fds.len, sizeof(*gauge.last));
		gauge.starts_itself = tid != ANY_TASK && exec_starts(meter);
		gauge.begun = !gauge.starts_itself;
		vec_push(&meter->gauges, gauge);
		return NULL;
	}
	const struct planned_event *event = &gauge.group->members.at[gauge.fds.len].event;
	gauge_deinit(&gauge);
	if (gauge.cpu != ANY_CPU && event_is_absent(errnum))
		notes_add(notes, "%s is not counted on CPU %d, which is offline or lacks it",
			  event->name, gauge.cpu);
	else if (errnum != ESRCH)
		return explain(meter, event, tid, errnum);
	return NULL;
}

static struct error *add_on_each_cpu(struct meter *meter, struct gauge gauge, pid_t tid,
				     struct notes *notes)
{
	vec_for_each(cpu, &gauge.group->cpus) {
		gauge.cpu = (int)*cpu;
		TRY(add_gauge(meter, gauge, tid, notes));
	}
	return NULL;
}

struct error *meter_add_cpus(struct meter *meter, struct notes *notes)
{
	vec_for_each(group, &meter->plan->groups)
		if (group->members.len && !follows_tasks(meter, group))
			TRY(add_on_each_cpu(meter, (struct gauge){ .group = group }, ANY_TASK,
					    notes));
	return NULL;
}

static struct error *add_clocks(struct meter *meter, pid_t tid)
{
	static const struct counted dummy = {
		.event = { .name = "dummy",
			   .pmu = "software",
			   .counted = true,
			   .attr = { .type = PERF_TYPE_SOFTWARE,
				     .size = sizeof(struct perf_event_attr),
				     .config = PERF_COUNT_SW_DUMMY,
				     .exclude_kernel = 1,
				     .exclude_hv = 1 } }
	};
	vec_for_each(cpu, &meter->plan->host.cpus) {
		bool needed = false;
		vec_for_each(group, &meter->plan->groups)
			needed |= needs_clocks(meter, group) && u64_vec_has(&group->cpus, *cpu);
		if (!needed)
			continue;
		int fd = open_one(meter, counted_attr(&dummy, true), tid, (int)*cpu, -1);
		if (fd >= 0)
			vec_push(&meter->clocks, (struct cpu_clock){ .fd = fd, .cpu = (int)*cpu });
		else if (errno != ESRCH && errno != ENODEV)
			return explain(meter, &dummy.event, tid, errno);
	}
	return NULL;
}

struct error *meter_add_task(struct meter *meter, pid_t tid, struct notes *notes)
{
	size_t first_clock = meter->clocks.len;
	TRY(add_clocks(meter, tid));
	vec_for_each(group, &meter->plan->groups) {
		if (!group->members.len || !group->cpus.len || !follows_tasks(meter, group))
			continue;
		struct gauge gauge = { .group = group, .cpu = ANY_CPU, .first_clock = first_clock };
		if (needs_clocks(meter, group))
			gauge.clock_count = meter->clocks.len - first_clock;
		TRY(splits_tasks(meter) ? add_on_each_cpu(meter, gauge, tid, notes)
					: add_gauge(meter, gauge, tid, notes));
	}
	return NULL;
}

/* The clocks run only while all counters do, lest the difference look like multiplexing. */
struct error *meter_start(const struct meter *meter)
{
	vec_for_each(gauge, &meter->gauges)
		if (!gauge->starts_itself && ioctl(gauge->fds.at[0], PERF_EVENT_IOC_ENABLE, 0) < 0)
			return error_system(errno, "cannot start %s",
					    gauge->group->members.at->label);
	vec_for_each(clock, &meter->clocks)
		if (!exec_starts(meter) && ioctl(clock->fd, PERF_EVENT_IOC_ENABLE, 0) < 0)
			return error_system(errno, "cannot start a task's clock");
	return NULL;
}

void meter_stop(const struct meter *meter)
{
	vec_for_each(clock, &meter->clocks)
		ioctl(clock->fd, PERF_EVENT_IOC_DISABLE, 0);
	vec_for_each(gauge, &meter->gauges)
		ioctl(gauge->fds.at[0], PERF_EVENT_IOC_DISABLE, 0);
}

/* A pinned group that has lost its counters reads as empty: that sets WORD_MEMBERS to 0, and leaves
 * the other words as they were. */
static struct error *read_words(int fd, size_t members, uint64_t *words)
{
	size_t size = (FIRST_COUNT + members) * sizeof(*words);
	ssize_t got = read(fd, words, size);
	for (int i = 0; i < ATTEMPTS && got < 0 && (errno == ECHILD || errno == EINTR); i++) {
		usleep(100 << i);
		got = read(fd, words, size);
	}
	if (got < 0)
		return error_system(errno, "cannot read a counter");
	if (!got)
		words[WORD_MEMBERS] = 0;
	else if ((size_t)got != size)
		return error_new(ERR_FORMAT,
				 "the kernel gave %zd bytes for a group of %zu counters", got,
				 members);
	return NULL;
}

static uint64_t time_on_its_cpus(const struct meter *meter, const struct gauge *gauge)
{
	uint64_t total = 0;
	for (size_t i = 0; i < gauge->clock_count; i++) {
		const struct cpu_clock *clock = &meter->clocks.at[gauge->first_clock + i];
		if (gauge->cpu == ANY_CPU ? u64_vec_has(&gauge->group->cpus, clock->cpu)
					  : clock->cpu == gauge->cpu)
			total += clock->running;
	}
	return total;
}

/* How long the task has run on the gauge's CPUs without a counter. It runs on between the reading
 * of the clocks and that of the gauge, for long if we are preempted, so their difference is only a
 * lower bound. Keep the highest so far, or the clocks' catching up would look like multiplexing. */
static uint64_t time_missed(const struct meter *meter, const struct gauge *gauge, uint64_t running)
{
	uint64_t clock = time_on_its_cpus(meter, gauge);
	uint64_t known = gauge->last[WORD_ENABLED] - gauge->last[WORD_RUNNING];
	return clock > running + known ? clock - running : known;
}

/* `covered` says whether the gauge's group has readings for this time yet. */
static struct error *read_gauge(const struct meter *meter, struct gauge *gauge, uint64_t time,
				bool *covered, struct sideband *sideband)
{
	size_t members = gauge->fds.len, size = (FIRST_COUNT + members) * sizeof(uint64_t);
	SCOPED(free_ptr) uint64_t *now = memcpy(xmalloc(size), gauge->last, size);
	uint64_t *last = gauge->last;
	TRY(read_words(gauge->fds.at[0], members, now));
	gauge->evicted |= !now[WORD_MEMBERS];
	gauge->begun |= now[WORD_ENABLED] || gauge->evicted;
	if (!gauge->begun || (meter->exec_drops && follows_tasks(meter, gauge->group)))
		return NULL;
	/* The kernel no longer tells an evicted group's time, which must not pass for sleep. */
	if (gauge->evicted)
		now[WORD_ENABLED] += time - meter->read_at;
	else if (gauge->clock_count)
		now[WORD_ENABLED] =
			now[WORD_RUNNING] + time_missed(meter, gauge, now[WORD_RUNNING]);
	bool grew = false;
	for (size_t i = 0; i < FIRST_COUNT + members; i++) {
		now[i] = MAX(now[i], last[i]);
		grew |= i != WORD_MEMBERS && now[i] != last[i];
	}
	/* There may be thousands of tasks that slept. One reading of zeros speaks for them all. */
	bool idle = *covered && gauge->cpu == ANY_CPU && !grew;
	*covered = true;
	for (size_t i = 0; i < members && !idle; i++)
		vec_push(
			&sideband->readings,
			(struct counter_reading){
				.time = time,
				.counter = gauge->group->members.at[i].counter,
				.part = gauge - meter->gauges.at,
				.cpu = gauge->cpu == ANY_CPU ? VALUE_UNKNOWN : (uint64_t)gauge->cpu,
				.value = now[FIRST_COUNT + i] - last[FIRST_COUNT + i],
				.enabled = now[WORD_ENABLED] - last[WORD_ENABLED],
				.running = now[WORD_RUNNING] - last[WORD_RUNNING] });
	memcpy(last, now, size);
	return NULL;
}

struct error *meter_read(struct meter *meter, uint64_t time, struct sideband *sideband)
{
	vec_for_each(clock, &meter->clocks) {
		uint64_t words[FIRST_COUNT + 1] = { [WORD_RUNNING] = clock->running };
		TRY(read_words(clock->fd, 1, words));
		clock->running = words[WORD_RUNNING];
	}
	SCOPED(free_ptr) bool *covered = xcalloc(meter->plan->groups.len + 1, sizeof(*covered));
	vec_for_each(gauge, &meter->gauges)
		TRY(read_gauge(meter, gauge, time, &covered[gauge->group - meter->plan->groups.at],
			       sideband));
	meter->read_at = time;
	return NULL;
}

void meter_explain(const struct meter *meter, struct notes *notes)
{
	vec_for_each(gauge, &meter->gauges)
		if (gauge->evicted)
			notes_add(notes,
				  "%s is pinned (:D), and stopped for good when it found no free "
				  "counter",
				  gauge->group->members.at->label);
}
