/* What this machine allows this process to do with perf events, as /proc tells it. All of it comes
 * from files, so a copy of another machine's /proc can be judged here. */
#pragma once

#include "record/os/machine.h"

#define NO_LIMIT UINT64_MAX

struct host {
	const char *sysfs, *procfs; /* borrowed */
	bool has_perf_events;
	int paranoid;
	/* Debian, Ubuntu and Android give levels above 2 a meaning; upstream takes them for 2. */
	bool strict_paranoid;
	/* Capabilities that count: those held only in a user namespace do not. */
	bool sys_admin, perfmon, ipc_lock;
	bool seccomp, hypervisor, arm, amd;
	uint64_t max_sample_rate; /* Hz, or NO_LIMIT */
	uint64_t mlock_kb;	  /* kernel.perf_event_mlock_kb: for each online CPU */
	uint64_t memlock;	  /* RLIMIT_MEMLOCK in bytes, or NO_LIMIT */
	uint64_t descriptors;	  /* the hard RLIMIT_NOFILE, or NO_LIMIT */
	size_t online_cpus, page_size;
};

struct host host_read(const struct machine_options *machine);

/* Whether the host allows what needs kernel.perf_event_paranoid to be at most `level`. */
bool host_permits(const struct host *host, int level);
/* The bytes of rings that may be locked if the user has no others, or NO_LIMIT. */
uint64_t host_lockable(const struct host *host);
