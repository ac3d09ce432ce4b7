/* The machine as its files describe it, and what a trace says about it. */
#pragma once

#include "decode/event/catalog.h"
#include "fmt/trace/sideband.h"

struct arch;
struct instruction_set;

/* The zero value is this machine. */
struct machine_options {
	const char *sysfs;  /* stands for /sys */
	const char *procfs; /* stands for /proc, where it tells what is allowed */
	const char *cpuid;  /* stands for this machine's CPU */
	/* Its `cpuid` stays NULL: the one above counts, or the machine's. */
	struct pmu_catalog_options catalog;
};

static inline const char *machine_sysfs(const struct machine_options *machine)
{
	return machine->sysfs ?: "/sys";
}

static inline bool machine_is_another(const struct machine_options *machine)
{
	return machine->procfs || machine->sysfs || machine->cpuid;
}

/* Of the kernel that runs here; or NULL. */
const struct instruction_set *machine_instruction_set(void);
const struct arch *machine_arch(void);

enum { MACHINE_CACHE_LEVELS = 3 };

/* What sysfs does not tell is 0. */
struct machine_cache {
	bool listed;
	uint64_t size, ways, line;
};

/* The first CPU's data caches, from L1 on. */
void machine_read_caches(const char *sysfs, struct machine_cache caches[MACHINE_CACHE_LEVELS]);

/* Fills the side-band's machine and CPUs. `sysfs` stands for /sys; `argv` is memrec's own. */
void machine_describe(const char *sysfs, char *const *argv, struct sideband *sideband);

/* Replaces `numbers` by those of a file such as sysfs has: "0-3,8". False if there are none. */
bool machine_read_list(u64_vec *numbers, const char *path_format, ...) PRINTF_LIKE(2, 3);
/* Replaces `cpus` by those that are online. There is at least one. */
void machine_online_cpus(const char *sysfs, u64_vec *cpus);
/* Tells the CPU's die from all others, with the package in the upper half; or VALUE_UNKNOWN. */
uint64_t machine_die(const char *sysfs, uint64_t cpu);

/* An Arm core's MIDR as text, for the caller to free; or NULL. A machine's cores can differ. */
char *machine_midr(const char *sysfs, uint64_t cpu);
/* The CPU's identity in perf.data's spelling, for the caller to free; NULL if it is not known.
 * `arch` is as `uname -m` gives it, and `cpuinfo` is the text of /proc/cpuinfo. */
char *machine_cpuid(const char *arch, const char *cpuinfo, const char *sysfs);
