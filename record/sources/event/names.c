#include "record/sources/event/names.h"

#include "fmt/perf_abi/generic.h"
#include "record/sources/event/libpfm.h"

/* NULL if there is none to be had. */
static const struct pmu_catalog *read_quietly(const struct sysfs *host)
{
	const struct pmu_catalog *catalog = NULL;
	struct error *err =
		sysfs_has_catalog(host) ? sysfs_catalog(host, NULL, NULL, &catalog) : NULL;
	if (!err)
		return catalog;
	error_free(err);
	return NULL;
}

static void add_cache_events(struct words *out)
{
	static const char *const caches[] = { "L1-dcache", "L1-icache", "LLC", "dTLB",
					      "iTLB",	   "branch",	"node" };
	static const char *const uses[] = { "loads",	    "load-misses", "stores",
					    "store-misses", "prefetches",  "prefetch-misses" };
	for (size_t i = 0; i < ARRAY_LEN(caches); i++)
		for (size_t j = 0; j < ARRAY_LEN(uses); j++)
			words_add(out, arena_printf(&out->arena, "%s-%s", caches[i], uses[j]),
				  NULL);
}

void names_of_events(const struct sysfs *host, enum name_style style, struct words *out)
{
	bool bare = style == NAMES_BARE;
	for (size_t i = 0; i < generic_event_count; i++) {
		const struct generic_event *event = &generic_events[i];
		if (bare || host->cores || event->type == PERF_TYPE_SOFTWARE)
			words_add(out, event->name, NULL);
		if (bare && event->alias)
			words_add(out, event->alias, NULL);
	}
	if (bare || host->cores)
		add_cache_events(out);
	const struct pmu_catalog *catalog = read_quietly(host);
	vec_for_each(pmu, &host->pmus) {
		vec_for_each(alias, &pmu->aliases)
			words_add(
				out,
				bare ? arena_strdup(&out->arena, alias->name)
				     : arena_printf(&out->arena, "%s/%s/", pmu->name, alias->name),
				NULL);
		for (size_t i = 0; catalog && i < catalog->events.len; i++)
			if (sysfs_pmu_has_entry(pmu, &catalog->events.at[i]))
				words_add(out,
					  arena_strdup(&out->arena, catalog->events.at[i].name),
					  NULL);
	}
	SCOPED(str_vec_deinit) str_vec vendors = { 0 };
	if (bare && host->cores)
		libpfm_list(host->native ? NULL : &host->cpu, &out->arena, &vendors);
	vec_for_each(name, &vendors)
		words_add(out, *name, NULL);
}

const char *names_suggest_event(const struct sysfs *host, const char *typed)
{
	if (!host->event_names->list.len)
		names_of_events(host, NAMES_BARE, host->event_names);
	return suggest_word(typed, host->event_names);
}

void names_of_metrics(const struct sysfs *host, struct words *out)
{
	const struct pmu_catalog *catalog = read_quietly(host);
	if (catalog)
		pmu_catalog_list_metrics(catalog, true, out);
}
