#include "record/sources/perf/event_open.h"

#include <errno.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/util.h"

static int call_kernel(struct perf_event_attr *attr, pid_t pid, int cpu, int group)
{
	bool in_cgroup = pid < ANY_TASK;
	return (int)syscall(SYS_perf_event_open, attr, in_cgroup ? ANY_TASK_IN(0) - pid : pid, cpu,
			    group, PERF_FLAG_FD_CLOEXEC | (in_cgroup ? PERF_FLAG_PID_CGROUP : 0));
}

/* If a task ends after its leader was opened, a member gets ENODEV, as it would on a CPU that is
 * offline. Asking without the leader tells the two apart. */
int kernel_event_open(struct perf_event_attr *attr, pid_t pid, int cpu, int group)
{
	int fd = call_kernel(attr, pid, cpu, group);
	if (fd >= 0 || errno != ENODEV || group < 0 || pid <= 0)
		return fd;
	int alone = call_kernel(attr, pid, cpu, -1);
	bool ended = alone < 0 && errno == ESRCH;
	close_fd(&alone);
	errno = ended ? ESRCH : ENODEV;
	return -1;
}
