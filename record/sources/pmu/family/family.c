#include "record/sources/pmu/family/family.h"

#include <inttypes.h>

/* POWER comes before Intel, since both call their event cpu/mem-loads/. */
static const struct family *const families[] = {
	&power7_family, &power_family, &intel_family, &amd_family, &arm_family,
};

struct error *family_read_host(const struct machine_options *machine, struct sysfs *host)
{
	TRY(sysfs_read(machine, host));
	if (str_eq(host->root, "/sys"))
		intel_probe_pebs(host, kernel_event_open);
	return NULL;
}

const struct family *family_of(const struct sysfs *host, const struct sysfs_pmu *pmu)
{
	for (size_t i = 0; pmu && i < ARRAY_LEN(families); i++)
		// NOLINTNEXTLINE(clang-analyzer-core.NullDereference): the table holds no NULL
		if (families[i]->owns(host, pmu))
			return families[i];
	return NULL;
}

const char *family_why_none(const struct sysfs *host)
{
	vec_for_each(pmu, &host->pmus)
		if (family_of(host, pmu))
			return NULL;
	vec_for_each(pmu, &host->offline)
		if (family_of(host, pmu))
			return "the PMU that samples memory accesses has no CPU online";
	return host->cores
		       ? "this machine's PMU cannot sample memory accesses (no PEBS, IBS or SPE)"
		       : "this machine has no PMU to sample memory accesses (usual in a VM)";
}

const char *family_why_no_levels(const struct sysfs *host, const struct sysfs_pmu *pmu)
{
	const struct family *family = family_of(host, pmu);
	return family && family->why_no_levels ? family->why_no_levels(host, pmu) : NULL;
}

void family_add(const struct planning *planning, const struct sysfs_pmu *pmu, const char *terms,
		str_vec *events)
{
	vec_push(events, arena_printf(&planning->plan->arena, "%s/%s/", pmu->name, terms));
}

void family_note_turns(const struct planning *planning)
{
	if (family_wants(planning, ACCESS_LOAD) && family_wants(planning, ACCESS_STORE))
		notes_add(&planning->plan->notes,
			  "loads and stores take turns on one counter; "
			  "-t load or -t store samples one kind all the time");
}

void family_keep_pebs_from_guests(struct perf_event_attr *attr)
{
	if (attr->precise_ip && !attr->exclude_host)
		attr->exclude_guest = 1;
}

struct error *family_set_latency(const struct planning *planning, struct draft *draft,
				 const char *term, uint64_t least, uint64_t most)
{
	uint64_t asked = planning->sampling->ldlat;
	if (asked && (asked < least || asked > most))
		return error_new(ERR_USAGE,
				 "--ldlat %" PRIu64 " is out of this CPU's range, %" PRIu64
				 " to %" PRIu64 " cycles",
				 asked, least, most);
	if (asked && !draft->latency_chosen)
		TRY(sysfs_set_term(draft->pmu, term, asked, &draft->event.attr));
	draft->event.min_latency = sysfs_get_term(draft->pmu, term, &draft->event.attr);
	draft->takes_ldlat = draft->event.min_latency == asked;
	return NULL;
}

void family_round_period(const struct planning *planning, struct draft *draft, uint64_t least,
			 uint64_t step)
{
	struct perf_event_attr *attr = &draft->event.attr;
	uint64_t period = MAX(attr->sample_period / step * step, least);
	if (attr->freq || !attr->sample_period || period == attr->sample_period)
		return;
	attr->sample_period = period;
	notes_add(&planning->plan->notes,
		  "the period is %" PRIu64 ": %s takes multiples of %" PRIu64 ", from %" PRIu64
		  " up",
		  period, draft->pmu->name, step, least);
}
