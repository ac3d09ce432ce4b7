#include "record/sources/perf/task_watch.h"

#include <errno.h>
#include <sys/ioctl.h>
#include <unistd.h>

static bool connect_to_ring(struct task_watch *watch, int fd, uint64_t cpu, size_t size, int epoll)
{
	vec_for_each(known, &watch->cpus)
		if (known->cpu == cpu)
			return ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, known->fd) == 0;
	struct watched_cpu added = { .cpu = cpu, .fd = fd };
	if (ring_map(&added.ring, fd, MAX(size, (size_t)sysconf(_SC_PAGESIZE)), size > 0))
		return false;
	vec_push(&watch->cpus, added);
	ring_watch(fd, epoll);
	return true;
}

void task_watch_add(struct task_watch *watch, struct perf_event_attr attr, pid_t task,
		    const u64_vec *cpus, size_t ring_size, int epoll)
{
	for (size_t i = 0; i < cpus->len && !watch->is_blind; i++) {
		int fd = kernel_event_open(&attr, task, (int)cpus->at[i], -1);
		if (fd < 0) {
			watch->is_blind = errno != ESRCH && errno != ENODEV;
		} else if (descriptors_to_spare(fd) &&
			   connect_to_ring(watch, fd, cpus->at[i], ring_size, epoll)) {
			vec_push(&watch->fds, fd);
		} else {
			close(fd);
			watch->is_blind = true;
		}
	}
}

void task_watch_deinit(struct task_watch *watch)
{
	vec_for_each(cpu, &watch->cpus)
		ring_unmap(&cpu->ring);
	vec_deinit(&watch->cpus);
	fd_vec_close(&watch->fds);
}
