#include "record/sources/count/counters.h"

#include <errno.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "record/os/descriptors.h"
#include "record/sources/perf/diagnose.h"

/* The words that reading a leader gives. Each member's count follows. */
enum { WORD_MEMBERS, WORD_ENABLED, WORD_RUNNING, FIRST_COUNT };
enum { ANY_CPU = -1 };
/* While a task forks, the kernel may refuse to add to its group, or to read it. */
enum { ATTEMPTS = 8 };

/* One group, for one task or CPU. */
struct open_group {
	const struct count_group *planned;
	int cpu;
	bool starts_itself;
	bool begun;			 /* the exec has started it, or we have */
	bool evicted;			 /* it is pinned, and has found its counters taken */
	size_t first_clock, clock_count; /* its task's, if it needs them */
	fd_vec fds;
	uint64_t *last; /* the words as last read */
};

struct cpu_clock {
	int fd, cpu;
	uint64_t running;
};

static void open_group_deinit(struct open_group *open)
{
	fd_vec_close(&open->fds);
	free(open->last);
	open->last = NULL;
}

void counters_close(struct counters *counters)
{
	vec_for_each(open, &counters->groups)
		open_group_deinit(open);
	vec_for_each(clock, &counters->clocks)
		close(clock->fd);
	vec_deinit(&counters->groups);
	vec_deinit(&counters->clocks);
}

static bool follows_tasks(const struct counters *counters, const struct count_group *group)
{
	return !group->system && !target_is_per_cpu(counters->plan->target);
}

static bool splits_tasks(const struct counters *counters)
{
	const struct count_plan *plan = counters->plan;
	return plan->options->by_cpu || plan->limits_tasks || plan->target->cpus.len;
}

static bool needs_clocks(const struct counters *counters, const struct count_group *group)
{
	return follows_tasks(counters, group) && group->members.len && group->cpus.len &&
	       (splits_tasks(counters) || group->cpus.len < counters->plan->host.cpus.len);
}

static bool exec_starts(const struct counters *counters)
{
	return target_is_command(counters->plan->target) && !counters->plan->target->delay_ms;
}

static int open_one(const struct counters *counters, struct perf_event_attr attr, pid_t tid,
		    int cpu, int leader)
{
	attr.inherit = tid > ANY_TASK && !counters->plan->target->tids.len;
	attr.enable_on_exec = tid > ANY_TASK && leader < 0 && exec_starts(counters);
	return counters->open_event(&attr, tid, cpu, leader);
}

static uint64_t descriptors_in_all(const struct counters *counters)
{
	uint64_t count = 0, clocks = 0, tasks = MAX(counters->tasks, 1);
	vec_for_each(group, &counters->plan->groups) {
		bool follows = follows_tasks(counters, group);
		count += group->members.len * (follows ? tasks : 1) *
			 (follows && !splits_tasks(counters) ? 1 : group->cpus.len);
		if (needs_clocks(counters, group))
			clocks = tasks * counters->plan->host.cpus.len;
	}
	return count + clocks;
}

static struct error *explain(const struct counters *counters, const struct planned_event *event,
			     pid_t tid, int errnum)
{
	if (errnum == EMFILE)
		return diagnose_descriptors(counters->host, descriptors_in_all(counters));
	if (errnum == EACCES && target_attaches(counters->plan->target) && tid > ANY_TASK)
		return diagnose_attach(tid);
	return diagnose_open(counters->host, event, tid <= ANY_TASK, errnum);
}

/* Returns 0 or an errno. */
static int open_members(const struct counters *counters, struct open_group *open, pid_t tid)
{
	open_group_deinit(open);
	vec_for_each(member, &open->planned->members) {
		bool leads = !open->fds.len;
		int fd = open_one(counters, counted_attr(member, leads), tid, open->cpu,
				  leads ? -1 : open->fds.at[0]);
		if (fd < 0)
			return errno;
		vec_push(&open->fds, fd);
	}
	return 0;
}

static struct error *add_group(struct counters *counters, struct open_group open, pid_t tid,
			       struct notes *notes)
{
	int errnum = EINVAL;
	for (int i = 0; i < ATTEMPTS && errnum == EINVAL; i++)
		errnum = open_members(counters, &open, tid);
	if (!errnum) {
		open.last = xcalloc(FIRST_COUNT + open.fds.len, sizeof(*open.last));
		open.starts_itself = tid > ANY_TASK && exec_starts(counters);
		open.begun = !open.starts_itself;
		vec_push(&counters->groups, open);
		return NULL;
	}
	const struct planned_event *event = &open.planned->members.at[open.fds.len].event;
	open_group_deinit(&open);
	if (open.cpu != ANY_CPU && event_is_absent(errnum))
		notes_add(notes, "%s is not counted on CPU %d, which is offline or lacks it",
			  event->name, open.cpu);
	else if (errnum != ESRCH)
		return explain(counters, event, tid, errnum);
	return NULL;
}

static struct error *add_on_each_cpu(struct counters *counters, struct open_group open, pid_t tid,
				     struct notes *notes)
{
	vec_for_each(cpu, &open.planned->cpus) {
		open.cpu = (int)*cpu;
		TRY(add_group(counters, open, tid, notes));
	}
	return NULL;
}

struct error *counters_add_cpus(struct counters *counters, struct notes *notes)
{
	const cgroup_vec *cgroups = &counters->plan->target->cgroups;
	vec_for_each(group, &counters->plan->groups) {
		struct open_group open = { .planned = group };
		if (!group->members.len || follows_tasks(counters, group))
			continue;
		if (group->system || !cgroups->len)
			TRY(add_on_each_cpu(counters, open, ANY_TASK, notes));
		else
			vec_for_each(cgroup, cgroups)
				TRY(add_on_each_cpu(counters, open, ANY_TASK_IN(cgroup->fd),
						    notes));
	}
	return NULL;
}

static struct error *add_clocks(struct counters *counters, pid_t tid)
{
	static const struct counted dummy = { .event = { .name = "dummy",
							 .pmu = "software",
							 .counted = true,
							 .attr = { DUMMY_ATTR } } };
	vec_for_each(cpu, &counters->plan->host.cpus) {
		bool needed = false;
		vec_for_each(group, &counters->plan->groups)
			needed |= needs_clocks(counters, group) && u64_vec_has(&group->cpus, *cpu);
		if (!needed)
			continue;
		int fd = open_one(counters, counted_attr(&dummy, true), tid, (int)*cpu, -1);
		if (fd >= 0)
			vec_push(&counters->clocks,
				 (struct cpu_clock){ .fd = fd, .cpu = (int)*cpu });
		else if (errno != ESRCH && errno != ENODEV)
			return explain(counters, &dummy.event, tid, errno);
	}
	return NULL;
}

struct error *counters_add_task(struct counters *counters, pid_t tid, struct notes *notes)
{
	size_t first_clock = counters->clocks.len;
	TRY(add_clocks(counters, tid));
	vec_for_each(group, &counters->plan->groups) {
		if (!group->members.len || !group->cpus.len || !follows_tasks(counters, group))
			continue;
		struct open_group open = { .planned = group,
					   .cpu = ANY_CPU,
					   .first_clock = first_clock };
		if (needs_clocks(counters, group))
			open.clock_count = counters->clocks.len - first_clock;
		TRY(splits_tasks(counters) ? add_on_each_cpu(counters, open, tid, notes)
					   : add_group(counters, open, tid, notes));
	}
	return NULL;
}

/* The clocks run only while all counters do, lest the difference look like multiplexing. */
struct error *counters_start(const struct counters *counters, bool after_exec)
{
	vec_for_each(open, &counters->groups)
		if ((after_exec || !open->starts_itself) &&
		    ioctl(open->fds.at[0], PERF_EVENT_IOC_ENABLE, 0) < 0)
			return error_system(errno, "cannot start %s",
					    open->planned->members.at->label);
	vec_for_each(clock, &counters->clocks)
		if ((after_exec || !exec_starts(counters)) &&
		    ioctl(clock->fd, PERF_EVENT_IOC_ENABLE, 0) < 0)
			return error_system(errno, "cannot start a task's clock");
	return NULL;
}

void counters_stop(const struct counters *counters)
{
	vec_for_each(clock, &counters->clocks)
		ioctl(clock->fd, PERF_EVENT_IOC_DISABLE, 0);
	vec_for_each(open, &counters->groups)
		ioctl(open->fds.at[0], PERF_EVENT_IOC_DISABLE, 0);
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

static uint64_t time_on_its_cpus(const struct counters *counters, const struct open_group *open)
{
	uint64_t total = 0;
	for (size_t i = 0; i < open->clock_count; i++) {
		const struct cpu_clock *clock = &counters->clocks.at[open->first_clock + i];
		if (open->cpu == ANY_CPU ? u64_vec_has(&open->planned->cpus, clock->cpu)
					 : clock->cpu == open->cpu)
			total += clock->running;
	}
	return total;
}

/* How long the task has run on the group's CPUs without a counter. It runs on between the reading
 * of the clocks and that of the group, for long if we are preempted, so their difference is only a
 * lower bound. Keep the highest so far, or the clocks' catching up would look like multiplexing. */
static uint64_t time_missed(const struct counters *counters, const struct open_group *open,
			    uint64_t running)
{
	uint64_t clock = time_on_its_cpus(counters, open);
	uint64_t known = open->last[WORD_ENABLED] - open->last[WORD_RUNNING];
	return clock > running + known ? clock - running : known;
}

/* `covered` says whether the planned group has readings for this time yet. */
static struct error *read_group(const struct counters *counters, struct open_group *open,
				uint64_t time, bool *covered, struct sideband *sideband)
{
	size_t members = open->fds.len, size = (FIRST_COUNT + members) * sizeof(uint64_t);
	SCOPED(free_ptr) uint64_t *now = memcpy(xmalloc(size), open->last, size);
	uint64_t *last = open->last;
	TRY(read_words(open->fds.at[0], members, now));
	open->evicted |= !now[WORD_MEMBERS];
	open->begun |= now[WORD_ENABLED] || open->evicted;
	if (!open->begun || (counters->exec_drops && follows_tasks(counters, open->planned)))
		return NULL;
	/* The kernel no longer tells an evicted group's time, which must not pass for sleep. */
	if (open->evicted)
		now[WORD_ENABLED] += time - counters->read_at;
	else if (open->clock_count)
		now[WORD_ENABLED] =
			now[WORD_RUNNING] + time_missed(counters, open, now[WORD_RUNNING]);
	bool grew = false;
	for (size_t i = 0; i < FIRST_COUNT + members; i++) {
		now[i] = MAX(now[i], last[i]);
		grew |= i != WORD_MEMBERS && now[i] != last[i];
	}
	/* There may be thousands of tasks that slept. One reading of zeros speaks for them all. */
	bool idle = *covered && open->cpu == ANY_CPU && !grew;
	*covered = true;
	for (size_t i = 0; i < members && !idle; i++)
		vec_push(&sideband->readings,
			 (struct counter_reading){
				 .time = time,
				 .counter = open->planned->members.at[i].counter,
				 .part = open - counters->groups.at,
				 .cpu = open->cpu == ANY_CPU ? VALUE_UNKNOWN : (uint64_t)open->cpu,
				 .value = now[FIRST_COUNT + i] - last[FIRST_COUNT + i],
				 .enabled = now[WORD_ENABLED] - last[WORD_ENABLED],
				 .running = now[WORD_RUNNING] - last[WORD_RUNNING] });
	memcpy(last, now, size);
	return NULL;
}

struct error *counters_read(struct counters *counters, uint64_t time, struct sideband *sideband)
{
	vec_for_each(clock, &counters->clocks) {
		uint64_t words[FIRST_COUNT + 1] = { [WORD_RUNNING] = clock->running };
		TRY(read_words(clock->fd, 1, words));
		clock->running = words[WORD_RUNNING];
	}
	SCOPED(free_ptr) bool *covered = xcalloc(counters->plan->groups.len + 1, sizeof(*covered));
	vec_for_each(open, &counters->groups)
		TRY(read_group(counters, open, time,
			       &covered[open->planned - counters->plan->groups.at], sideband));
	counters->read_at = time;
	return NULL;
}

void counters_explain(const struct counters *counters, struct notes *notes)
{
	vec_for_each(open, &counters->groups)
		if (open->evicted)
			notes_add(notes,
				  "%s is pinned (:D), and stopped for good when it found no free "
				  "counter",
				  open->planned->members.at->label);
}
