/* What is recorded, and from when: a command, running tasks, cgroups, or whole CPUs. */
#pragma once

#include "base/error.h"
#include "record/os/cgroup.h"
#include "record/os/proc.h"

struct target {
	/* With tasks or CPUs it only says for how long. A NULL follows the last word. */
	str_vec command;
	u64_vec pids, tids, cpus;
	str_vec cgroup_lists; /* as typed */
	bool all_cpus;
	bool all_user, all_kernel;
	int64_t delay_ms;     /* -1 waits for a request */
	uint64_t duration_ns; /* 0 sets no limit */
	const char *control;  /* as the user gave it, or NULL */

	/* From target_find(). */
	VEC(struct proc_task) tasks; /* those of `pids` or `tids` */
	u64_vec processes;	     /* that they are, or belong to */
	cgroup_vec cgroups;
};

/* Tasks that already run are recorded. */
static inline bool target_attaches(const struct target *target)
{
	return target->pids.len || target->tids.len;
}

/* Whatever runs on some CPUs is recorded, or all of it that is in some cgroups, rather than some
 * tasks wherever they run. */
static inline bool target_is_per_cpu(const struct target *target)
{
	return !target_attaches(target) &&
	       (target->all_cpus || target->cpus.len || target->cgroup_lists.len);
}

static inline bool target_is_command(const struct target *target)
{
	return !target_attaches(target) && !target_is_per_cpu(target);
}

/* Fails unless all the tasks that it names are running, and the cgroups exist. */
struct error *target_find(struct target *target);
void target_deinit(struct target *target);

/* The `stat` file of one of its tasks, which with -p is of the whole process. For the caller to
 * free; NULL if the task is gone. */
char *target_read_stat(const struct target *target, const struct proc_task *task);
/* True if it has tasks, and all have ended. */
bool target_has_ended(const struct target *target);
