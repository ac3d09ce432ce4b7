#include "record/sources/pmu/open.h"

#include <errno.h>
#include <inttypes.h>
#include <unistd.h>

#include "base/rowmap.h"
#include "record/sources/perf/diagnose.h"

/* When a task starts a thread between the opening of a leader and of its member, the kernel may
 * swap the two threads' events, and then refuses the member. */
enum { GROUP_ATTEMPTS = 4 };

static void close_from(event_fd_vec *descriptors, size_t first)
{
	while (descriptors->len > first)
		close(descriptors->at[--descriptors->len].fd);
}

/* The event's descriptor for the CPU among those from `first` on, or -1. */
static int find_fd(const event_fd_vec *descriptors, size_t first, size_t event, uint64_t cpu)
{
	for (size_t i = first; i < descriptors->len; i++)
		if (descriptors->at[i].event == event && descriptors->at[i].cpu == cpu)
			return descriptors->at[i].fd;
	return -1;
}

/* Returns 0 or an errno. The task's descriptors start at `first`. */
static int open_on_cpus(const struct opener *opener, size_t index, pid_t tid, size_t first)
{
	const struct planned_event *event = &opener->plan->events.at[index];
	size_t before = opener->descriptors->len;
	bool inherited = false;
	vec_for_each(cpu, &event->cpus) {
		int leader = find_fd(opener->descriptors, first, event->leader, *cpu);
		if (event->leader != NO_LEADER && leader < 0)
			continue;
		struct perf_event_attr attr = event->attr;
		int fd = opener->open_event(&attr, tid, (int)*cpu, leader);
		if (fd >= 0)
			vec_push(opener->descriptors, (struct event_fd){ fd, index, *cpu });
		else if (errno == EBUSY && event->aux && opener->late)
			inherited = true; /* a task can have only one such event on a CPU */
		else if (event_is_absent(errno))
			notes_add(&opener->plan->notes,
				  "%s was not sampled on CPU %" PRIu64
				  ", which is offline or lacks it",
				  event->name, *cpu);
		else
			return errno;
	}
	return opener->descriptors->len > before || inherited ? 0 : ENODEV;
}

static int open_all(const struct opener *opener, pid_t tid, bool sampled, size_t *refused)
{
	size_t first = opener->descriptors->len;
	for (*refused = 0; *refused < opener->plan->events.len; ++*refused) {
		if (opener->plan->events.at[*refused].undelayed ? tid < ANY_TASK : !sampled)
			continue;
		int errnum = open_on_cpus(opener, *refused, tid, first);
		if (errnum) {
			close_from(opener->descriptors, first);
			return errnum;
		}
	}
	return 0;
}

struct error *opener_add_task(const struct opener *opener, pid_t tid, bool sampled)
{
	size_t refused;
	int errnum = EINVAL;
	for (int i = 0; i < GROUP_ATTEMPTS && errnum == EINVAL; i++)
		errnum = open_all(opener, tid, sampled, &refused);
	if (!errnum || errnum == ESRCH)
		return NULL;
	if (errnum == EMFILE)
		return diagnose_descriptors(opener->host,
					    event_fds_needed(opener->plan) * MAX(opener->tasks, 1));
	if (errnum == EACCES && tid > ANY_TASK)
		return diagnose_attach(tid);
	return diagnose_open(opener->host, &opener->plan->events.at[refused], tid <= ANY_TASK,
			     errnum);
}

struct error *opener_add_cgroups(struct opener *opener, const cgroup_vec *cgroups)
{
	opener->tasks = cgroups->len;
	TRY(opener_add_task(opener, ANY_TASK, false));
	vec_for_each(cgroup, cgroups)
		TRY(error_wrap(opener_add_task(opener, ANY_TASK_IN(cgroup->fd), true), "-G %s",
			       cgroup->path));
	return NULL;
}

void event_fds_close(event_fd_vec *descriptors)
{
	close_from(descriptors, 0);
	vec_deinit(descriptors);
}

size_t event_fds_needed(const struct plan *plan)
{
	size_t count = 0;
	vec_for_each(event, &plan->events)
		count += event->cpus.len;
	return count;
}

int event_fds_ring_owner(const event_fd_vec *descriptors, const struct plan *plan, uint64_t cpu)
{
	int first = -1;
	vec_for_each(descriptor, descriptors) {
		if (descriptor->cpu != cpu)
			continue;
		if (plan->events.at[descriptor->event].aux)
			return descriptor->fd;
		first = first < 0 ? descriptor->fd : first;
	}
	return first;
}

enum {
	/* A process that never stops starting threads has new ones at every listing. But a thread
	 * is missed only if its ancestors, one for each listing, were each started too early. */
	MAX_LISTINGS = 8,
	/* A thread that is being made has passed the point of inheriting before /proc shows it. */
	BIRTH_US = 2000,
};

/* Appends the threads that are not in `known`, and adds them to it. */
static void list_new_threads(const struct target *target, struct rowmap *known, u64_vec *fresh)
{
	SCOPED(u64_vec_deinit) u64_vec tids = { 0 };
	vec_for_each(pid, &target->processes)
		proc_list_threads(*pid, &tids);
	vec_for_each(tid, &tids) {
		size_t count = known->len;
		if (rowmap_intern(known, tid) == count)
			vec_push(fresh, *tid);
	}
}

struct error *opener_attach(struct opener *opener, const struct target *target, bool *duplicates)
{
	SCOPED(rowmap_deinit) struct rowmap known;
	rowmap_init(&known, 1, 0);
	for (int listing = 0; listing < MAX_LISTINGS; listing++) {
		SCOPED(u64_vec_deinit) u64_vec fresh = { 0 };
		list_new_threads(target, &known, &fresh);
		if (!fresh.len)
			break;
		opener->late = *duplicates = listing > 0 && target->pids.len;
		opener->tasks = known.len;
		vec_for_each(tid, &fresh)
			TRY(opener_add_task(opener, (pid_t)*tid,
					    target->pids.len || u64_vec_has(&target->tids, *tid)));
		usleep(BIRTH_US);
	}
	if (!opener->descriptors->len)
		return error_new(ERR_USAGE, "the target ended before memrec could attach");
	return NULL;
}
