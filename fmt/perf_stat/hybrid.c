#include "fmt/perf_stat/hybrid.h"

#include <math.h>

#include "fmt/perf_abi/hybrid.h"
#include "fmt/perf_stat/row.h"

/* The most that perf's two decimals take from a share. */
#define ROUNDING 0.00005
/* Events start and stop a little apart. */
#define SKEW 0.02

struct core_times {
	struct core_kinds coverages, run_times;
	bool lacks_run_times;
	/* The time enabled, if all events had the same, lies between these. */
	double least_enabled, most_enabled;
	bool has_cpu_clock;
};

static size_t kind_of(const struct count *count, struct strset *pmus)
{
	return count->is_latency || count->state == COUNT_NOT_SUPPORTED
		       ? STRSET_ABSENT
		       : core_pmu_of(count->event, count->pmu, pmus);
}

static struct core_times core_times_of(const struct count_set *set, struct strset *pmus)
{
	struct core_times times = { .most_enabled = INFINITY };
	vec_for_each(count, &set->counts) {
		if (isnan(count->coverage))
			continue;
		size_t kind = kind_of(count, pmus);
		bool ran = count->state == COUNT_OK;
		bool is_cpu_clock = str_starts_any_case(count->event, "cpu-clock");
		times.has_cpu_clock |= is_cpu_clock;
		/* One that has a count did run, however briefly. */
		core_kinds_add(&times.coverages, kind,
			       ran ? fmax(count->coverage, ROUNDING / 2) : 0);
		core_kinds_add(&times.run_times, kind, ran ? count->run_time : 0);
		if (!ran || (kind == STRSET_ABSENT && !is_cpu_clock))
			continue;
		times.lacks_run_times |= !(count->run_time > 0);
		times.least_enabled =
			fmax(times.least_enabled, count->run_time / (count->coverage + ROUNDING));
		if (count->coverage > ROUNDING && count->run_time > 0)
			times.most_enabled = fmin(times.most_enabled,
						  count->run_time / (count->coverage - ROUNDING));
	}
	return times;
}

/* A task is on one kind of core at a time, and all its events are enabled equally long. Those of
 * whole CPUs are enabled for as long as the run took, times the CPUs that they count. */
static bool is_of_tasks(const struct core_times *times, const struct count_set *set,
			bool has_header)
{
	enum stat_place place = stat_place_kind(set->place);
	if ((*set->place && place != STAT_THREAD) || core_kinds_total(&times->coverages) > 1 + SKEW)
		return false;
	if (has_header || place == STAT_THREAD)
		return true;
	if (times->lacks_run_times)
		return !times->has_cpu_clock;
	return times->least_enabled <= times->most_enabled * (1 + SKEW);
}

/* Returns whether it changed a count. */
static bool rescale(struct count_set *set, const struct core_times *times, struct strset *pmus)
{
	const struct core_kinds *coverages = &times->coverages;
	double total = core_kinds_total(coverages);
	/* For how much of its kind's time the longest-counted event ran. */
	double best = total < 1 - SKEW / 10 ? total : 1;
	bool changed = false;
	vec_for_each(count, &set->counts) {
		size_t kind = kind_of(count, pmus);
		double share = core_kinds_share(
			times->lacks_run_times ? coverages : &times->run_times, kind);
		double longest = core_kinds_share(coverages, kind) * total;
		if (share == 0) {
			count->coverage = 1; /* the task never ran there */
		} else if (share < 1 && count->state == COUNT_OK) {
			count->value = round(count->value * share);
			count->coverage = count->coverage >= longest - 3 * ROUNDING
						  ? best
						  : best * count->coverage / longest;
			changed = true;
		}
	}
	return changed;
}

void stat_unscale_hybrid(struct counts *counts, const char *header, const char *path,
			 struct notes *notes)
{
	if (header && (str_eq(header, "system wide") || str_starts(header, "CPU(s) ")))
		return;
	SCOPED(strset_deinit) struct strset pmus = { 0 };
	/* The intervals decide together, as a very short one may show anything. */
	long lead = 0;
	vec_for_each(set, &counts->sets) {
		struct core_times times = core_times_of(set, &pmus);
		if (times.coverages.len > 1 && core_kinds_total(&times.coverages) > 0)
			lead += is_of_tasks(&times, set, header != NULL) ? 1 : -1;
	}
	if (lead <= 0)
		return;
	bool changed = false;
	vec_for_each(set, &counts->sets) {
		struct core_times times = core_times_of(set, &pmus);
		changed |= rescale(set, &times, &pmus);
	}
	if (changed)
		notes_add(notes,
			  "%s: perf scaled the counts of each kind of core up to the whole run; "
			  "here they are those of the time that the program spent on that kind",
			  path);
}
