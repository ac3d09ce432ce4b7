#include "fmt/perf_stat/cores.h"

#include <math.h>
#include <strings.h>

#include "fmt/perf_abi/hybrid.h"
#include "fmt/perf_stat/row.h"

/* The most that perf's two decimals take from a share. */
#define ROUNDING 0.00005
/* Events start and stop a little apart. */
#define SKEW 0.02

struct division {
	struct core_kinds coverages, run_times;
	bool lacks_run_times;
	/* The time enabled, if all events had the same, lies between these. */
	double least_enabled, most_enabled;
	bool has_cpu_clock;
};

static bool is_event(const struct count *count, const char *name)
{
	return !strncasecmp(count->event, name, strlen(name));
}

static size_t kind_of(const struct count *count, struct strset *pmus)
{
	return count->is_latency || count->state == COUNT_NOT_SUPPORTED
		       ? STRSET_ABSENT
		       : core_pmu_of(count->event, count->pmu, pmus);
}

static struct division divide(const struct count_set *set, struct strset *pmus)
{
	struct division division = { .most_enabled = INFINITY };
	vec_for_each(count, &set->counts) {
		if (isnan(count->coverage))
			continue;
		size_t kind = kind_of(count, pmus);
		bool ran = count->state == COUNT_OK;
		bool is_cpu_clock = is_event(count, "cpu-clock");
		division.has_cpu_clock |= is_cpu_clock;
		/* One that has a count did run, however briefly. */
		core_kinds_add(&division.coverages, kind,
			       ran ? fmax(count->coverage, ROUNDING / 2) : 0);
		core_kinds_add(&division.run_times, kind, ran ? count->run_time : 0);
		if (!ran || (kind == STRSET_ABSENT && !is_cpu_clock))
			continue;
		division.lacks_run_times |= !(count->run_time > 0);
		division.least_enabled = fmax(division.least_enabled,
					      count->run_time / (count->coverage + ROUNDING));
		if (count->coverage > ROUNDING && count->run_time > 0)
			division.most_enabled =
				fmin(division.most_enabled,
				     count->run_time / (count->coverage - ROUNDING));
	}
	return division;
}

/* A task is on one kind of core at a time, and all its events are enabled equally long. Those of
 * whole CPUs are enabled for as long as the run took, times the CPUs that they count. */
static bool is_of_tasks(const struct division *division, const struct count_set *set,
			enum stat_target target)
{
	enum stat_place place = stat_place_kind(set->place);
	if ((*set->place && place != STAT_THREAD) ||
	    core_kinds_total(&division->coverages) > 1 + SKEW)
		return false;
	if (target == STAT_TARGET_TASKS || place == STAT_THREAD)
		return true;
	if (division->lacks_run_times)
		return !division->has_cpu_clock;
	return division->least_enabled <= division->most_enabled * (1 + SKEW);
}

/* Returns whether it changed a count. */
static bool rescale(struct count_set *set, const struct division *division, struct strset *pmus)
{
	const struct core_kinds *coverages = &division->coverages;
	double total = core_kinds_total(coverages);
	/* For how much of its kind's time the longest-counted event ran. */
	double best = total < 1 - SKEW / 10 ? total : 1;
	bool changed = false;
	vec_for_each(count, &set->counts) {
		size_t kind = kind_of(count, pmus);
		double share = core_kinds_share(
			division->lacks_run_times ? coverages : &division->run_times, kind);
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

void stat_divide_among_cores(struct counts *counts, enum stat_target target, const char *path,
			     struct notes *notes)
{
	if (target == STAT_TARGET_CPUS)
		return;
	SCOPED(strset_deinit) struct strset pmus = { 0 };
	/* The intervals decide together, as a very short one may show anything. */
	long lead = 0;
	vec_for_each(set, &counts->sets) {
		struct division division = divide(set, &pmus);
		if (division.coverages.len > 1 && core_kinds_total(&division.coverages) > 0)
			lead += is_of_tasks(&division, set, target) ? 1 : -1;
	}
	if (lead <= 0)
		return;
	bool changed = false;
	vec_for_each(set, &counts->sets) {
		struct division division = divide(set, &pmus);
		changed |= rescale(set, &division, &pmus);
	}
	if (changed)
		notes_add(notes,
			  "%s: perf scaled the counts of each kind of core up to the whole run; "
			  "here they are those of the time that the program spent on that kind",
			  path);
}
