#include "record/sources/count/exec_watch.h"

#include <errno.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <time.h>
#include <unistd.h>

#include "record/os/descriptors.h"
#include "record/sources/perf/open.h"

enum {
	RING_BYTES = 128 << 10, /* about 200 execs */
	SAMPLE_TYPE = PERF_SAMPLE_TID | PERF_SAMPLE_TIME,
};

struct watched_cpu {
	uint64_t cpu;
	int fd; /* the one that the ring is mapped through */
	struct ring ring;
};

void exec_watch_init(struct exec_watch *watch)
{
	*watch = (struct exec_watch){ 0 };
	privileged_execs_init(&watch->privileged);
	perf_decoder_init(&watch->decoder);
	perf_decoder_add_event(&watch->decoder, &(struct perf_layout){ .sample_type = SAMPLE_TYPE,
								       .sample_id_all = true });
}

void exec_watch_deinit(struct exec_watch *watch)
{
	vec_for_each(cpu, &watch->cpus)
		ring_unmap(&cpu->ring);
	vec_for_each(fd, &watch->fds)
		close(*fd);
	vec_deinit(&watch->cpus);
	vec_deinit(&watch->fds);
	perf_decoder_deinit(&watch->decoder);
	privileged_execs_deinit(&watch->privileged);
}

static bool connect_to_ring(struct exec_watch *watch, int fd, uint64_t cpu, int epoll)
{
	vec_for_each(known, &watch->cpus)
		if (known->cpu == cpu)
			return ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, known->fd) == 0;
	struct watched_cpu added = { .cpu = cpu, .fd = fd };
	if (ring_map(&added.ring, fd, MAX((size_t)RING_BYTES, (size_t)sysconf(_SC_PAGESIZE))))
		return false;
	vec_push(&watch->cpus, added);
	epoll_ctl(epoll, EPOLL_CTL_ADD, fd,
		  &(struct epoll_event){ .events = EPOLLIN | EPOLLET, .data.fd = fd });
	return true;
}

void exec_watch_add(struct exec_watch *watch, pid_t tid, bool inherit, const u64_vec *cpus,
		    int epoll)
{
	for (size_t i = 0; i < cpus->len && !watch->is_blind; i++) {
		struct perf_event_attr attr = { .type = PERF_TYPE_SOFTWARE,
						.size = sizeof(attr),
						.config = PERF_COUNT_SW_DUMMY,
						.sample_type = SAMPLE_TYPE,
						.inherit = inherit,
						.exclude_kernel = 1,
						.exclude_hv = 1,
						.mmap = 1,
						.comm = 1,
						.task = 1,
						.sample_id_all = 1,
						.use_clockid = 1,
						.clockid = CLOCK_MONOTONIC };
		int fd = kernel_event_open(&attr, tid, (int)cpus->at[i], -1);
		if (fd < 0) {
			watch->is_blind = errno != ESRCH && errno != ENODEV;
		} else if (descriptors_to_spare(fd) &&
			   connect_to_ring(watch, fd, cpus->at[i], epoll)) {
			vec_push(&watch->fds, fd);
		} else {
			close(fd);
			watch->is_blind = true;
		}
	}
}

struct delivery {
	const struct perf_decoder *decoder;
	struct sideband *sideband;
};

static void deliver(void *context, const struct perf_record *record)
{
	const struct delivery *to = context;
	perf_decode_sideband(to->decoder, record, to->sideband);
}

struct error *exec_watch_drain(struct exec_watch *watch)
{
	/* The second pass brings the mappings that went to a ring just after it had been read. */
	for (int pass = 0; pass < 2 && (!pass || watch->privileged.suspects.len); pass++) {
		SCOPED(sideband_deinit) struct sideband rows = { 0 };
		vec_for_each(cpu, &watch->cpus)
			TRY(ring_drain(&cpu->ring, deliver,
				       &(struct delivery){ &watch->decoder, &rows }));
		privileged_execs_observe(&watch->privileged, &rows,
					 (struct privileged_execs_mark){ 0 });
		privileged_execs_settle(&watch->privileged, false);
	}
	return NULL;
}
