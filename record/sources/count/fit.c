#include "record/sources/count/fit.h"

#include "base/parse.h"

#define GENERAL(count) (BIT(count) - 1)
#define FIXED(number) BIT(FIRST_FIXED + (number))

enum { FIRST_FIXED = 32, COUNTERS = 64 };
enum { X86_INSTRUCTIONS = 0xc0, X86_CYCLES = 0x3c, X86_REF_CYCLES = 0x300, X86_SLOTS = 0x400 };
enum { POWER_RUN_INSTRUCTIONS = 0x400fa, POWER_RUN_CYCLES = 0x200f4, ARM_CYCLES = 0x11 };

/* 0 if the catalogue does not say. */
static uint64_t listed_counters(const struct event_entry *entry)
{
	const char *text = entry ? entry->counters : "";
	if (!strncasecmp(text, "fixed", strlen("fixed")))
		return FIXED(strtoul(text + strcspn(text, "0123456789"), NULL, 10) % FIRST_FIXED);
	SCOPED(u64_vec_deinit) u64_vec numbers = { 0 };
	uint64_t mask = 0;
	if (parse_ranges(text, &numbers))
		vec_for_each(number, &numbers)
			mask |= *number < COUNTERS ? BIT(*number) : 0;
	return mask;
}

/* All that the catalogue's events use; else as few as any CPU of the vendor has. */
static uint64_t x86_general(const struct count_plan *plan, const struct sysfs_pmu *pmu)
{
	uint64_t mask = GENERAL(plan->host.cpu.vendor == CPU_AMD ? 6 : 4);
	vec_for_each(entry, &plan->catalog->events)
		if (*entry->counters && pmu_name_matches(entry->pmu, pmu->name))
			mask |= listed_counters(entry) & GENERAL(FIRST_FIXED);
	return mask;
}

static bool is_generic(const struct perf_event_attr *attr, uint32_t config)
{
	return attr->type == PERF_TYPE_HARDWARE && (uint32_t)attr->config == config;
}

static bool is_raw(const struct counted *counted, uint64_t config)
{
	return counted->event.attr.type == counted->pmu->type &&
	       counted->event.attr.config == config;
}

static uint64_t x86_cycles(const struct count_plan *plan, const struct sysfs_pmu *pmu)
{
	return x86_general(plan, pmu) | (plan->host.cpu.vendor == CPU_AMD ? 0 : FIXED(1));
}

static uint64_t x86_counters(const struct count_plan *plan, uint64_t listed,
			     struct counted *counted)
{
	const struct perf_event_attr *attr = &counted->event.attr;
	const struct sysfs_pmu *pmu = counted->pmu;
	if (plan->host.cpu.vendor == CPU_AMD)
		return x86_general(plan, pmu);
	if (is_generic(attr, PERF_COUNT_HW_CPU_CYCLES) || is_raw(counted, X86_CYCLES))
		return x86_cycles(plan, pmu);
	if (is_generic(attr, PERF_COUNT_HW_INSTRUCTIONS) || is_raw(counted, X86_INSTRUCTIONS))
		return x86_general(plan, pmu) | FIXED(0);
	if (is_generic(attr, PERF_COUNT_HW_REF_CPU_CYCLES) || is_raw(counted, X86_REF_CYCLES))
		return FIXED(2);
	/* The topdown-* events are event 0 with a umask from 0x80: fields of one register. */
	bool has_slots = sysfs_lookup(&pmu->aliases, "slots");
	counted->is_slots = has_slots && is_raw(counted, X86_SLOTS);
	counted->needs_slots = has_slots && attr->type == pmu->type &&
			       (attr->config & ~UINT64_C(0x0f00)) == 0x8000;
	if (counted->is_slots || counted->needs_slots)
		return counted->is_slots ? FIXED(3) : 0;
	return listed ?: x86_general(plan, pmu);
}

/* Bits 19:16 name the PMC. The kernel moves two events to PMC5 and PMC6, which count no others. */
static uint64_t power_counters(const struct counted *counted)
{
	const struct perf_event_attr *attr = &counted->event.attr;
	uint64_t pmc = attr->type == counted->pmu->type ? bit_field(attr->config, 16, 4) : 0;
	return (pmc ? BIT(pmc - 1) : GENERAL(4)) |
	       (is_raw(counted, POWER_RUN_INSTRUCTIONS) ? BIT(4) : 0) |
	       (is_raw(counted, POWER_RUN_CYCLES) ? BIT(5) : 0);
}

static bool is_x86_core(const struct sysfs_pmu *pmu)
{
	return pmu && pmu->core && sysfs_has_term(pmu, "umask");
}

static uint64_t find_counters(const struct count_plan *plan, uint64_t listed,
			      struct counted *counted)
{
	const struct sysfs_pmu *pmu = counted->pmu;
	const struct perf_event_attr *attr = &counted->event.attr;
	if (!pmu)
		return 0;
	if (str_starts(pmu->name, "imx8_ddr"))
		return bit_field(attr->config, 0, 8) ? GENERAL(3) : FIXED(0);
	if (!pmu->core)
		return listed ?: GENERAL(4);
	if (is_x86_core(pmu))
		return x86_counters(plan, listed, counted);
	if (plan->host.cpu.vendor == CPU_POWER || str_starts(plan->catalog->model, "power"))
		return power_counters(counted);
	bool cycles = is_generic(attr, PERF_COUNT_HW_CPU_CYCLES) || is_raw(counted, ARM_CYCLES);
	return GENERAL(6) | (cycles ? FIXED(0) : 0);
}

void fit_classify(const struct count_plan *plan, const struct event_entry *entry,
		  struct counted *counted)
{
	counted->counters = find_counters(plan, listed_counters(entry), counted);
}

struct assignment {
	uint64_t holder[COUNTERS]; /* the counters that each one's holder could take; 0 if free */
	uint64_t tried;
};

/* Gives an event one of its counters, moving others where that helps. */
// NOLINTNEXTLINE(misc-no-recursion): each call tries another of the 64 counters
static bool assign(struct assignment *assignment, uint64_t counters)
{
	bits_for_each(counter, counters) {
		if (assignment->tried & BIT(counter))
			continue;
		assignment->tried |= BIT(counter);
		if (!assignment->holder[counter] ||
		    assign(assignment, assignment->holder[counter])) {
			assignment->holder[counter] = counters;
			return true;
		}
	}
	return false;
}

bool fit_together(const struct count_plan *plan, const counted_vec *events)
{
	struct assignment assignment = { 0 };
	const struct sysfs_pmu *pmu = events->len ? events->at[0].pmu : NULL;
	/* The watchdog is pinned, and so is placed first: on the fixed counter, if there is one. */
	if (plan->watchdog && is_x86_core(pmu))
		assign(&assignment, plan->host.cpu.vendor == CPU_AMD ? GENERAL(6) : FIXED(1));
	vec_for_each(event, events) {
		assignment.tried = 0;
		if (event->counters && !assign(&assignment, event->counters))
			return false;
	}
	return true;
}
