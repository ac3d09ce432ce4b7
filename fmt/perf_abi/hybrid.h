/* How a task's time was divided between the kinds of core of a hybrid CPU.
 *
 * The kernel calls a task's event enabled whenever the task runs, even on a kind of core where the
 * event cannot count. perf takes that for multiplexing, and scales the counts of every kind up to
 * the whole run. The time on a kind is at least that for which its longest-counted event ran. Those
 * times add up to the whole unless events did share counters, and are then taken in proportion. */
#pragma once

#include "base/strset.h"

enum { MOST_CORE_KINDS = 8 };

/* The zero value has no kinds. */
struct core_kinds {
	size_t len;
	size_t pmu[MOST_CORE_KINDS];
	double longest[MOST_CORE_KINDS];
};

/* The ID in `pmus` of an event's core PMU, given beside its name or in it; or STRSET_ABSENT. */
size_t core_pmu_of(const char *event, const char *pmu, struct strset *pmus);

/* Takes the time for which an event ran, in any one unit. Both pass over STRSET_ABSENT. */
void core_kinds_add(struct core_kinds *kinds, size_t pmu, double running);
/* The share of the task's time on this kind. NAN unless it is one of several, and some event ran.
 */
double core_kinds_share(const struct core_kinds *kinds, size_t pmu);
/* The sum of the kinds' longest times. */
double core_kinds_total(const struct core_kinds *kinds);
