/* Opens a negotiated plan's events: one descriptor for each event, task and CPU, because the kernel
 * gives no ring to an inherited event that follows its task across CPUs. */
#pragma once

#include "record/os/target.h"
#include "record/sources/pmu/negotiate.h"

struct event_fd {
	int fd;
	size_t event;
	uint64_t cpu;
};

typedef VEC(struct event_fd) event_fd_vec;

struct opener {
	struct plan *plan;
	const struct host *host;
	event_open_fn *open_event;
	event_fd_vec *descriptors; /* appended to, each task's in the order of the plan */
	size_t tasks;		   /* how many there will be, for a message */
	bool late; /* the tasks are so new that they may have inherited the events */
};

/* Opens all events for a task, or only the undelayed, which tell what it maps. A task that has
 * ended gets none, and that is no error. A CPU that has gone is passed over, with a note. */
struct error *opener_add_task(const struct opener *opener, pid_t tid, bool sampled);
/* The same for tasks that already run. A thread that starts after its parent got events inherits
 * them; one that starts just before does not, and nothing tells which is which. So threads are
 * listed again until no new one appears, and each gets events of its own. Sets `duplicates` if some
 * may now have two sets, which are left to duplicates.h. */
struct error *opener_attach(struct opener *opener, const struct target *target, bool *duplicates);
/* Opens the undelayed events once, for all tasks, and the others for each cgroup. */
struct error *opener_add_cgroups(struct opener *opener, const cgroup_vec *cgroups);
void event_fds_close(event_fd_vec *descriptors);

/* How many the plan takes for one task. */
size_t event_fds_needed(const struct plan *plan);
/* The one to map the CPU's ring through: the first AUX event's, or else the first. Unmapping an AUX
 * area, to try a smaller one, cuts any other descriptor off from the ring. */
int event_fds_ring_owner(const event_fd_vec *descriptors, const struct plan *plan, uint64_t cpu);
