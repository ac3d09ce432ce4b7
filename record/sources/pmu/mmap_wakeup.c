#include "record/sources/pmu/mmap_wakeup.h"

#include <sys/epoll.h>
#include <sys/mman.h>
#include <unistd.h>

#include "record/os/descriptors.h"
#include "record/sources/perf/open.h"

enum { MAX_EVENTS = 1024 };

struct wakeup_event {
	int fd;
	void *ring;
};

static size_t ring_bytes(void)
{
	return 2 * (size_t)sysconf(_SC_PAGESIZE);
}

void mmap_wakeup_add(struct mmap_wakeup *wakeup, pid_t task, const u64_vec *cpus, int epoll)
{
	vec_for_each(cpu, cpus) {
		struct perf_event_attr attr = { .type = PERF_TYPE_SOFTWARE,
						.size = sizeof(attr),
						.config = PERF_COUNT_SW_DUMMY,
						.inherit = task != ANY_TASK,
						.exclude_kernel = 1,
						.exclude_hv = 1,
						.mmap = 1,
						.watermark = 1,
						.wakeup_watermark = 1 };
		if (wakeup->events.len == MAX_EVENTS)
			return;
		int fd = kernel_event_open(&attr, task, (int)*cpu, -1);
		if (fd < 0)
			continue;
		if (!descriptors_to_spare(fd)) {
			close(fd);
			return;
		}
		/* The kernel overwrites a ring that is mapped read-only, so it never fills. */
		void *ring = mmap(NULL, ring_bytes(), PROT_READ, MAP_SHARED, fd, 0);
		if (ring == MAP_FAILED) {
			close(fd);
			return;
		}
		epoll_ctl(epoll, EPOLL_CTL_ADD, fd,
			  &(struct epoll_event){ .events = EPOLLIN | EPOLLET });
		vec_push(&wakeup->events, (struct wakeup_event){ fd, ring });
	}
}

void mmap_wakeup_deinit(struct mmap_wakeup *wakeup)
{
	vec_for_each(event, &wakeup->events) {
		munmap(event->ring, ring_bytes());
		close(event->fd);
	}
	vec_deinit(&wakeup->events);
}
