/* Intel PEBS: one event for loads slower than a threshold, and on most cores one for stores. Each
 * kind of core in a hybrid CPU is a PMU of its own, with its own codes. */
#include <errno.h>
#include <inttypes.h>

#include "record/sources/pmu/family/family.h"

enum { DEFAULT_LDLAT = 30, LEAST_LDLAT = 3, MOST_LDLAT = 0xffff };
/* The event and umask bits of config, by which the kernel too knows these events. */
enum { SELECTOR = 0xffff };
enum model {
	SANDY_BRIDGE = 0x2a,
	SANDY_BRIDGE_EP = 0x2d,
	IVY_BRIDGE = 0x3a,
	IVY_BRIDGE_EP = 0x3e,
	GRANITE_RAPIDS = 0xad,
	GRANITE_RAPIDS_D = 0xae,
	ALDER_LAKE_N = 0xbe,
};

static bool is_model(const struct sysfs *host, enum model model)
{
	return host->cpu.vendor == CPU_INTEL && host->cpu.family == 6 && host->cpu.model == model;
}

static bool has(const struct sysfs_pmu *pmu, const char *alias)
{
	return sysfs_lookup(&pmu->aliases, alias) != NULL;
}

static bool has_memory_events(const struct sysfs_pmu *pmu)
{
	return str_starts(pmu->name, "cpu") && (has(pmu, "mem-loads") || has(pmu, "mem-stores"));
}

void intel_probe_pebs(struct sysfs *host, event_open_fn *open_event)
{
	vec_for_each(pmu, &host->pmus) {
		struct perf_event_attr attr;
		if (!has_memory_events(pmu) || !sysfs_has_term(pmu, "ldlat") ||
		    !encode_alias(pmu, "mem-loads", &attr))
			continue;
		attr.size = sizeof(attr);
		attr.disabled = attr.exclude_kernel = attr.exclude_hv = 1;
		SCOPED(close_fd) int fd = open_event(&attr, 0, -1, -1);
		pmu->lacks_threshold = fd < 0 && errno == ENXIO;
		if (fd >= 0 || pmu->lacks_threshold)
			pmu->max_precise = sysfs_capability(pmu, "max_precise", MOST_PRECISE);
		else if (!pmu->max_precise)
			pmu->max_precise = MOST_PRECISE;
	}
}

/* A hypervisor may pass the counters through, but not PEBS. */
static bool owns(const struct sysfs *host UNUSED, const struct sysfs_pmu *pmu)
{
	return has_memory_events(pmu) && pmu->max_precise;
}

/* KVM passes PEBS through without the threshold's register, and without the part of a record that
 * tells of memory. The store event then opens, but has nothing to say. */
static const char *why_no_levels(const struct sysfs *host UNUSED, const struct sysfs_pmu *pmu)
{
	return pmu->lacks_threshold
		       ? "the hypervisor's PEBS gives no levels, data addresses or latencies"
		       : NULL;
}

static void choose(const struct planning *planning, const struct sysfs_pmu *pmu, str_vec *events)
{
	struct plan *plan = planning->plan;
	/* A threshold out of range is left for adjust() to refuse. */
	uint64_t ldlat = MIN(planning->sampling->ldlat ?: DEFAULT_LDLAT, MOST_LDLAT);
	if (family_wants(planning, ACCESS_LOAD)) {
		if (!has(pmu, "mem-loads"))
			notes_add(&plan->notes, "%s has no load event: loads are not sampled",
				  pmu->name);
		else if (sysfs_has_term(pmu, "ldlat"))
			family_add(planning, pmu,
				   arena_printf(&plan->arena, "mem-loads,ldlat=%" PRIu64, ldlat),
				   events);
		else
			family_add(planning, pmu, "mem-loads", events);
	}
	if (family_wants(planning, ACCESS_STORE)) {
		if (has(pmu, "mem-stores"))
			family_add(planning, pmu, "mem-stores", events);
		else
			notes_add(&plan->notes, "%s has no store event: only loads can be sampled",
				  pmu->name);
	}
	/* Both events need counter 3 there. */
	const struct sysfs *host = planning->host;
	if (is_model(host, SANDY_BRIDGE) || is_model(host, SANDY_BRIDGE_EP) ||
	    is_model(host, IVY_BRIDGE) || is_model(host, IVY_BRIDGE_EP))
		family_note_turns(planning);
}

static bool selects(const struct draft *draft, const char *alias)
{
	struct perf_event_attr attr = draft->event.attr;
	attr.config &= SELECTOR;
	return encode_is_alias(draft->pmu, alias, &attr);
}

/* Level 3 means counter 0. From Golden Cove on, the load event cannot use that one. On Gracemont,
 * the other core of the CPUs that have mem-loads-aux, it would take turns there with the stores. */
static bool loads_avoid_level_3(const struct sysfs *host, const struct sysfs_pmu *pmu)
{
	vec_for_each(any, &host->pmus)
		if (has(any, "mem-loads-aux"))
			return true;
	return str_eq(pmu->name, "cpu_core") || is_model(host, GRANITE_RAPIDS) ||
	       is_model(host, GRANITE_RAPIDS_D) || is_model(host, ALDER_LAKE_N);
}

static struct error *adjust(const struct planning *planning, struct draft *draft)
{
	struct planned_event *event = &draft->event;
	const struct sysfs_pmu *pmu = draft->pmu;
	bool loads = selects(draft, "mem-loads"), stores = selects(draft, "mem-stores");
	draft->types = loads || selects(draft, "mem-loads-aux") ? ACCESS_LOAD
		       : stores					? ACCESS_STORE
								: 0;
	/* Without PEBS these give no address and no source. */
	bool has_address = loads || stores || (draft->entry && draft->entry->has_address);
	if (has_address && !event->attr.precise_ip)
		event->precise_ladder = true;
	if (event->precise_ladder) {
		bool capped = loads && loads_avoid_level_3(planning->host, pmu);
		event->attr.precise_ip = MIN(pmu->max_precise, (uint64_t)MOST_PRECISE - capped);
		event->least_precise = loads || stores;
	}
	family_keep_pebs_from_guests(&event->attr);
	if (loads && has(pmu, "mem-loads-aux"))
		draft->helper = "mem-loads-aux";
	if (!loads || !sysfs_has_term(pmu, "ldlat"))
		return NULL;
	return family_set_latency(planning, draft, "ldlat", LEAST_LDLAT, MOST_LDLAT);
}

const struct family intel_family = { .name = "Intel PEBS",
				     .owns = owns,
				     .why_no_levels = why_no_levels,
				     .choose = choose,
				     .adjust = adjust };
