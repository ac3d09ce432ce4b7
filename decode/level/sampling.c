#include "decode/level/sampling.h"

#include <linux/perf_event.h>

#include "decode/level/cpu_model.h"
#include "decode/level/power7.h"

enum { L1_LATENCY = 4 }; /* a threshold below this hides no load */

/* Intel's codes are the umask and the event. */
enum {
	NEHALEM_LOADS = 0x100b,
	CORE_LOADS = 0x01cd,
	CORE_STORES = 0x02cd,
	ATOM_LOADS = 0x05d0,
	ATOM_STORES = 0x06d0,
	INTEL_CYCLES = 0x003c,
	INTEL_REFERENCE_CYCLES = 0x0300,
	INTEL_RETIRED_ACCESSES = 0xd0,
};
enum { AMD_CYCLES = 0x76, AMD_OPERATIONS = 0xc1, X86_INSTRUCTIONS = 0xc0, ZEN5_FAMILY = 0x1a };
enum { IBS_L3_MISS_ONLY = 16, IBS_COUNT_OPERATIONS = 19, IBS_STREAMING_STORES = 12 }; /* bits */
enum { SPE_RETIRED = 2 };
/* POWER's are the counter, the unit, the mark and the selector. */
enum {
	POWER_MARK = 0x100,
	POWER_CYCLES = 0x1e,
	POWER_RUN_CYCLES = 0x600f4,
	POWER_MARKED_INSTRUCTIONS = 0x401e0,
	POWER7_MARKED_GROUPS = 0x40030,
	POWER7_MARKED_MISSES = 0x20036,
	POWER7_SOURCE_UNIT = 0xd,
	PVR_POWER10 = 0x80,
};

#define MEMORY_COLUMNS (BIT(COL_ADDR) | BIT(COL_DATA_SRC) | BIT(COL_MMCRA))
#define IS_AMONG(code, ...)                               \
	is_among(code, (const uint64_t[]){ __VA_ARGS__ }, \
		 sizeof((const uint64_t[]){ __VA_ARGS__ }) / sizeof(uint64_t))

static bool is_among(uint64_t code, const uint64_t *codes, size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (codes[i] == code)
			return true;
	return false;
}

/* A file may lack the names of its PMUs. */
static bool is_of_pmu(const struct event *event, const char *prefix)
{
	return str_starts(*event->pmu ? event->pmu : event->name, prefix);
}

static bool has_own_code(const struct event *event)
{
	return event->type == PERF_TYPE_RAW || event->type >= PERF_TYPE_MAX;
}

/* The bits of an x86 event's config that select it; 0 for a generic event. */
static uint64_t x86_code(const struct event *event)
{
	return has_own_code(event) ? bit_field(event->config, 0, 16) : 0;
}

static uint64_t power_code(const struct event *event)
{
	return has_own_code(event) ? bit_field(event->config, 0, 20) : 0;
}

/* Whether `config` has IBS's bits. The kernel also serves precise core events with IBS. */
static bool has_ibs_config(const struct event *event)
{
	return is_of_pmu(event, "ibs_op") || (!*event->pmu && has_own_code(event) &&
					      !x86_code(event) && !is_of_pmu(event, "ibs_"));
}

enum sampler sampler_of(const struct machine *machine, const struct event *event)
{
	if (event->provenance != FROM_HARDWARE)
		return SAMPLER_OTHER;
	if (is_of_pmu(event, "ibs_op"))
		return SAMPLER_IBS;
	if (is_of_pmu(event, "arm_spe"))
		return SAMPLER_SPE;
	if (machine_amd_model(machine).family)
		return event->precise_ip || has_ibs_config(event) ? SAMPLER_IBS : SAMPLER_OTHER;
	if (str_starts(machine->arch, "ppc"))
		return SAMPLER_POWER;
	bool may_be_x86 = !*machine->arch || strstr(machine->arch, "86");
	return (*machine->cpuid ? str_starts(machine->cpuid, "GenuineIntel") : may_be_x86)
		       ? SAMPLER_INTEL
		       : SAMPLER_OTHER;
}

bool event_is_atom_stores(const struct machine *machine, const struct event *event)
{
	return x86_code(event) == ATOM_STORES && sampler_of(machine, event) == SAMPLER_INTEL;
}

uint64_t event_min_latency(const struct machine *machine, const struct event *event)
{
	enum sampler sampler = sampler_of(machine, event);
	if (sampler == SAMPLER_IBS && has_ibs_config(event))
		return bit_field(event->config1, 0, 12);
	return sampler == SAMPLER_SPE ? bit_field(event->config2, 0, 12) : event->min_latency;
}

static uint64_t ibs_filters(const struct machine *machine, const struct event *event)
{
	if (!has_ibs_config(event))
		return 0;
	/* On Zen 5 the kernel adds l3missonly to a threshold. */
	bool misses = event->config & BIT(IBS_L3_MISS_ONLY) ||
		      (event_min_latency(machine, event) &&
		       machine_amd_model(machine).family == ZEN5_FAMILY);
	return (misses ? BIT(SAMPLED_L3_MISSES) : 0) |
	       (event->config1 & BIT(IBS_STREAMING_STORES) ? BIT(SAMPLED_STREAMING_STORES) : 0);
}

/* config1 has the events that an operation needs, and config3 those that it must not have. To need
 * that it retired hides no access that the program made. */
static uint64_t spe_filters(const struct event *event)
{
	return (event->config1 & ~(uint64_t)SPE_RETIRED || event->config3
			? BIT(SAMPLED_BY_SPE_EVENTS)
			: 0) |
	       (event->config4 ? BIT(SAMPLED_BY_SPE_SOURCE) : 0);
}

static bool power_has_threshold(const struct machine *machine, const struct event *event)
{
	if (is_power7(machine) || !(power_code(event) & POWER_MARK))
		return false;
	uint64_t thresh_cmp = machine_power_version(machine) >= PVR_POWER10
				      ? bit_field(event->config1, 0, 18)
				      : bit_field(event->config, 40, 10);
	/* PM_THRESH_MET, PM_THRESH_NOT_MET, and PM_THRESH_EXC_32 to _4096. */
	return thresh_cmp || IS_AMONG(power_code(event), 0x101ec, 0x4016e, 0x201e6, 0x301e8,
				      0x401ea, 0x101e8, 0x201e8, 0x301ea, 0x401ec, 0x101e6);
}

static bool power_samples_an_outcome(const struct machine *machine, const struct event *event)
{
	uint64_t code = power_code(event);
	if (is_power7(machine))
		return code == POWER7_MARKED_MISSES || bit_field(code, 12, 4) == POWER7_SOURCE_UNIT;
	/* The others are the completions of marked instructions, groups, stores and loads. */
	return code & POWER_MARK &&
	       !IS_AMONG(code, POWER_MARKED_INSTRUCTIONS, 0x40130, 0x10134, 0x301e2, 0x34146);
}

static bool intel_samples_all(const struct event *event)
{
	/* The last are all retired loads, all stores, and both. */
	return IS_AMONG(x86_code(event), NEHALEM_LOADS, CORE_LOADS, CORE_STORES, ATOM_LOADS,
			ATOM_STORES, 0x81d0, 0x82d0, 0x83d0, 0x87d0);
}

/* Retired accesses that missed the TLB, were locked or were split; retired loads by the level that
 * served them; and off-core responses. */
static bool intel_samples_an_outcome(const struct event *event)
{
	return IS_AMONG(bit_field(x86_code(event), 0, 8), INTEL_RETIRED_ACCESSES, 0xd1, 0xd2, 0xd3,
			0xd4, 0xd6, 0xb7, 0xbb, 0x2a, 0x2b);
}

static bool samples_an_outcome(const struct machine *machine, const struct event *event)
{
	if (event->type == PERF_TYPE_HARDWARE)
		return IS_AMONG(bit_field(event->config, 0, 32), PERF_COUNT_HW_CACHE_MISSES,
				PERF_COUNT_HW_CACHE_REFERENCES);
	if (event->type == PERF_TYPE_HW_CACHE) {
		uint64_t cache = bit_field(event->config, 0, 8);
		bool missed = bit_field(event->config, 16, 8) == PERF_COUNT_HW_CACHE_RESULT_MISS;
		return IS_AMONG(cache, PERF_COUNT_HW_CACHE_LL, PERF_COUNT_HW_CACHE_NODE) ||
		       (missed &&
			IS_AMONG(cache, PERF_COUNT_HW_CACHE_L1D, PERF_COUNT_HW_CACHE_DTLB));
	}
	enum sampler sampler = sampler_of(machine, event);
	if (sampler == SAMPLER_POWER)
		return power_samples_an_outcome(machine, event);
	if (sampler == SAMPLER_INTEL && intel_samples_all(event))
		return false;
	return (sampler == SAMPLER_INTEL && intel_samples_an_outcome(event)) ||
	       (strcasestr(event->name, "miss") && !strcasestr(event->name, "br"));
}

uint64_t event_sample_filters(const struct machine *machine, const struct event *event)
{
	enum sampler sampler = sampler_of(machine, event);
	bool slow = event_min_latency(machine, event) >= L1_LATENCY;
	if (sampler == SAMPLER_SPE)
		return (slow ? BIT(SAMPLED_SLOW_OPERATIONS) : 0) | spe_filters(event);
	uint64_t filters = slow ? BIT(SAMPLED_SLOW_LOADS) : 0;
	if (sampler == SAMPLER_IBS)
		return filters | ibs_filters(machine, event);
	if (sampler == SAMPLER_POWER && power_has_threshold(machine, event))
		return BIT(SAMPLED_BY_THRESHOLD);
	bool of_accesses = event->precise_ip || event->columns & MEMORY_COLUMNS;
	if (event->provenance == FROM_HARDWARE && of_accesses && samples_an_outcome(machine, event))
		filters |= BIT(SAMPLED_BY_OUTCOME);
	return filters;
}

static enum period_unit software_unit(const struct event *event)
{
	if (event->type != PERF_TYPE_SOFTWARE)
		return event->type == PERF_TYPE_BREAKPOINT ? PERIOD_ACCESSES : PERIOD_EVENTS;
	if (IS_AMONG(event->config, PERF_COUNT_SW_CPU_CLOCK, PERF_COUNT_SW_TASK_CLOCK))
		return PERIOD_NANOSECONDS;
	return IS_AMONG(event->config, PERF_COUNT_SW_PAGE_FAULTS, PERF_COUNT_SW_PAGE_FAULTS_MIN,
			PERF_COUNT_SW_PAGE_FAULTS_MAJ, PERF_COUNT_SW_ALIGNMENT_FAULTS)
		       ? PERIOD_ACCESSES
		       : PERIOD_EVENTS;
}

/* An operation that a filter rejects starts the count again, from a few operations. What is then
 * given as the period is not how many there were. */
static enum period_unit ibs_unit(const struct machine *machine, const struct event *event)
{
	bool operations = has_ibs_config(event) ? event->config & BIT(IBS_COUNT_OPERATIONS)
						: x86_code(event) == AMD_OPERATIONS;
	return !operations			      ? PERIOD_CYCLES
	       : event_sample_filters(machine, event) ? PERIOD_EVENTS
						      : PERIOD_OPERATIONS;
}

static bool counts_cycles(const struct machine *machine, const struct event *event)
{
	if (event->type == PERF_TYPE_HARDWARE)
		return IS_AMONG(bit_field(event->config, 0, 32), PERF_COUNT_HW_CPU_CYCLES,
				PERF_COUNT_HW_BUS_CYCLES, PERF_COUNT_HW_STALLED_CYCLES_FRONTEND,
				PERF_COUNT_HW_STALLED_CYCLES_BACKEND, PERF_COUNT_HW_REF_CPU_CYCLES);
	enum sampler sampler = sampler_of(machine, event);
	return strcasestr(event->name, "cycles") ||
	       (sampler == SAMPLER_INTEL &&
		IS_AMONG(x86_code(event), INTEL_CYCLES, INTEL_REFERENCE_CYCLES)) ||
	       (machine_amd_model(machine).family && x86_code(event) == AMD_CYCLES) ||
	       (sampler == SAMPLER_POWER &&
		(strcasestr(event->name, "_cyc") ||
		 IS_AMONG(power_code(event), POWER_CYCLES, POWER_RUN_CYCLES)));
}

enum period_unit event_period_unit(const struct machine *machine, const struct event *event)
{
	if (event->provenance == FROM_SOFTWARE)
		return software_unit(event);
	enum sampler sampler = sampler_of(machine, event);
	if (sampler == SAMPLER_IBS)
		return ibs_unit(machine, event);
	/* SPE counts operations, but only its loads and stores become samples. */
	if (event->provenance == FROM_SIMULATOR || sampler == SAMPLER_SPE ||
	    (sampler == SAMPLER_INTEL && intel_samples_all(event)))
		return PERIOD_ACCESSES;
	if (event->provenance == FROM_HARDWARE && counts_cycles(machine, event))
		return PERIOD_CYCLES;
	if (event->provenance == FROM_HARDWARE && samples_an_outcome(machine, event))
		return PERIOD_ACCESSES;
	if (sampler == SAMPLER_POWER && has_own_code(event) &&
	    IS_AMONG(event->config, POWER_MARKED_INSTRUCTIONS, POWER7_MARKED_GROUPS))
		return PERIOD_OPERATIONS;
	bool instructions =
		(event->provenance == FROM_HARDWARE && event->type == PERF_TYPE_HARDWARE) ||
		(sampler == SAMPLER_INTEL && x86_code(event) == X86_INSTRUCTIONS);
	return event->columns & MEMORY_COLUMNS && !instructions ? PERIOD_ACCESSES : PERIOD_EVENTS;
}

const char *period_unit_name(enum period_unit unit)
{
	static const char *const names[] = {
		[PERIOD_ACCESSES] = "accesses", [PERIOD_OPERATIONS] = "operations",
		[PERIOD_CYCLES] = "cycles",	[PERIOD_NANOSECONDS] = "nanoseconds",
		[PERIOD_EVENTS] = "events",
	};
	return names[unit];
}

const char *sample_filter_name(enum sample_filter filter)
{
	static const char *const names[SAMPLE_FILTERS] = {
		[SAMPLED_SLOW_LOADS] = "ldlat",
		[SAMPLED_SLOW_OPERATIONS] = "min_latency",
		[SAMPLED_L3_MISSES] = "l3missonly",
		[SAMPLED_STREAMING_STORES] = "strmst",
		[SAMPLED_BY_SPE_EVENTS] = "event_filter",
		[SAMPLED_BY_SPE_SOURCE] = "data_src_filter",
		[SAMPLED_BY_THRESHOLD] = "threshold",
		[SAMPLED_BY_OUTCOME] = "one kind of access",
	};
	return names[filter];
}
