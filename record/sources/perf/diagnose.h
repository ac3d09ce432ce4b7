/* Why the kernel refuses, and what to change. `memrec --check` and a failed recording both take
 * their words from here. Nothing here makes a system call. */
#pragma once

#include <sys/types.h>

#include "record/os/host.h"
#include "record/sources/event/plan.h"

#define SECCOMP_ADVICE                                                                          \
	"a seccomp filter is in force, as in a container: it must allow perf_event_open (with " \
	"Docker, --cap-add PERFMON)"

/* Whether perf_event_open's `errnum` says that the event, its PMU or the CPU is not there. */
bool event_is_absent(int errnum);
/* The highest kernel.perf_event_paranoid at which a user can open the event in some form. */
int event_paranoid_needed(const struct planned_event *event, bool per_cpu);

/* For perf_event_open's `errnum`. */
struct error *diagnose_open(const struct host *host, const struct planned_event *event,
			    bool per_cpu, int errnum);
/* For an event that the kernel takes only with a precise_ip of `most` or less. */
struct error *diagnose_precision(const struct host *host, const struct planned_event *event,
				 unsigned most);
/* For EACCES on another task, when the same event opens on our own. */
struct error *diagnose_attach(pid_t tid);
struct error *diagnose_descriptors(const struct host *host, uint64_t needed);
/* For mmap's `errnum`, with `rings` of `size` bytes each. */
struct error *diagnose_map(const struct host *host, size_t rings, size_t size, int errnum);
/* What to change where sysfs shows nothing that samples memory accesses; NULL if nothing helps. */
const char *diagnose_no_pmu(const struct host *host);
