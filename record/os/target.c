#include "record/os/target.h"

#include <inttypes.h>
#include <unistd.h>

#include "base/file.h"

static bool has_ended(const struct target *target, const struct proc_task *task)
{
	return task->ended && (!target->pids.len || task->threads <= 1);
}

struct error *target_find(struct target *target)
{
	const char *kind = target->pids.len ? "process" : "thread";
	vec_for_each(id, target->pids.len ? &target->pids : &target->tids) {
		struct proc_task task;
		if (!proc_task_read(*id, &task))
			return error_new(ERR_USAGE, "there is no %s %" PRIu64, kind, *id);
		if (target->pids.len && task.pid != *id)
			return error_new(ERR_USAGE,
					 "%" PRIu64
					 " is a thread: name it with --tid, or its process "
					 "with -p %" PRIu64,
					 *id, task.pid);
		if (has_ended(target, &task))
			return error_new(ERR_USAGE, "%s %" PRIu64 " has ended", kind, *id);
		if (task.pid == (uint64_t)getpid())
			return error_new(ERR_USAGE, "%s %" PRIu64 " is memrec itself", kind, *id);
		vec_push(&target->tasks, task);
		vec_push(&target->processes, task.pid);
	}
	u64_vec_sort_unique(&target->processes);
	return target->cgroup_lists.len
		       ? error_wrap(cgroups_open(&target->cgroup_lists, &target->cgroups), "-G")
		       : NULL;
}

void target_deinit(struct target *target)
{
	vec_deinit(&target->command);
	vec_deinit(&target->pids);
	vec_deinit(&target->tids);
	vec_deinit(&target->cpus);
	vec_deinit(&target->tasks);
	vec_deinit(&target->processes);
	cgroups_close(&target->cgroups);
}

char *target_read_stat(const struct target *target, const struct proc_task *task)
{
	return target->pids.len ? file_read_text("/proc/%" PRIu64 "/stat", task->pid)
				: file_read_text("/proc/%" PRIu64 "/task/%" PRIu64 "/stat",
						 task->pid, task->tid);
}

bool target_has_ended(const struct target *target)
{
	vec_for_each(task, &target->tasks) {
		struct proc_task now;
		if (proc_task_read(task->tid, &now) && now.started == task->started &&
		    !has_ended(target, &now))
			return false;
	}
	return target->tasks.len;
}
