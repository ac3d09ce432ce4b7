#include "record/sources/count/times.h"

#include <inttypes.h>
#include <strings.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/file.h"
#include "base/parse.h"

const char *const time_names[] = { "duration_time", "user_time", "system_time" };

bool times_has(const char *name)
{
	for (size_t i = 0; i < TIME_EVENT_COUNT; i++)
		if (!strcasecmp(name, time_names[i]))
			return true;
	return false;
}

static uint64_t ticks_at(const str_vec *words, size_t index, struct cpu_times *times)
{
	uint64_t ticks = 0;
	times->known &= index < words->len && parse_u64(words->at[index], &ticks);
	return ticks * (1000000000 / sysconf(_SC_CLK_TCK));
}

/* A line of /proc/stat has the CPU, and then user, nice, system, idle, iowait, irq and softirq. */
static struct cpu_times of_cpus(const u64_vec *cpus)
{
	SCOPED(free_ptr) char *text = file_read_text("/proc/stat");
	SCOPED(arena_deinit) struct arena arena = { 0 };
	SCOPED(str_vec_deinit) str_vec lines = { 0 };
	parse_split(text ?: "", "\n", &arena, &lines);
	struct cpu_times times = { .known = text };
	vec_for_each(line, &lines) {
		SCOPED(str_vec_deinit) str_vec words = { 0 };
		uint64_t cpu;
		if (!str_starts(*line, "cpu"))
			continue;
		parse_split(*line, " ", &arena, &words);
		if (!parse_u64(words.at[0] + strlen("cpu"), &cpu) ||
		    (cpus->len && !u64_vec_has(cpus, cpu)))
			continue;
		times.user += ticks_at(&words, 1, &times) + ticks_at(&words, 2, &times);
		times.system += ticks_at(&words, 3, &times) + ticks_at(&words, 6, &times) +
				ticks_at(&words, 7, &times);
	}
	return times;
}

static struct cpu_times of_tasks(const struct target *target)
{
	enum { UTIME = 11, STIME, CHILDREN_UTIME, CHILDREN_STIME }; /* words after the name */
	struct cpu_times times = { .known = true };
	vec_for_each(task, &target->tasks) {
		SCOPED(free_ptr)
		char *text = target->pids.len
				     ? file_read_text("/proc/%" PRIu64 "/stat", task->pid)
				     : file_read_text("/proc/%" PRIu64 "/task/%" PRIu64 "/stat",
						      task->pid, task->tid);
		const char *name_end = text ? strrchr(text, ')') : NULL;
		SCOPED(arena_deinit) struct arena arena = { 0 };
		SCOPED(str_vec_deinit) str_vec words = { 0 };
		parse_split(name_end ? name_end + 1 : "", " ", &arena, &words);
		times.user += ticks_at(&words, UTIME, &times);
		times.system += ticks_at(&words, STIME, &times);
		if (target->pids.len) {
			times.user += ticks_at(&words, CHILDREN_UTIME, &times);
			times.system += ticks_at(&words, CHILDREN_STIME, &times);
		}
	}
	return times;
}

static uint64_t nanoseconds(struct timeval time)
{
	return time.tv_sec * UINT64_C(1000000000) + time.tv_usec * UINT64_C(1000);
}

struct cpu_times times_read(const struct target *target, bool command_runs)
{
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
