#include "record/sources/count/times.h"

#include <ctype.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/file.h"

#define TICK_NS (1000000000 / sysconf(_SC_CLK_TCK))

const char *const time_names[] = { "duration_time", "user_time", "system_time" };

bool times_has(const char *name)
{
	for (size_t i = 0; i < TIME_EVENT_COUNT; i++)
		if (!strcasecmp(name, time_names[i]))
			return true;
	return false;
}

static struct cpu_times of_cpus(const u64_vec *cpus)
{
	enum { CPU, USER, NICE, SYSTEM, IDLE, IOWAIT, IRQ, SOFTIRQ, WORDS }; /* of a line */
	SCOPED(free_ptr) char *text = file_read_text("/proc/stat");
	struct cpu_times times = { .known = text };
	for (char *rest = text, *line; (line = strsep(&rest, "\n"));) {
		if (!str_starts(line, "cpu") || !isdigit((uint8_t)line[strlen("cpu")]))
			continue;
		line += strlen("cpu");
		uint64_t words[WORDS];
		for (size_t i = 0; i < WORDS; i++)
			words[i] = strtoull(line, &line, 10);
		if (cpus->len && !u64_vec_has(cpus, words[CPU]))
			continue;
		times.user += TICK_NS * (words[USER] + words[NICE]);
		times.system += TICK_NS * (words[SYSTEM] + words[IRQ] + words[SOFTIRQ]);
	}
	return times;
}

static struct cpu_times of_tasks(const struct target *target)
{
	struct cpu_times times = { .known = true };
	vec_for_each(task, &target->tasks) {
		SCOPED(free_ptr) char *text = target_read_stat(target, task);
		if (!text)
			return (struct cpu_times){ 0 };
		times.user += TICK_NS * proc_stat_number(text, STAT_UTIME);
		times.system += TICK_NS * proc_stat_number(text, STAT_STIME);
		if (target->pids.len) {
			times.user += TICK_NS * proc_stat_number(text, STAT_CHILDREN_UTIME);
			times.system += TICK_NS * proc_stat_number(text, STAT_CHILDREN_STIME);
		}
	}
	return times;
}

/* Only the unified hierarchy has them beside the perf_event controller. */
static struct cpu_times of_cgroups(const cgroup_vec *cgroups)
{
	struct cpu_times times = { .known = true };
	vec_for_each(cgroup, cgroups) {
		SCOPED(free_ptr) char *text = file_read_text("%s/cpu.stat", cgroup->path);
		const char *user = text ? strstr(text, "user_usec ") : NULL;
		const char *system = text ? strstr(text, "system_usec ") : NULL;
		if (!user || !system)
			return (struct cpu_times){ 0 };
		times.user += 1000 * strtoull(strchr(user, ' '), NULL, 10);
		times.system += 1000 * strtoull(strchr(system, ' '), NULL, 10);
	}
	return times;
}

static uint64_t nanoseconds(struct timeval time)
{
	return time.tv_sec * UINT64_C(1000000000) + time.tv_usec * UINT64_C(1000);
}

struct cpu_times times_read(const struct target *target, bool command_runs)
{
	if (target->cgroups.len)
		return target->cpus.len ? (struct cpu_times){ 0 } : of_cgroups(&target->cgroups);
	if (target_is_per_cpu(target))
		return of_cpus(&target->cpus);
	/* The kernel does not keep a task's times by CPU. */
	if (target_attaches(target))
		return target->cpus.len ? (struct cpu_times){ 0 } : of_tasks(target);
	struct rusage usage;
	if (command_runs || getrusage(RUSAGE_CHILDREN, &usage) < 0)
		return (struct cpu_times){ 0 };
	return (struct cpu_times){ true, nanoseconds(usage.ru_utime), nanoseconds(usage.ru_stime) };
}
