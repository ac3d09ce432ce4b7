#include "report/view/counted.h"

#include "base/encoding.h"
#include "base/parse.h"
#include "decode/metric/readings.h"
#include "decode/metric/saved.h"
#include "fmt/open.h"
#include "fmt/trace/outcome.h"

struct error *counted_check_usage(const struct settings *settings)
{
	if (settings->counts_only && settings->metrics.len)
		return error_new(ERR_USAGE, "--counts and -M exclude each other");
	return NULL;
}

struct error *counted_read(const struct invocation *invocation, const char *path,
			   struct counted *counted)
{
	SCOPED(buffer_deinit) struct buffer text = { 0 };
	struct trace_options options = { .notes = invocation->notes, .other = &text };
	TRY(trace_open(path, options, &counted->opened));
	if (counted->opened) {
		outcome_warn(&counted->opened->sideband, counted->opened->path, invocation->notes);
		return counted_take(counted->opened, counted);
	}
	const char *name = str_eq(path, "-") ? "stdin" : path;
	TRY(error_wrap(encoding_to_utf8(&text), "%s", name));
	struct perf_stat_options reading = invocation->settings->perf_stat;
	reading.no_quotes = invocation->hides_arguments;
	return perf_stat_read(buffer_str(&text), name, &reading, invocation->notes,
			      &counted->counts);
}

struct error *counted_take(const struct trace *trace, struct counted *counted)
{
	struct counts *counts = &counted->counts;
	counted->trace = trace;
	TRY(readings_count(trace, counts));
	if (counts->sets.len && vec_last(&counts->sets)->counts.len)
		return NULL;
	return error_new(
		ERR_FORMAT,
		"%s has no counter readings or retire latencies: record them with "
		"'memrec --stat' or 'memrec -d -M METRIC', or give perf stat's output with -i",
		trace->path);
}

struct error *counted_select(const struct invocation *invocation, struct counted *counted)
{
	const struct settings *settings = invocation->settings;
	struct counts *counts = &counted->counts;
	SCOPED(str_vec_deinit) str_vec names = { 0 };
	vec_for_each(list, settings->metrics.len ? &settings->metrics : &counts->metrics)
		if (!settings->counts_only)
			parse_split(*list, ",", &counts->arena, &names);
	if (settings->metrics.len && !names.len)
		return error_new(ERR_USAGE, "-M needs the name of a metric or a group");
	if (!names.len)
		return NULL;

	struct pmu_catalog_options options = settings->catalog;
	if (!options.cpuid && counts->cpuid && *counts->cpuid)
		options.cpuid = counts->cpuid;
	TRY(pmu_catalog_load(&options, &names, counts, invocation->notes, &counted->catalog));
	if (counted->trace)
		TRY(error_wrap(
			saved_restore(&counted->trace->sideband, &options, &counted->catalog), "%s",
			counted->trace->path));
	return metric_select(&counted->catalog, &names, counts, invocation->notes,
			     &counted->selection);
}

void counted_deinit(struct counted *counted)
{
	metric_selection_destroy(counted->selection);
	pmu_catalog_deinit(&counted->catalog);
	counts_deinit(&counted->counts);
	trace_close(counted->opened);
}
