#include "record/os/target.h"

#include <inttypes.h>
#include <unistd.h>

static bool has_ended(const struct targets *targets, const struct proc_task *task)
{
	return task->ended && (!targets->whole_processes || task->threads <= 1);
}

struct error *targets_find(const struct request *request, struct targets *targets)
{
	targets->whole_processes = request->pids.len;
	const char *kind = targets->whole_processes ? "process" : "thread";
	vec_for_each(id, targets->whole_processes ? &request->pids : &request->tids) {
		struct proc_task task;
		if (!proc_task_read(*id, &task))
			return error_new(ERR_USAGE, "there is no %s %" PRIu64, kind, *id);
		if (targets->whole_processes && task.pid != *id)
			return error_new(ERR_USAGE,
					 "%" PRIu64
					 " is a thread: name it with --tid, or its process "
					 "with -p %" PRIu64,
					 *id, task.pid);
		if (has_ended(targets, &task))
			return error_new(ERR_USAGE, "%s %" PRIu64 " has ended", kind, *id);
		if (task.pid == (uint64_t)getpid())
			return error_new(ERR_USAGE, "%s %" PRIu64 " is memrec itself", kind, *id);
		vec_push(&targets->tasks, task);
		vec_push(&targets->pids, task.pid);
	}
	u64_vec_sort_unique(&targets->pids);
	return NULL;
}

void targets_deinit(struct targets *targets)
{
	vec_deinit(&targets->tasks);
	vec_deinit(&targets->pids);
}

bool targets_ended(const struct targets *targets)
{
	vec_for_each(task, &targets->tasks) {
		struct proc_task now;
		if (proc_task_read(task->tid, &now) && now.started == task->started &&
		    !has_ended(targets, &now))
			return false;
	}
	return targets->tasks.len;
}
