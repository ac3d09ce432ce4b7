/* The definitions that travel in a trace, so that its metrics come out the same where the
 * recorder's catalogue and files are not at hand. */
#pragma once

#include "decode/metric/metric.h"
#include "fmt/trace/sideband.h"

/* All that some metrics mention, directly or through others, in lower case. It goes by the words
 * in their formulas, so it may hold a few more. */
struct saved_use {
	struct strset names, parameters;
};

void saved_find_use(const struct pmu_catalog *catalog, const metric_need_vec *needs,
		    struct saved_use *use);
void saved_use_deinit(struct saved_use *use);

/* Adds the metrics that are needed, and the metrics, events and groups that they use. */
void saved_store(const struct pmu_catalog *catalog, const metric_need_vec *needs,
		 struct sideband *sideband);
/* Adds the trace's definitions to a loaded catalogue. They hide what is built in, but not what
 * `options` name now. */
struct error *saved_restore(const struct sideband *sideband,
			    const struct pmu_catalog_options *options, struct pmu_catalog *catalog);
