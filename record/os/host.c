#include "record/os/host.h"

#include <unistd.h>

#include "base/file.h"
#include "record/os/proc.h"

/* From <linux/capability.h>, which may be too old for the last. */
enum { IPC_LOCK_BIT = 14, SYS_ADMIN_BIT = 21, PERFMON_BIT = 38 };
enum { SECCOMP_FILTERED = 2, USUAL_MLOCK_KB = 516 };

/* A row of /proc/self/limits has the soft limit and then the hard one. */
static uint64_t limit_of(const char *limits, const char *label, bool hard)
{
	const char *word = limits ? strstr(limits, label) : NULL;
	word = word ? word + strlen(label) : "";
	word += strspn(word, " \t");
	if (hard)
		word += strcspn(word, " \t");
	char *end;
	uint64_t value = strtoull(word, &end, 10);
	return end == word ? NO_LIMIT : value;
}

/* Only the first user namespace maps all 2^32 - 1 IDs. */
static bool in_user_namespace(const char *procfs)
{
	SCOPED(free_ptr) char *map = file_read_text("%s/self/uid_map", procfs);
	return map && !str_ends(map, " 4294967295");
}

static void read_process(const char *procfs, struct host *host)
{
	SCOPED(free_ptr) char *status = file_read_text("%s/self/status", procfs);
	uint64_t held =
		in_user_namespace(procfs) ? 0 : strtoull(proc_field(status, "CapEff"), NULL, 16);
	host->sys_admin = held & BIT(SYS_ADMIN_BIT);
	host->perfmon = held & BIT(PERFMON_BIT);
	host->ipc_lock = held & BIT(IPC_LOCK_BIT);
	host->seccomp = strtol(proc_field(status, "Seccomp"), NULL, 10) == SECCOMP_FILTERED;

	SCOPED(free_ptr) char *limits = file_read_text("%s/self/limits", procfs);
	host->memlock = limit_of(limits, "Max locked memory", false);
	host->descriptors = limit_of(limits, "Max open files", true);
}

static void read_kernel(const char *procfs, struct host *host)
{
	SCOPED(free_ptr) char *level = file_read_text("%s/sys/kernel/perf_event_paranoid", procfs);
	host->has_perf_events = level != NULL;
	host->paranoid = level ? (int)strtol(level, NULL, 10) : 2;
	host->strict_paranoid = host->paranoid > 2;
	if (!file_read_u64(&host->mlock_kb, "%s/sys/kernel/perf_event_mlock_kb", procfs))
		host->mlock_kb = USUAL_MLOCK_KB;
	if (!file_read_u64(&host->max_sample_rate, "%s/sys/kernel/perf_event_max_sample_rate",
			   procfs))
		host->max_sample_rate = NO_LIMIT;
}

struct host host_read(const struct machine_options *machine)
{
	const char *procfs = machine->procfs ?: "/proc";
	struct host host = { .sysfs = machine_sysfs(machine),
			     .procfs = procfs,
			     .page_size = sysconf(_SC_PAGESIZE) };
	read_process(procfs, &host);
	read_kernel(procfs, &host);
	SCOPED(free_ptr) char *cpuinfo = file_read_text("%s/cpuinfo", procfs);
	host.hypervisor = (cpuinfo && strstr(cpuinfo, " hypervisor")) ||
			  file_exists("%s/hypervisor/type", host.sysfs);
	host.arm = *proc_field(cpuinfo, "CPU implementer");
	host.amd = str_starts(proc_field(cpuinfo, "vendor_id"), "AuthenticAMD");
	SCOPED(u64_vec_deinit) u64_vec cpus = { 0 };
	machine_online_cpus(host.sysfs, &cpus);
	host.online_cpus = cpus.len;
	return host;
}

bool host_permits(const struct host *host, int level)
{
	return host->sys_admin ||
	       (!host->strict_paranoid && (host->perfmon || host->paranoid <= level));
}

uint64_t host_lockable(const struct host *host)
{
	if (host->ipc_lock || host->paranoid < 0 || host->memlock == NO_LIMIT)
		return NO_LIMIT;
	uint64_t page = host->page_size;
	return (host->mlock_kb * 1024 / page * host->online_cpus + host->memlock / page) * page;
}
