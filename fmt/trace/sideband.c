#include "fmt/trace/sideband.h"

void sideband_deinit(struct sideband *sideband)
{
	vec_deinit(&sideband->cpus);
	vec_deinit(&sideband->events);
	vec_deinit(&sideband->mappings);
	vec_deinit(&sideband->tasks);
	vec_deinit(&sideband->losses);
	vec_deinit(&sideband->segments);
	vec_deinit(&sideband->symbols);
	vec_deinit(&sideband->remarks);
	vec_deinit(&sideband->allocations);
	vec_deinit(&sideband->stack_frames);
	vec_deinit(&sideband->calls);
	vec_deinit(&sideband->tail_calls);
	vec_deinit(&sideband->data_names);
	vec_deinit(&sideband->countings);
	vec_deinit(&sideband->counters);
	vec_deinit(&sideband->readings);
	vec_deinit(&sideband->parameters);
	vec_deinit(&sideband->identities);
	vec_deinit(&sideband->definitions);
	vec_deinit(&sideband->outcomes);
	vec_deinit(&sideband->totals);
	vec_deinit(&sideband->unsampled);
	vec_deinit(&sideband->windows);
	vec_deinit(&sideband->cgroups);
	vec_deinit(&sideband->range_names);
	strset_deinit(&sideband->strings);
	*sideband = (struct sideband){ 0 };
}

bool sideband_has_source(const struct sideband *sideband, enum provenance provenance)
{
	vec_for_each(event, &sideband->events)
		if (event->provenance == provenance)
			return true;
	return false;
}

uint64_t sideband_losses(const struct sideband *sideband, enum loss_kind kind)
{
	uint64_t total = 0;
	vec_for_each(loss, &sideband->losses)
		if (loss->kind == kind)
			total += loss->count;
	return total;
}

const char *provenance_name(enum provenance provenance)
{
	static const char *const names[PROVENANCES] = { "unknown", "hardware", "software",
							"simulated", "timer" };
	return names[provenance];
}

void sideband_discard(struct sideband *sideband, size_t first_event)
{
	size_t kept = 0;
	vec_for_each(row, &sideband->unsampled)
		if (row->event < first_event)
			sideband->unsampled.at[kept++] = *row;
	sideband->unsampled.len = kept;
	sideband->totals.len = 0;
	if (first_event)
		return;
	sideband->readings.len = kept = 0;
	/* A full ring may have lost mappings too. */
	vec_for_each(loss, &sideband->losses)
		if (loss->kind == LOSS_RING)
			sideband->losses.at[kept++] = *loss;
	sideband->losses.len = kept;
}
