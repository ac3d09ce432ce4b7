#include "record/pmu/open.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/file.h"

int kernel_event_open(struct perf_event_attr *attr, pid_t pid, int cpu, int group)
{
	return (int)syscall(SYS_perf_event_open, attr, pid, cpu, group, PERF_FLAG_FD_CLOEXEC);
}

struct opening {
	struct plan *plan;
	struct planned_event *event;
	pid_t pid;
	event_open_fn *open_event;
	struct notes *notes;
	descriptor_vec *descriptors;
};

/* Each concession returns whether it changed something, so that another try may succeed. */

static bool leave_out_kernel(struct opening *opening)
{
	struct planned_event *event = opening->event;
	if (event->modes_chosen || event->attr.exclude_kernel)
		return false;
	event->attr.exclude_kernel = event->attr.exclude_hv = 1;
	notes_add(opening->notes, "only user mode was sampled: the kernel's part needs root or "
				  "kernel.perf_event_paranoid=1");
	return true;
}

static bool lower_frequency(struct opening *opening)
{
	struct perf_event_attr *attr = &opening->event->attr;
	uint64_t limit;
	if (!attr->freq || !file_read_u64(&limit, "/proc/sys/kernel/perf_event_max_sample_rate") ||
	    attr->sample_freq <= limit)
		return false;
	attr->sample_freq = limit;
	notes_add(opening->notes,
		  "the rate was lowered to %" PRIu64
		  " Hz, which is kernel.perf_event_max_sample_rate",
		  limit);
	return true;
}

/* Before Linux 6.0. Losses are then known only from the records that tell of them. */
static bool do_without_lost_count(struct opening *opening)
{
	bool asked = opening->event->attr.read_format & READ_FORMAT_LOST;
	opening->event->attr.read_format &= ~READ_FORMAT_LOST;
	return asked;
}

/* The command is already forked, and keeps the limit that it had. */
static bool allow_more_descriptors(struct opening *opening UNUSED)
{
	struct rlimit limit;
	if (getrlimit(RLIMIT_NOFILE, &limit) < 0 || limit.rlim_cur == limit.rlim_max)
		return false;
	limit.rlim_cur = limit.rlim_max;
	return setrlimit(RLIMIT_NOFILE, &limit) == 0;
}

static const struct {
	int errnum;
	bool (*concede)(struct opening *opening);
} concessions[] = {
	{ EACCES, leave_out_kernel },	    { EPERM, leave_out_kernel },
	{ EINVAL, lower_frequency },	    { EINVAL, do_without_lost_count },
	{ EMFILE, allow_more_descriptors },
};

static bool concede(struct opening *opening, int errnum)
{
	for (size_t i = 0; i < ARRAY_LEN(concessions); i++)
		if (concessions[i].errnum == errnum && concessions[i].concede(opening))
			return true;
	return false;
}

static struct error *explain(const struct planned_event *event, int errnum)
{
	SCOPED(free_ptr) char *paranoid = file_read_text("/proc/sys/kernel/perf_event_paranoid");
	switch (errnum) {
	case EACCES:
	case EPERM:
		return error_new(
			ERR_UNSUPPORTED,
			"no permission to sample %s: it needs root or "
			"kernel.perf_event_paranoid=%d (it is %s), and a container must allow "
			"perf_event_open; --source sim needs no permission",
			event->name, event->attr.exclude_kernel ? 2 : 1, paranoid ?: "not known");
	case ENOENT:
	case ENODEV:
	case ENXIO:
	case EOPNOTSUPP:
		return error_new(ERR_UNSUPPORTED, "this machine cannot sample %s%s", event->name,
				 event->provenance == FROM_HARDWARE
					 ? ": it has no PMU that does (usual in a VM); page-faults "
					   "and cpu-clock need none"
					 : "");
	case ENOSYS:
		return error_new(ERR_UNSUPPORTED,
				 "this kernel has no perf events; --source sim needs none");
	case EMFILE:
		return error_system(errnum, "%s needs a descriptor for each CPU (raise ulimit -n)",
				    event->name);
	default:
		return error_system(errnum, "cannot open the event %s", event->name);
	}
}

static void close_from(descriptor_vec *descriptors, size_t first)
{
	while (descriptors->len > first)
		close(descriptors->at[--descriptors->len].fd);
}

static int leader_fd(const struct opening *opening, uint64_t cpu)
{
	if (opening->event->leader != NO_LEADER)
		vec_for_each(descriptor, opening->descriptors)
			if (descriptor->event == opening->event->leader && descriptor->cpu == cpu)
				return descriptor->fd;
	return -1;
}

/* Opens the event on all its CPUs or on none, so that they agree on its attributes. Returns 0 or
 * an errno. */
static int open_everywhere(struct opening *opening)
{
	size_t first = opening->descriptors->len;
	vec_for_each(cpu, &opening->event->cpus) {
		int fd = opening->open_event(&opening->event->attr, opening->pid, (int)*cpu,
					     leader_fd(opening, *cpu));
		if (fd < 0) {
			int errnum = errno;
			close_from(opening->descriptors, first);
			return errnum;
		}
		vec_push(
			opening->descriptors,
			(struct descriptor){ fd, opening->event - opening->plan->events.at, *cpu });
	}
	return 0;
}

struct error *plan_open(struct plan *plan, pid_t pid, event_open_fn *open_event,
			struct notes *notes, descriptor_vec *descriptors)
{
	vec_for_each(event, &plan->events) {
		struct opening opening = { plan, event, pid, open_event, notes, descriptors };
		for (int errnum; (errnum = open_everywhere(&opening));)
			if (!concede(&opening, errnum))
				return explain(event, errnum);
	}
	return NULL;
}

void descriptors_close(descriptor_vec *descriptors)
{
	close_from(descriptors, 0);
	vec_deinit(descriptors);
}
