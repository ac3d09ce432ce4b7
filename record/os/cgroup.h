/* The control groups that perf events follow.
 *
 * They are those of one hierarchy: version 1's perf_event controller where that is mounted, and
 * else the unified one. The kernel knows a group by an ID, which is its directory's inode. */
#pragma once

#include "base/error.h"
#include "base/rowmap.h"
#include "fmt/trace/sideband.h"

struct cgroup {
	int fd;	    /* of its directory */
	char *path; /* likewise */
};

typedef VEC(struct cgroup) cgroup_vec;

/* Where that hierarchy is, by a file such as /proc/self/mounts. For the caller to free, or NULL. */
char *cgroup_find_mount(const char *mounts);
/* That hierarchy's line of a /proc/PID/cgroup, without its prefix. Likewise. */
char *cgroup_of_listing(const char *text);

/* Each of the lists has names below the mount, or paths, with commas between them. A group that is
 * inside another is left out, since events of the outer one see it too. */
struct error *cgroups_open(const str_vec *lists, cgroup_vec *out);
void cgroups_close(cgroup_vec *cgroups);
/* Whether the process is in one of them, or below. */
bool cgroups_hold(const cgroup_vec *cgroups, uint64_t pid);
/* False if it is known to have no task, nor any group below it. */
bool cgroup_may_have_tasks(const struct cgroup *cgroup);

/* Gives a trace the names of the groups that its samples are in, and of no others. */
struct cgroup_names {
	char *mount;
	struct strset paths;
	struct rowmap known;	 /* by ID: 1 + its path's index, or 0; whether it is dealt with */
	struct rowmap processes; /* by pid: its group's ID, and when that was read */
};

void cgroup_names_init(struct cgroup_names *names);
void cgroup_names_deinit(struct cgroup_names *names);
/* Looks at all groups now, so that one that is removed soon still gets its name. */
void cgroup_names_survey(struct cgroup_names *names);
/* For samples that have the kernel's IDs, from row `first` on. */
void cgroup_names_add(struct cgroup_names *names, const struct batch *batch, size_t first,
		      struct sideband *sideband);
/* For those that do not: an ID for the group that the process is in, or was last seen in, or
 * VALUE_UNKNOWN. It is looked up again if that was last done before `time`. */
uint64_t cgroup_names_of_process(struct cgroup_names *names, uint64_t pid, uint64_t time,
				 struct sideband *sideband);
