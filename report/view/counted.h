/* A run's counts, from a trace or from saved `perf stat` output, and the metrics to be computed
 * from them. It starts as zeros, and is deinitialized whether or not these calls fail. */
#pragma once

#include "report/view/view.h"

struct counted {
	const struct trace *trace; /* NULL for perf stat's output */
	struct trace *opened;	   /* the same, if it is ours to close */
	struct counts counts;
	struct pmu_catalog catalog;
	struct metric_selection *selection; /* NULL if no metric was asked for */
};

struct error *counted_check_usage(const struct settings *settings);
/* Fails for a file that has no counts. */
struct error *counted_read(const struct invocation *invocation, const char *path,
			   struct counted *counted);
/* The same for a trace that is open, which it borrows. */
struct error *counted_take(const struct trace *trace, struct counted *counted);
/* Looks up the metrics of -M, or else those that the recorder was asked for. */
struct error *counted_select(const struct invocation *invocation, struct counted *counted);
void counted_deinit(struct counted *counted);
