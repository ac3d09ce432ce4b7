#include "fmt/perf_abi/hybrid.h"

#include <math.h>

#include "fmt/perf_abi/generic.h"

size_t core_pmu_of(const char *event, const char *pmu, struct strset *pmus)
{
	const char *slash = strchr(event, '/');
	SCOPED(free_ptr)
	char *name = *pmu || !slash ? xstrdup(pmu) : xasprintf("%.*s", (int)(slash - event), event);
	str_lower(name);
	/* "cpu" stands for all kinds. */
	return pmu_is_core(name) && !str_eq(name, "cpu") ? strset_id(pmus, name, strlen(name))
							 : STRSET_ABSENT;
}

static size_t find_kind(const struct core_kinds *kinds, size_t pmu)
{
	size_t kind = 0;
	while (kind < kinds->len && kinds->pmu[kind] != pmu)
		kind++;
	return kind;
}

void core_kinds_add(struct core_kinds *kinds, size_t pmu, double running)
{
	size_t kind = find_kind(kinds, pmu);
	if (pmu == STRSET_ABSENT || kind == MOST_CORE_KINDS)
		return;
	kinds->len = MAX(kinds->len, kind + 1);
	kinds->pmu[kind] = pmu;
	kinds->longest[kind] = fmax(kinds->longest[kind], running);
}

double core_kinds_total(const struct core_kinds *kinds)
{
	double total = 0;
	for (size_t kind = 0; kind < kinds->len; kind++)
		total += kinds->longest[kind];
	return total;
}

double core_kinds_share(const struct core_kinds *kinds, size_t pmu)
{
	size_t kind = find_kind(kinds, pmu);
	double total = core_kinds_total(kinds);
	return kinds->len > 1 && kind < kinds->len && total > 0 ? kinds->longest[kind] / total
								: NAN;
}
