/* A run's counts, from a trace or from saved `perf stat` output, and the metrics to be computed
 * from them. It starts as zeros, and is deinitialized whether or not these calls fail. */
#pragma once

#include "report/app/app.h"

struct stat_input {
	const struct trace *trace; /* NULL for perf stat's output */
	struct trace *opened;	   /* the same, if it is ours to close */
	struct counts counts;
	struct pmu_catalog catalog;
	struct metric_selection *selection; /* NULL if no metric was asked for */
};

/* Fails for a file that has no counts. */
struct error *stat_input_read(const struct app *app, const char *path, struct stat_input *input);
/* The same for a trace that is open, which it borrows. */
struct error *stat_input_take(const struct trace *trace, struct stat_input *input);
/* Looks up the metrics of -M, or else those that the recorder was asked for. */
struct error *stat_input_select(const struct app *app, struct stat_input *input);
void stat_input_deinit(struct stat_input *input);
