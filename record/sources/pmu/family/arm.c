/* Arm's Statistical Profiling Extension: it picks one operation in each period, and writes packets
 * about those that pass its filters to an AUX area. */
#include "record/sources/pmu/family/family.h"

/* The period counts operations of all kinds, so this is some 10,000 accesses a second. */
enum { DEFAULT_PERIOD = 1 << 17, PERIOD_STEP = 256, MOST_LATENCY = 0xfff };

static bool owns(const struct sysfs *host UNUSED, const struct sysfs_pmu *pmu)
{
	return str_starts(pmu->name, "arm_spe");
}

/* Jitter keeps the period from falling in step with a loop. */
static void choose(const struct planning *planning, const struct sysfs_pmu *pmu, str_vec *events)
{
	family_add(planning, pmu,
		   arena_printf(&planning->plan->arena, "ts_enable=1%s%s%s",
				sysfs_has_term(pmu, "jitter") ? ",jitter=1" : "",
				family_wants(planning, ACCESS_LOAD) ? ",load_filter=1" : "",
				family_wants(planning, ACCESS_STORE) ? ",store_filter=1" : ""),
		   events);
}

static struct error *adjust_fields(const struct planning *planning, struct draft *draft)
{
	struct perf_event_attr *attr = &draft->event.attr;
	if (attr->sample_type & PERF_SAMPLE_CALLCHAIN)
		notes_add(&planning->plan->notes, "SPE records no callers: -g has no effect on it");
	if (attr->sample_type & SAMPLE_DATA_PAGE_SIZE)
		notes_add(&planning->plan->notes,
			  "SPE records no page sizes: --data-page-size has no effect on it");
	attr->sample_type &= ~(PERF_SAMPLE_CALLCHAIN | SAMPLE_DATA_PAGE_SIZE);
	/* Samples find their task and their mappings by time. */
	TRY(sysfs_set_term(draft->pmu, "ts_enable", 1, attr));
	if (planning->sampling->phys_data)
		TRY(sysfs_set_term(draft->pmu, "pa_enable", 1, attr));
	if (sysfs_get_term(draft->pmu, "pa_enable", attr))
		attr->sample_type |= PERF_SAMPLE_PHYS_ADDR;
	draft->event.optional_fields &= ~PERF_SAMPLE_PHYS_ADDR;
	return NULL;
}

static struct error *adjust(const struct planning *planning, struct draft *draft)
{
	struct perf_event_attr *attr = &draft->event.attr;
	const struct sysfs_pmu *pmu = draft->pmu;
	if (attr->freq)
		return error_new(ERR_USAGE,
				 "SPE cannot sample at a frequency: give a period with -c, not -F");
	if (!attr->sample_period)
		attr->sample_period = DEFAULT_PERIOD;
	family_round_period(planning, draft, sysfs_capability(pmu, "min_interval", PERIOD_STEP),
			    PERIOD_STEP);
	draft->event.aux = true;
	draft->event.known_events = sysfs_capability(pmu, "event_filter", 0);
	draft->types = (sysfs_get_term(pmu, "load_filter", attr) ? ACCESS_LOAD : 0) |
		       (sysfs_get_term(pmu, "store_filter", attr) ? ACCESS_STORE : 0);
	TRY(adjust_fields(planning, draft));
	return family_set_latency(planning, draft, "min_latency", 1, MOST_LATENCY);
}

const struct family arm_family = {
	.name = "Arm SPE", .owns = owns, .choose = choose, .adjust = adjust
};
