#include "record/os/machine.h"

#include <inttypes.h>
#include <sys/utsname.h>
#include <time.h>
#include <unistd.h>

#include "base/file.h"
#include "base/parse.h"
#include "decode/arch/arch.h"
#include "record/os/proc.h"
#include "record/os/shell.h"

#define CPU_DIR "%s/devices/system/cpu/cpu%" PRIu64

/* For the caller to free; or NULL. */
static char *cpuinfo_value(const char *cpuinfo, const char *key)
{
	const char *value = proc_field(cpuinfo, key);
	size_t len = strcspn(value, "\n");
	return len ? xasprintf("%.*s", (int)len, value) : NULL;
}

static char *x86_cpuid(const char *cpuinfo)
{
	SCOPED(free_ptr) char *vendor = cpuinfo_value(cpuinfo, "vendor_id");
	SCOPED(free_ptr) char *family = cpuinfo_value(cpuinfo, "cpu family");
	SCOPED(free_ptr) char *model = cpuinfo_value(cpuinfo, "model");
	SCOPED(free_ptr) char *stepping = cpuinfo_value(cpuinfo, "stepping");
	if (!vendor || !family || !model || !stepping)
		return NULL;
	return xasprintf("%s,%s,%s,%s", vendor, family, model, stepping);
}

/* The line reads "revision : 2.1 (pvr 003f 0201)". */
static char *power_cpuid(const char *cpuinfo)
{
	SCOPED(free_ptr) char *revision = cpuinfo_value(cpuinfo, "revision");
	char *pvr = revision ? strstr(revision, "(pvr ") : NULL;
	if (!pvr)
		return NULL;
	unsigned long version = strtoul(pvr + strlen("(pvr "), &pvr, 16);
	return xasprintf("%lu,%lu", version, strtoul(pvr, NULL, 16));
}

char *machine_midr(const char *sysfs, uint64_t cpu)
{
	return file_read_text(CPU_DIR "/regs/identification/midr_el1", sysfs, cpu);
}

char *machine_cpuid(const char *arch, const char *cpuinfo, const char *sysfs)
{
	if (str_starts(arch, "ppc"))
		return power_cpuid(cpuinfo);
	if (!str_starts(arch, "aarch64"))
		return x86_cpuid(cpuinfo);
	SCOPED(u64_vec_deinit) u64_vec cpus = { 0 };
	machine_online_cpus(sysfs, &cpus);
	return machine_midr(sysfs, cpus.at[0]);
}

bool machine_read_list(u64_vec *numbers, const char *path_format, ...)
{
	SCOPED(free_ptr) char *path = FORMATTED(path_format);
	SCOPED(free_ptr) char *text = file_read_text("%s", path);
	numbers->len = 0;
	if (text && !parse_ranges(text, numbers))
		numbers->len = 0;
	return numbers->len > 0;
}

void machine_online_cpus(const char *sysfs, u64_vec *cpus)
{
	if (machine_read_list(cpus, "%s/devices/system/cpu/online", sysfs))
		return;
	long count = sysconf(_SC_NPROCESSORS_CONF), cpu = 0;
	do
		vec_push(cpus, cpu);
	while (++cpu < count);
}

static uint64_t topology(const char *sysfs, uint64_t cpu, const char *name)
{
	uint64_t value;
	return file_read_u64(&value, CPU_DIR "/topology/%s", sysfs, cpu, name) ? value
									       : VALUE_UNKNOWN;
}

uint64_t machine_die(const char *sysfs, uint64_t cpu)
{
	uint64_t package = topology(sysfs, cpu, "physical_package_id");
	uint32_t die = topology(sysfs, cpu, "die_id");
	return package == VALUE_UNKNOWN ? VALUE_UNKNOWN : package << 32 | die;
}

static uint64_t cache_number(const char *folder, const char *name)
{
	SCOPED(free_ptr) char *text = file_read_text("%s/%s", folder, name);
	uint64_t value;
	return text && parse_size(text, &value) ? value : 0;
}

void machine_read_caches(const char *sysfs, struct machine_cache caches[MACHINE_CACHE_LEVELS])
{
	enum { MOST_CACHES = 16 };
	memset(caches, 0, MACHINE_CACHE_LEVELS * sizeof(*caches));
	SCOPED(u64_vec_deinit) u64_vec cpus = { 0 };
	machine_online_cpus(sysfs, &cpus);
	for (int index = 0; index < MOST_CACHES; index++) {
		SCOPED(free_ptr)
		char *folder = xasprintf(CPU_DIR "/cache/index%d", sysfs, cpus.at[0], index);
		SCOPED(free_ptr) char *type = file_read_text("%s/type", folder);
		uint64_t level =
			type && !str_eq(type, "Instruction") ? cache_number(folder, "level") : 0;
		if (level >= 1 && level <= MACHINE_CACHE_LEVELS)
			caches[level - 1] = (struct machine_cache){
				true, cache_number(folder, "size"),
				cache_number(folder, "ways_of_associativity"),
				cache_number(folder, "coherency_line_size")
			};
	}
}

static void describe_cpus(const char *sysfs, struct sideband *sideband)
{
	SCOPED(u64_vec_deinit) u64_vec cpus = { 0 };
	machine_online_cpus(sysfs, &cpus);
	vec_for_each(cpu, &cpus)
		vec_push(&sideband->cpus,
			 (struct cpu_place){ .cpu = *cpu,
					     .node = VALUE_UNKNOWN,
					     .socket = topology(sysfs, *cpu, "physical_package_id"),
					     .core = topology(sysfs, *cpu, "core_id") });

	SCOPED(u64_vec_deinit) u64_vec nodes = { 0 };
	machine_read_list(&nodes, "%s/devices/system/node/online", sysfs);
	vec_for_each(node, &nodes) {
		machine_read_list(&cpus, "%s/devices/system/node/node%" PRIu64 "/cpulist", sysfs,
				  *node);
		vec_for_each(place, &sideband->cpus)
			if (u64_vec_has(&cpus, place->cpu))
				place->node = *node;
	}
}

const struct arch *machine_arch(void)
{
	struct utsname system = { 0 };
	uname(&system);
	return arch_of(&(struct machine){ .arch = system.machine });
}

const struct instruction_set *machine_instruction_set(void)
{
	return machine_arch()->instruction_set;
}

void machine_describe(const char *sysfs, char *const *argv, struct sideband *sideband)
{
	struct utsname system = { 0 };
	uname(&system);
	SCOPED(free_ptr) char *cpuinfo = file_read_text("/proc/cpuinfo");
	SCOPED(free_ptr) char *cpuid = machine_cpuid(system.machine, cpuinfo, sysfs);
	SCOPED(free_ptr)
	char *name = cpuinfo_value(cpuinfo, "model name") ?: cpuinfo_value(cpuinfo, "cpu");
	SCOPED(buffer_deinit) struct buffer command = { 0 };
	for (; *argv; argv++)
		shell_append_word(&command, *argv);
	struct machine_cache caches[MACHINE_CACHE_LEVELS];
	machine_read_caches(sysfs, caches);

	sideband->machine = (struct machine){
		.hostname = sideband_keep(sideband, system.nodename),
		.arch = sideband_keep(sideband, system.machine),
		.release = sideband_keep(sideband, system.release),
		.cpuid = sideband_keep(sideband, cpuid ?: ""),
		.cpu_name = sideband_keep(sideband, name ?: ""),
		.command = sideband_keep(sideband, buffer_str(&command)),
		.recorder = "memrec " VERSION,
		.line_size = caches[0].line,
		.page_size = sysconf(_SC_PAGESIZE),
		.big_endian = __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__,
		.started = time(NULL),
		.l1_size = caches[0].size,
		.l2_size = caches[1].size,
		.l3_size = caches[2].size,
	};
	describe_cpus(sysfs, sideband);
}
