#include "record/sources/perf/diagnose.h"

#include <errno.h>

#include "base/buffer.h"
#include "base/human.h"

enum { PARANOID_PER_CPU = 0, PARANOID_KERNEL = 1, PARANOID_USER = 2 };

bool event_is_absent(int errnum)
{
	return errnum == ENOENT || errnum == ENODEV || errnum == ENXIO;
}

/* IBS can leave out a mode only through its software filter, bit 0 of config2. */
static bool must_sample_kernel(const struct planned_event *event)
{
	if (str_starts(event->pmu, "ibs_") && !(event->attr.config2 & 1))
		return true;
	return event->modes_chosen && !event->attr.exclude_kernel;
}

int event_paranoid_needed(const struct planned_event *event, bool per_cpu)
{
	return per_cpu || event->whole_core ? PARANOID_PER_CPU
	       : must_sample_kernel(event)  ? PARANOID_KERNEL
					    : PARANOID_USER;
}

static const char *verb(const struct planned_event *event)
{
	return event->counted ? "count" : "sample";
}

static void explain_paranoid(const struct host *host, int needed, const struct planned_event *event,
			     struct buffer *why)
{
	static const char *const forbidden[] = {
		[PARANOID_PER_CPU] = "whole CPUs (-a, -C) or cgroups (-G)",
		[PARANOID_KERNEL] = "the kernel, which this event includes",
		[PARANOID_USER] = "all perf events on Debian's and Ubuntu's kernels",
	};
	int level = host->strict_paranoid ? PARANOID_USER : needed;
	const char *what = level == PARANOID_PER_CPU && event->whole_core
				   ? "both threads of a core, as this event does (any=1)"
				   : forbidden[level];
	buffer_printf(why,
		      "kernel.perf_event_paranoid is %d, which forbids %s%s; run `sysctl "
		      "kernel.perf_event_paranoid=%d` as root, or give memrec %s",
		      host->paranoid,
		      level == PARANOID_USER ? ""
		      : event->counted	     ? "counting "
					     : "sampling ",
		      what, needed,
		      host->strict_paranoid ? "CAP_SYS_ADMIN (CAP_PERFMON is not enough)"
					    : "CAP_PERFMON");
}

static struct error *no_permission(const struct host *host, const struct planned_event *event,
				   bool per_cpu)
{
	SCOPED(buffer_deinit) struct buffer why = { 0 };
	int needed = event_paranoid_needed(event, per_cpu);
	if (!host_permits(host, needed))
		explain_paranoid(host, needed, event, &why);
	if (host->seccomp)
		buffer_printf(&why, "%s" SECCOMP_ADVICE, why.len ? "; also, " : "");
	if (!why.len)
		buffer_puts(&why, "kernel.perf_event_paranoid allows it, so look to a security "
				  "policy (SELinux, AppArmor) or to kernel lockdown");
	return error_new(ERR_UNSUPPORTED, "no permission to %s %s: %s", verb(event), event->name,
			 buffer_str(&why));
}

static const char *why_absent(const struct host *host, const struct planned_event *event)
{
	if (event->provenance != FROM_HARDWARE)
		return "the kernel does not have that event";
	return host->hypervisor ? "it has no PMU that does; the hypervisor must pass one through"
				: "it has no PMU that does (usual in a VM)";
}

static const struct {
	int errnum;
	const char *cause;
} causes[] = {
	{ EOPNOTSUPP, "its PMU cannot sample it, or not precisely (usual in a VM)" },
	{ EINVAL, "the kernel rejects its settings: check its terms and period, and that its "
		  "group fits the counters" },
	{ E2BIG, "it has a setting that this kernel is too old to know" },
	{ ENODATA, "it must be in a group that mem-loads-aux leads" },
	{ EBUSY, "another program has the PMU to itself; end that profiler first" },
	{ EOVERFLOW, "its call chains are deeper than kernel.perf_event_max_stack" },
};

struct error *diagnose_open(const struct host *host, const struct planned_event *event,
			    bool per_cpu, int errnum)
{
	if (errnum == EACCES || errnum == EPERM)
		return no_permission(host, event, per_cpu);
	if (errnum == ENOSYS)
		return error_new(
			ERR_UNSUPPORTED, "there are no perf events here: %s",
			host->has_perf_events && host->seccomp
				? SECCOMP_ADVICE
				: "the kernel lacks CONFIG_PERF_EVENTS, or a sandbox hides them");
	if (errnum == EMFILE)
		return diagnose_descriptors(host, event->cpus.len);
	const char *cause = NULL;
	if (event_is_absent(errnum))
		cause = why_absent(host, event);
	for (size_t i = 0; i < ARRAY_LEN(causes); i++)
		if (causes[i].errnum == errnum)
			cause = causes[i].cause;
	if (errnum == EOPNOTSUPP && event->counted)
		cause = "its PMU does not have it, or not with these modifiers";
	if (!cause)
		return error_system(errnum, "cannot open the event %s", event->name);
	return error_new(ERR_UNSUPPORTED, "this machine cannot %s %s: %s", verb(event), event->name,
			 cause);
}

struct error *diagnose_precision(const struct host *host, const struct planned_event *event,
				 unsigned most)
{
	if (!most)
		return error_new(ERR_UNSUPPORTED,
				 "this machine can sample %s, but not precisely%s: leave out the "
				 "modifier p",
				 event->name, host->hypervisor ? " (usual in a VM)" : "");
	return error_new(ERR_UNSUPPORTED,
			 "this machine cannot sample %s so precisely: the most is :%.*s, which :P "
			 "finds by itself",
			 event->name, (int)most, "ppp");
}

struct error *diagnose_attach(pid_t tid)
{
	return error_new(ERR_UNSUPPORTED,
			 "no permission to attach to %d: it belongs to another user, or is not "
			 "dumpable; run memrec as root, or with CAP_PERFMON and CAP_SYS_PTRACE",
			 tid);
}

struct error *diagnose_descriptors(const struct host *host, uint64_t needed)
{
	return error_new(ERR_UNSUPPORTED,
			 "too few descriptors: the events need %s (one for each event, CPU and "
			 "thread) besides memrec's own, and the hard limit is %s; raise ulimit -Hn",
			 human_count(needed).text,
			 host->descriptors == NO_LIMIT ? "not known"
						       : human_count(host->descriptors).text);
}

struct error *diagnose_map(const struct host *host, size_t rings, size_t size, int errnum)
{
	uint64_t lockable = host_lockable(host);
	if (errnum != EPERM || lockable == NO_LIMIT)
		return error_system(errnum, "cannot map %zu ring%s of %s (-m sets the size)", rings,
				    plural(rings), human_size(size).text);
	return error_new(
		ERR_UNSUPPORTED,
		"too little locked memory for %zu ring%s of %s: the limit is %s, less what "
		"your other recordings hold; %sraise ulimit -l or kernel.perf_event_mlock_kb",
		rings, plural(rings), human_size(size).text, human_size(lockable).text,
		size > host->page_size ? "lower -m, or " : "");
}

const char *diagnose_no_pmu(const struct host *host)
{
	if (host->arm)
		return "Arm SPE works only on bare metal, and needs the arm_spe_pmu module, "
		       "firmware that describes it, and on some CPUs kpti=off";
	if (host->hypervisor)
		return "the hypervisor does not pass memory sampling through: use a bare-metal "
		       "machine, or record on the host";
	if (host->amd)
		return "AMD's IBS is missing: many BIOSes have it off by default, so look there "
		       "for "
		       "a setting named IBS, usually under AMD CBS";
	return NULL;
}
