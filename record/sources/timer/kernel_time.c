#include "record/sources/timer/kernel_time.h"

#include <inttypes.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/file.h"

static void add(struct kernel_account *sum, struct kernel_account more)
{
	sum->time += more.time;
	sum->page_faults += more.page_faults;
}

static struct kernel_account parse_account(const char *stat, bool with_children)
{
	uint64_t ticks = proc_stat_number(stat, STAT_STIME);
	uint64_t faults = proc_stat_number(stat, STAT_MINOR_FAULTS) +
			  proc_stat_number(stat, STAT_MAJOR_FAULTS);
	if (with_children) {
		ticks += proc_stat_number(stat, STAT_CHILDREN_STIME);
		faults += proc_stat_number(stat, STAT_CHILDREN_MINOR_FAULTS) +
			  proc_stat_number(stat, STAT_CHILDREN_MAJOR_FAULTS);
	}
	return (struct kernel_account){ ticks * (1000000000 / sysconf(_SC_CLK_TCK)), faults };
}

/* Returns whether all are still there. */
static bool read_tasks(struct kernel_time *clock)
{
	const struct target *target = clock->target;
	bool all = true;
	vec_for_each(task, &target->tasks) {
		SCOPED(free_ptr) char *stat = target_read_stat(target, task);
		if (stat && proc_stat_number(stat, STAT_STARTED) == task->started)
			clock->last_seen.at[task - target->tasks.at] =
				parse_account(stat, target->pids.len);
		else
			all = false;
	}
	return all;
}

static struct kernel_account of_reaped_children(void)
{
	struct rusage usage = { 0 };
	getrusage(RUSAGE_CHILDREN, &usage);
	return (struct kernel_account){ usage.ru_stime.tv_sec * UINT64_C(1000000000) +
						usage.ru_stime.tv_usec * UINT64_C(1000),
					usage.ru_minflt + usage.ru_majflt };
}

/* Call read_tasks() first. */
static struct kernel_account sum_accounts(const struct kernel_time *clock, const u64_vec *processes)
{
	const struct target *target = clock->target;
	struct kernel_account sum =
		target_attaches(target) ? (struct kernel_account){ 0 } : of_reaped_children();
	vec_for_each(account, &clock->last_seen)
		add(&sum, *account);
	vec_for_each(pid, processes) {
		if (target->tids.len || u64_vec_has(&target->processes, *pid))
			continue;
		SCOPED(free_ptr) char *stat = file_read_text("/proc/%" PRIu64 "/stat", *pid);
		add(&sum, parse_account(stat ?: "", true));
	}
	return sum;
}

void kernel_time_resume(struct kernel_time *clock, const struct target *target,
			const u64_vec *processes)
{
	clock->target = target;
	while (clock->last_seen.len < target->tasks.len)
		vec_push(&clock->last_seen, (struct kernel_account){ 0 });
	read_tasks(clock);
	clock->at_first = sum_accounts(clock, processes);
}

void kernel_time_deinit(struct kernel_time *clock)
{
	vec_deinit(&clock->last_seen);
}

void kernel_time_look(struct kernel_time *clock)
{
	enum { LONGEST_PAUSE_NS = 1000 * 1000 * 1000 };
	uint64_t now = monotonic_ns();
	if (now < clock->next_look)
		return;
	read_tasks(clock);
	clock->next_look = now + MIN(1000 * (monotonic_ns() - now), LONGEST_PAUSE_NS);
}

static uint64_t growth(uint64_t before, uint64_t after)
{
	return after > before ? after - before : 0;
}

void kernel_time_pause(struct kernel_time *clock, const u64_vec *processes)
{
	clock->lost_tasks |= !read_tasks(clock);
	struct kernel_account now = sum_accounts(clock, processes);
	add(&clock->grown,
	    (struct kernel_account){ growth(clock->at_first.time, now.time),
				     growth(clock->at_first.page_faults, now.page_faults) });
}

void kernel_time_discard(struct kernel_time *clock)
{
	clock->grown = (struct kernel_account){ 0 };
}

struct kernel_account kernel_time_total(const struct kernel_time *clock, uint64_t missed)
{
	const struct target *target = clock->target;
	struct kernel_account grown = clock->grown;
	if (!target_attaches(target))
		return grown;
	/* The accounts may hold too much: time on other CPUs than those of -C, and the whole lives
	 * of children that began before we did. They lack the last moments of a task that has
	 * ended. */
	enum { ROUNDING_NS = 50 * 1000 * 1000 };
	if (target->cpus.len || grown.time > missed + missed / 4 + ROUNDING_NS)
		grown.page_faults = VALUE_UNKNOWN;
	grown.time = clock->lost_tasks ? missed : MIN(grown.time, missed);
	return grown;
}
