#include "decode/level/sampling.h"

#include <linux/perf_event.h>

enum { L1_LATENCY = 4 }; /* a threshold below this hides no load */

/* Intel's codes are the umask and the event. */
enum {
	NEHALEM_LOADS = 0x100b,
	CORE_LOADS = 0x01cd,
	CORE_STORES = 0x02cd,
	ATOM_LOADS = 0x05d0,
	ATOM_STORES = 0x06d0,
	INTEL_INSTRUCTIONS = 0x00c0,
	INTEL_CYCLES = 0x003c,
	INTEL_REFERENCE_CYCLES = 0x0300,
	INTEL_RETIRED_ACCESSES = 0xd0,
};
enum { AMD_CYCLES = 0x76, AMD_OPERATIONS = 0xc1, ZEN3_FAMILY = 0x19, ZEN5_FAMILY = 0x1a };
enum { LAST_MODEL_WITH_ERRATUM = 0xf };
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
};
enum { PVR_POWER7 = 0x3f, PVR_POWER7_PLUS = 0x4a, PVR_POWER10 = 0x80 };

/* What took an event's samples. */
struct cpu {
	enum sampler sampler;
	uint64_t amd_family, amd_model; /* 0 for another vendor's. Hygon's count as AMD's. */
	uint64_t power_version;		/* the upper half of the PVR */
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

/* The bits of an Intel or AMD event's config that select it; 0 for a generic event. */
static uint64_t select_code(const struct event *event)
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
					      !select_code(event) && !is_of_pmu(event, "ibs_"));
}

/* The cpuid is "AuthenticAMD,25,17,1", or the PVR's halves in decimal, "63,513", or as newer
 * versions of perf write that, "0x003f0201". */
static struct cpu cpu_of(const struct machine *machine, const struct event *event)
{
	const char *id = machine->cpuid;
	struct cpu cpu = { .sampler = arch_of(machine)->sampler };
	if (str_starts(id, "AuthenticAMD,") || str_starts(id, "HygonGenuine,")) {
		char *rest;
		cpu.amd_family = strtoull(strchr(id, ',') + 1, &rest, 10);
		cpu.amd_model = *rest == ',' ? strtoull(rest + 1, NULL, 10) : 0;
		cpu.sampler =
			event->precise_ip || has_ibs_config(event) ? SAMPLER_IBS : SAMPLER_OTHER;
	} else if (cpu.sampler == SAMPLER_POWER) {
		cpu.power_version = str_starts(id, "0x") ? strtoull(id, NULL, 16) >> 16
							 : strtoull(id, NULL, 10);
	} else if (*id) {
		cpu.sampler = str_starts(id, "GenuineIntel") ? SAMPLER_INTEL : SAMPLER_OTHER;
	}
	if (event->provenance != FROM_HARDWARE)
		cpu.sampler = SAMPLER_OTHER;
	else if (is_of_pmu(event, "ibs_op"))
		cpu.sampler = SAMPLER_IBS;
	else if (is_of_pmu(event, "arm_spe"))
		cpu.sampler = SAMPLER_SPE;
	return cpu;
}

static bool is_power7(struct cpu cpu)
{
	return cpu.power_version == PVR_POWER7 || cpu.power_version == PVR_POWER7_PLUS;
}

enum dialect event_dialect(const struct machine *machine, const struct event *event)
{
	struct cpu cpu = cpu_of(machine, event);
	if (cpu.sampler == SAMPLER_INTEL && select_code(event) == ATOM_STORES)
		return DIALECT_ATOM_STORES;
	if (cpu.sampler != SAMPLER_IBS)
		return is_power7(cpu) ? DIALECT_POWER7 : DIALECT_COMMON;
	bool has_erratum =
		cpu.amd_family == ZEN3_FAMILY && cpu.amd_model <= LAST_MODEL_WITH_ERRATUM;
	return !cpu.amd_family || has_erratum ? DIALECT_IBS_L2_UNSURE : DIALECT_IBS;
}

static uint64_t min_latency_of(struct cpu cpu, const struct event *event)
{
	if (cpu.sampler == SAMPLER_IBS && has_ibs_config(event))
		return bit_field(event->config1, 0, 12);
	return cpu.sampler == SAMPLER_SPE ? bit_field(event->config2, 0, 12) : event->min_latency;
}

static uint64_t ibs_filters(struct cpu cpu, const struct event *event)
{
	if (!has_ibs_config(event))
		return 0;
	/* On Zen 5 the kernel adds l3missonly to a threshold. */
	bool misses = event->config & BIT(IBS_L3_MISS_ONLY) ||
		      (min_latency_of(cpu, event) && cpu.amd_family == ZEN5_FAMILY);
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

static bool power_has_threshold(struct cpu cpu, const struct event *event)
{
	if (is_power7(cpu) || !(power_code(event) & POWER_MARK))
		return false;
	uint64_t thresh_cmp = cpu.power_version >= PVR_POWER10 ? bit_field(event->config1, 0, 18)
							       : bit_field(event->config, 40, 10);
	/* PM_THRESH_MET, PM_THRESH_NOT_MET, and PM_THRESH_EXC_32 to _4096. */
	return thresh_cmp || IS_AMONG(power_code(event), 0x101ec, 0x4016e, 0x201e6, 0x301e8,
				      0x401ea, 0x101e8, 0x201e8, 0x301ea, 0x401ec, 0x101e6);
}

static bool power_samples_an_outcome(struct cpu cpu, const struct event *event)
{
	uint64_t code = power_code(event);
	if (is_power7(cpu))
		return code == POWER7_MARKED_MISSES || bit_field(code, 12, 4) == POWER7_SOURCE_UNIT;
	/* The others are the completions of marked instructions, groups, stores and loads. */
	return code & POWER_MARK &&
	       !IS_AMONG(code, POWER_MARKED_INSTRUCTIONS, 0x40130, 0x10134, 0x301e2, 0x34146);
}

static bool intel_samples_all(const struct event *event)
{
	/* The last are all retired loads, all stores, and both. */
	return IS_AMONG(select_code(event), NEHALEM_LOADS, CORE_LOADS, CORE_STORES, ATOM_LOADS,
			ATOM_STORES, 0x81d0, 0x82d0, 0x83d0, 0x87d0);
}

/* Retired accesses that missed the TLB, were locked or were split; retired loads by the level that
 * served them; and off-core responses. */
static bool intel_samples_an_outcome(const struct event *event)
{
	return IS_AMONG(bit_field(select_code(event), 0, 8), INTEL_RETIRED_ACCESSES, 0xd1, 0xd2,
			0xd3, 0xd4, 0xd6, 0xb7, 0xbb, 0x2a, 0x2b);
}

static bool samples_an_outcome(struct cpu cpu, const struct event *event)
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
	if (cpu.sampler == SAMPLER_POWER)
		return power_samples_an_outcome(cpu, event);
	if (cpu.sampler == SAMPLER_INTEL && intel_samples_all(event))
		return false;
	return (cpu.sampler == SAMPLER_INTEL && intel_samples_an_outcome(event)) ||
	       (strcasestr(event->name, "miss") && !strcasestr(event->name, "br"));
}

static uint64_t filters_of(struct cpu cpu, const struct event *event)
{
	bool slow = min_latency_of(cpu, event) >= L1_LATENCY;
	if (cpu.sampler == SAMPLER_SPE)
		return (slow ? BIT(SAMPLED_SLOW_OPERATIONS) : 0) | spe_filters(event);
	uint64_t filters = slow ? BIT(SAMPLED_SLOW_LOADS) : 0;
	if (cpu.sampler == SAMPLER_IBS)
		return filters | ibs_filters(cpu, event);
	if (cpu.sampler == SAMPLER_POWER && power_has_threshold(cpu, event))
		return BIT(SAMPLED_BY_THRESHOLD);
	bool of_accesses = event->precise_ip || event->columns & MEMORY_COLUMNS;
	if (event->provenance == FROM_HARDWARE && of_accesses && samples_an_outcome(cpu, event))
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
static enum period_unit ibs_unit(struct cpu cpu, const struct event *event)
{
	bool operations = has_ibs_config(event) ? event->config & BIT(IBS_COUNT_OPERATIONS)
						: select_code(event) == AMD_OPERATIONS;
	return !operations		? PERIOD_CYCLES
	       : filters_of(cpu, event) ? PERIOD_EVENTS
					: PERIOD_OPERATIONS;
}

static bool counts_cycles(struct cpu cpu, const struct event *event)
{
	if (event->type == PERF_TYPE_HARDWARE)
		return IS_AMONG(bit_field(event->config, 0, 32), PERF_COUNT_HW_CPU_CYCLES,
				PERF_COUNT_HW_BUS_CYCLES, PERF_COUNT_HW_STALLED_CYCLES_FRONTEND,
				PERF_COUNT_HW_STALLED_CYCLES_BACKEND, PERF_COUNT_HW_REF_CPU_CYCLES);
	return strcasestr(event->name, "cycles") ||
	       (cpu.sampler == SAMPLER_INTEL &&
		IS_AMONG(select_code(event), INTEL_CYCLES, INTEL_REFERENCE_CYCLES)) ||
	       (cpu.amd_family && select_code(event) == AMD_CYCLES) ||
	       (cpu.sampler == SAMPLER_POWER &&
		(strcasestr(event->name, "_cyc") ||
		 IS_AMONG(power_code(event), POWER_CYCLES, POWER_RUN_CYCLES)));
}

static enum period_unit unit_of(struct cpu cpu, const struct event *event)
{
	if (event->provenance == FROM_SOFTWARE || event->provenance == FROM_TIMER)
		return software_unit(event);
	if (cpu.sampler == SAMPLER_IBS)
		return ibs_unit(cpu, event);
	/* SPE counts operations, but only its loads and stores become samples. */
	if (event->provenance == FROM_SIMULATOR || cpu.sampler == SAMPLER_SPE ||
	    (cpu.sampler == SAMPLER_INTEL && intel_samples_all(event)))
		return PERIOD_ACCESSES;
	if (event->provenance == FROM_HARDWARE && counts_cycles(cpu, event))
		return PERIOD_CYCLES;
	if (event->provenance == FROM_HARDWARE && samples_an_outcome(cpu, event))
		return PERIOD_ACCESSES;
	if (cpu.sampler == SAMPLER_POWER && has_own_code(event) &&
	    IS_AMONG(event->config, POWER_MARKED_INSTRUCTIONS, POWER7_MARKED_GROUPS))
		return PERIOD_OPERATIONS;
	bool instructions =
		(event->provenance == FROM_HARDWARE && event->type == PERF_TYPE_HARDWARE) ||
		(cpu.sampler == SAMPLER_INTEL && select_code(event) == INTEL_INSTRUCTIONS);
	return event->columns & MEMORY_COLUMNS && !instructions ? PERIOD_ACCESSES : PERIOD_EVENTS;
}

struct event_sampling event_sampling(const struct machine *machine, const struct event *event)
{
	struct cpu cpu = cpu_of(machine, event);
	return (struct event_sampling){ cpu.sampler, unit_of(cpu, event), filters_of(cpu, event),
					min_latency_of(cpu, event) };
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
