#include "record/pmu/pmu.h"

#include <errno.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "record/pmu/collect.h"
#include "record/pmu/kernel.h"
#include "record/pmu/open.h"

/* A ring starts as large as these allow, and is halved while the kernel refuses to lock it. */
enum { LARGEST_RING = 4 << 20, USUAL_RING = 512 << 10, ALL_RINGS = 32 << 20 };

/* All events of a CPU share a ring, which belongs to the first one's descriptor. */
struct cpu_ring {
	uint64_t cpu;
	int fd;
	struct collector collector;
};

struct pmu_source {
	struct source source;
	const char *sysfs;
	struct plan plan;
	descriptor_vec descriptors;
	VEC(struct cpu_ring) rings;
	struct perf_decoder decoder;
	struct notes concessions;
};

static struct cpu_ring *ring_of(struct pmu_source *pmu, uint64_t cpu)
{
	vec_for_each(ring, &pmu->rings)
		if (ring->cpu == cpu)
			return ring;
	return NULL;
}

/* Maps all rings or none. Returns 0 or an errno. */
static int map_rings_of_size(struct pmu_source *pmu, size_t size)
{
	int errnum = 0;
	for (size_t i = 0; i < pmu->rings.len && !errnum; i++)
		errnum = ring_map(&pmu->rings.at[i].collector.ring, pmu->rings.at[i].fd, size);
	if (errnum)
		vec_for_each(ring, &pmu->rings)
			ring_unmap(&ring->collector.ring);
	return errnum;
}

static struct error *map_rings(struct pmu_source *pmu)
{
	vec_for_each(descriptor, &pmu->descriptors)
		if (!ring_of(pmu, descriptor->cpu))
			vec_push(&pmu->rings,
				 (struct cpu_ring){ .cpu = descriptor->cpu, .fd = descriptor->fd });
	size_t size = LARGEST_RING, page = sysconf(_SC_PAGESIZE);
	while (size > USUAL_RING && size * pmu->rings.len > ALL_RINGS)
		size /= 2;
	int errnum;
	while (((errnum = map_rings_of_size(pmu, size)) == EPERM || errnum == ENOMEM) &&
	       size > page)
		size /= 2;
	if (errnum == EPERM)
		return error_new(ERR_UNSUPPORTED, "no locked memory is left for the sample rings: "
						  "raise ulimit -l or kernel.perf_event_mlock_kb");
	return errnum ? error_system(errnum, "cannot map the sample rings") : NULL;
}

static struct error *connect_descriptor(struct pmu_source *pmu, const struct descriptor *descriptor)
{
	int fd = descriptor->fd, owner = ring_of(pmu, descriptor->cpu)->fd;
	/* Edge-triggered, because a descriptor whose tasks have ended stays ready for ever. */
	struct epoll_event wake = { .events = EPOLLIN | EPOLLET };
	uint64_t id = 0;
	if (ioctl(fd, PERF_EVENT_IOC_ID, &id) < 0 ||
	    (fd == owner ? epoll_ctl(pmu->source.fd, EPOLL_CTL_ADD, fd, &wake)
			 : ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, owner)) < 0)
		return error_system(errno, "cannot connect %s to its ring",
				    pmu->plan.events.at[descriptor->event].name);
	perf_decoder_add_id(&pmu->decoder, id, descriptor->event);
	return NULL;
}

static void announce_events(struct pmu_source *pmu, struct sink *sink)
{
	bool kernel = false;
	vec_for_each(event, &pmu->plan.events) {
		struct perf_layout layout = planned_layout(event);
		struct event description = planned_description(event);
		perf_decoder_add_event(&pmu->decoder, &layout);
		sink_add_event(sink, &description);
		kernel |= !event->attr.exclude_kernel;
	}
	struct sideband *sideband = sink_sideband(sink);
	if (kernel)
		kernel_add_mapping(pmu->sysfs, sideband);
	vec_for_each(text, &pmu->concessions.set.strings)
		vec_push(&sideband->remarks, (struct remark){ sideband_keep(sideband, *text) });
}

static struct error *start(struct source *source, pid_t child, struct sink *sink)
{
	struct pmu_source *pmu = (struct pmu_source *)source;
	source->fd = epoll_create1(EPOLL_CLOEXEC);
	if (source->fd < 0)
		return error_system(errno, "cannot watch the sample rings");
	TRY(plan_open(&pmu->plan, child, kernel_event_open, &pmu->concessions, &pmu->descriptors));
	TRY(map_rings(pmu));
	announce_events(pmu, sink);
	vec_for_each(descriptor, &pmu->descriptors)
		TRY(connect_descriptor(pmu, descriptor));
	return NULL;
}

static struct error *drain(struct source *source, struct sink *sink)
{
	struct pmu_source *pmu = (struct pmu_source *)source;
	/* All rings are read, whichever woke us: one CPU's samples need another's mappings. */
	struct epoll_event woken[64];
	epoll_wait(source->fd, woken, ARRAY_LEN(woken), 0);
	struct error *failure = NULL;
	vec_for_each(ring, &pmu->rings) {
		struct error *err = collector_drain(&ring->collector, &pmu->decoder, sink);
		if (failure)
			error_free(err);
		else
			failure = err;
	}
	return failure;
}

static uint64_t total_lost(const struct pmu_source *pmu, uint64_t cpu)
{
	uint64_t total = 0;
	vec_for_each(descriptor, &pmu->descriptors) {
		/* Without READ_FORMAT_LOST only the count comes. */
		struct {
			uint64_t count, lost;
		} reading;
		if (descriptor->cpu == cpu &&
		    read(descriptor->fd, &reading, sizeof(reading)) == sizeof(reading))
			total += reading.lost;
	}
	return total;
}

static struct error *finish(struct source *source, int status UNUSED, struct sink *sink,
			    struct notes *notes)
{
	struct pmu_source *pmu = (struct pmu_source *)source;
	/* Processes that outlive the command must not add to the rings after the last look. */
	vec_for_each(descriptor, &pmu->descriptors)
		ioctl(descriptor->fd, PERF_EVENT_IOC_DISABLE, 0);
	struct error *err = drain(source, sink);
	vec_for_each(ring, &pmu->rings)
		collector_settle(&ring->collector, total_lost(pmu, ring->cpu), sink);
	vec_for_each(text, &pmu->concessions.set.strings)
		notes_add(notes, "%s", *text);
	return err;
}

static void destroy(struct source *source)
{
	struct pmu_source *pmu = (struct pmu_source *)source;
	close_fd(&source->fd);
	vec_for_each(ring, &pmu->rings)
		ring_unmap(&ring->collector.ring);
	vec_deinit(&pmu->rings);
	descriptors_close(&pmu->descriptors);
	perf_decoder_deinit(&pmu->decoder);
	notes_deinit(&pmu->concessions);
	plan_deinit(&pmu->plan);
	free(pmu);
}

struct error *pmu_source_create(const struct request *request, struct source **out)
{
	struct pmu_source *pmu = xcalloc(1, sizeof(*pmu));
	pmu->source = (struct source){
		.fd = -1, .start = start, .drain = drain, .finish = finish, .destroy = destroy
	};
	pmu->sysfs = request_sysfs(request);
	perf_decoder_init(&pmu->decoder);
	struct error *err = plan_make(request, &pmu->plan);
	if (err)
		destroy(&pmu->source);
	else
		*out = &pmu->source;
	return err;
}
