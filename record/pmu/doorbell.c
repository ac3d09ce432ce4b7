#include "record/pmu/doorbell.h"

#include <sys/epoll.h>
#include <sys/mman.h>
#include <unistd.h>

#include "record/descriptors.h"
#include "record/pmu/open.h"

enum { MAX_WIRES = 1024 };

struct doorbell_wire {
	int fd;
	void *ring;
};

static size_t ring_bytes(void)
{
	return 2 * (size_t)sysconf(_SC_PAGESIZE);
}

void doorbell_add(struct doorbell *doorbell, pid_t task, const u64_vec *cpus, int epoll)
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
		if (doorbell->wires.len == MAX_WIRES)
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
		vec_push(&doorbell->wires, (struct doorbell_wire){ fd, ring });
	}
}

void doorbell_deinit(struct doorbell *doorbell)
{
	vec_for_each(wire, &doorbell->wires) {
		munmap(wire->ring, ring_bytes());
		close(wire->fd);
	}
	vec_deinit(&doorbell->wires);
}
