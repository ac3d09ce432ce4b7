#include "record/sources/count/parameters.h"

#include <inttypes.h>
#if defined(__x86_64__) || defined(__i386__)
#include <cpuid.h>
#endif

#include "base/file.h"
#include "record/os/machine.h"

#define CPUS "%s/devices/system/cpu"
#define TOPOLOGY CPUS "/cpu%" PRIu64 "/topology/"

static void set(struct counts *facts, const char *name, double value)
{
	vec_for_each(parameter, &facts->parameters)
		if (str_eq(parameter->name, name)) {
			parameter->value = value;
			return;
		}
	vec_push(&facts->parameters, (struct count_parameter){ name, value });
}

static void count_parts(const char *sysfs, const u64_vec *cpus, struct counts *facts)
{
	SCOPED(u64_vec_deinit) u64_vec packages = { 0 };
	SCOPED(u64_vec_deinit) u64_vec dies = { 0 };
	vec_for_each(cpu, cpus) {
		uint64_t die = machine_die(sysfs, *cpu);
		if (die == VALUE_UNKNOWN)
			return;
		vec_push(&packages, die >> 32);
		vec_push(&dies, die);
	}
	u64_vec_sort_unique(&packages);
	u64_vec_sort_unique(&dies);
	set(facts, "num_packages", (double)packages.len);
	set(facts, "num_dies", (double)dies.len);
}

/* #core_wide: all that runs on each counted core is counted. Cores are told by their threads,
 * since on Arm core_id starts again in each cluster. */
static void find_threads(const struct target *target, const struct sysfs *host,
			 struct counts *facts)
{
	const char *sysfs = host->root;
	bool known = true, smt = false, whole_cores = true;
	size_t cores = 0;
	vec_for_each(cpu, &host->cpus) {
		SCOPED(u64_vec_deinit) u64_vec siblings = { 0 };
		known &= machine_read_list(&siblings, TOPOLOGY "thread_siblings_list", sysfs, *cpu);
		smt |= siblings.len > 1;
		cores += siblings.len && siblings.at[0] == *cpu;
		if (u64_vec_has(&target->cpus, *cpu))
			vec_for_each(sibling, &siblings)
				whole_cores &= u64_vec_has(&target->cpus, *sibling);
	}
	if (known)
		set(facts, "num_cores", (double)cores);
	uint64_t active;
	if (file_read_u64(&active, CPUS "/smt/active", sysfs))
		set(facts, "smt_on", active != 0);
	else if (known)
		set(facts, "smt_on", smt);
	if (known || !target->cpus.len || !target_is_per_cpu(target))
		set(facts, "core_wide",
		    target_is_per_cpu(target) && !target->cgroups.len && whole_cores);
}

/* In Hz, or 0. */
static double native_tsc_frequency(void)
{
#if defined(__x86_64__) || defined(__i386__)
	unsigned denominator, numerator, crystal, unused;
	if (__get_cpuid(0x15, &denominator, &numerator, &crystal, &unused) && denominator &&
	    numerator && crystal)
		return (double)crystal * numerator / denominator;
	/* Older Intel CPUs run it at the rate in their name. */
	SCOPED(free_ptr) char *cpuinfo = file_read_text("/proc/cpuinfo");
	char *rate = cpuinfo ? strstr(cpuinfo, " @ ") : NULL;
	double gigahertz = rate ? strtod(rate + strlen(" @ "), &rate) : 0;
	if (rate && str_starts(rate, "GHz"))
		return gigahertz * 1e9;
#endif
	return 0;
}

void parameters_gather(const struct target *target, const struct sysfs *host,
		       const struct pmu_catalog *catalog, struct counts *facts)
{
	const char *sysfs = host->root;
	SCOPED(u64_vec_deinit) u64_vec present = { 0 };
	if (machine_read_list(&present, CPUS "/present", sysfs))
		set(facts, "num_cpus", (double)(*vec_last(&present) + 1));
	set(facts, "num_cpus_online", (double)host->cpus.len);
	set(facts, "target_cpu", target_is_per_cpu(target));
	count_parts(sysfs, &host->cpus, facts);
	find_threads(target, host, facts);
	if (str_eq(sysfs, "/sys") || file_exists("%s/firmware/acpi/tables", sysfs))
		set(facts, "has_pmem", file_exists("%s/firmware/acpi/tables/NFIT", sysfs));

	uint64_t khz;
	double hertz = host->native ? native_tsc_frequency() : 0;
	if (file_read_u64(&khz, CPUS "/cpu0/tsc_freq_khz", sysfs))
		hertz = (double)khz * 1e3;
	if (hertz > 0)
		set(facts, "system_tsc_freq", hertz);

	vec_for_each(pmu, &host->pmus) {
		uint64_t slots = pmu->core ? sysfs_capability(pmu, "slots", 0) : 0;
		if (slots)
			set(facts, "slots", (double)slots);
		if (pmu->identifier)
			vec_push(&facts->pmus, (struct count_pmu){ pmu->name, pmu->identifier });
	}
	vec_for_each(parameter, &catalog->parameters)
		set(facts, parameter->name, parameter->value);
}
