#include "record/os/orphans.h"

#include <inttypes.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/buffer.h"
#include "fmt/trace/outcome.h"
#include "record/os/proc.h"

enum { MOST_LISTED = 4 };

static bool has_children(void)
{
	siginfo_t info;
	return waitid(P_ALL, 0, &info, WEXITED | WNOHANG | WNOWAIT) == 0;
}

static u64_vec list_children(const u64_vec *except)
{
	SCOPED(u64_vec_deinit) u64_vec all = { 0 };
	u64_vec children = { 0 };
	proc_list_processes(&all);
	vec_for_each(pid, &all) {
		struct proc_task task;
		if (proc_task_read(*pid, &task) && task.parent == (uint64_t)getpid() &&
		    !u64_vec_has(except, *pid))
			vec_push(&children, *pid);
	}
	return children;
}

void orphans_adopt(u64_vec *inherited)
{
	vec_deinit(inherited);
	*inherited = (u64_vec){ 0 };
	if (has_children())
		*inherited = list_children(&(u64_vec){ 0 });
	prctl(PR_SET_CHILD_SUBREAPER, 1);
}

void orphans_exempt(u64_vec *inherited, pid_t child)
{
	vec_push(inherited, child);
	u64_vec_sort_unique(inherited);
}

bool orphans_remain(const u64_vec *inherited)
{
	if (!inherited->len)
		return has_children();
	SCOPED(u64_vec_deinit) u64_vec pids = list_children(inherited);
	return pids.len;
}

void orphans_terminate(const u64_vec *inherited, u64_vec *told)
{
	SCOPED(u64_vec_deinit) u64_vec pids = list_children(inherited);
	vec_for_each(pid, &pids)
		if (!u64_vec_has(told, *pid))
			kill((pid_t)*pid, SIGTERM);
	vec_append(told, &pids);
	u64_vec_sort_unique(told);
}

void orphans_report(const u64_vec *inherited, struct sideband *outcome)
{
	if (!orphans_remain(inherited))
		return;
	/* /proc may hide those of another user. */
	SCOPED(u64_vec_deinit) u64_vec pids = list_children(inherited);
	SCOPED(buffer_deinit) struct buffer list = { 0 };
	for (size_t i = 0; i < MIN(pids.len, MOST_LISTED); i++)
		buffer_printf(&list, "%s%" PRIu64, i ? ", " : " (PID ", pids.at[i]);
	if (pids.len)
		buffer_puts(&list, pids.len > MOST_LISTED ? " and more)" : ")");
	outcome_add_gap(outcome, OUTCOME_OUTLIVED,
			"the command left processes running%s, whose later work is missing: make "
			"it wait for them, or record them with -p",
			buffer_str(&list));
}
