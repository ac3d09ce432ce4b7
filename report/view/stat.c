/* Counters and metrics, from a trace or from saved `perf stat` output. */
#include "base/encoding.h"
#include "base/parse.h"
#include "decode/metric/readings.h"
#include "decode/metric/saved.h"
#include "decode/metric/sheet.h"
#include "report/view/view.h"

static struct error *read_counts(const struct invocation *invocation, const char *path,
				 struct trace **trace, struct counts *counts)
{
	SCOPED(buffer_deinit) struct buffer text = { 0 };
	TRY(trace_open_with(
		path, (struct trace_options){ .notes = invocation->notes, .other = &text }, trace));
	if (!*trace) {
		const char *name = str_eq(path, "-") ? "stdin" : path;
		TRY(error_wrap(encoding_to_utf8(&text), "%s", name));
		return perf_stat_read(buffer_str(&text), name, &invocation->settings->perf_stat,
				      invocation->notes, counts);
	}
	TRY(readings_count(*trace, counts));
	if (counts->sets.len && vec_last(&counts->sets)->counts.len)
		return NULL;
	return error_new(
		ERR_FORMAT,
		"%s has no counter readings or retire latencies: record them with "
		"'memrec --stat' or 'memrec -d -M METRIC', or give perf stat's output with -i",
		path);
}

static void release_trace(struct trace **trace)
{
	trace_close(*trace);
}

static struct error *show(const struct invocation *invocation, const char *path,
			  const struct trace *trace, const struct counts *counts,
			  const str_vec *names)
{
	const struct settings *settings = invocation->settings;
	SCOPED(pmu_catalog_deinit) struct pmu_catalog catalog = { 0 };
	struct metric_selection *selection = NULL;
	if (names->len) {
		struct pmu_catalog_options options = settings->catalog;
		if (!options.cpuid && counts->cpuid && *counts->cpuid)
			options.cpuid = counts->cpuid;
		TRY(pmu_catalog_load(&options, names, counts, invocation->notes, &catalog));
		if (trace)
			saved_restore(&trace->sideband, &options, &catalog);
		TRY(metric_select(&catalog, names, counts, invocation->notes, &selection));
	}
	SCOPED(document_deinit) struct document document = { 0 };
	document_add_fact(&document, "trace", "File", cell_text(path));
	struct sheet_options options = settings->sheet;
	options.warn = settings->format != FORMAT_TABLE;
	sheet_build(counts, selection, &catalog, &options, invocation->notes, &document);
	struct error *err = invocation_show(invocation, &document);
	metric_selection_destroy(selection);
	return err;
}

struct error *view_stat(struct invocation *invocation)
{
	const struct settings *settings = invocation->settings;
	const str_vec *paths = settings->inputs.len ? &settings->inputs : &settings->operands;
	if (settings->inputs.len + settings->operands.len > 1)
		return error_new(ERR_USAGE, "stat reads one file at a time");
	if (settings->counts_only && settings->metrics.len)
		return error_new(ERR_USAGE, "--counts and -M exclude each other");
	SCOPED(filter_deinit) struct filter filter = { 0 };
	TRY(filter_parse(&settings->filter, (struct value_range){ 0 }, &filter));
	if (filter.conditions.len)
		return error_new(ERR_USAGE, "filters select samples, and do not apply to stat");
	const char *path = paths->len ? paths->at[0] : NULL;
	if (!path)
		TRY(default_input(&path));

	SCOPED(release_trace) struct trace *trace = NULL;
	SCOPED(counts_deinit) struct counts counts = { 0 };
	TRY(read_counts(invocation, path, &trace, &counts));
	SCOPED(str_vec_deinit) str_vec names = { 0 };
	vec_for_each(list, settings->metrics.len ? &settings->metrics : &counts.metrics)
		if (!settings->counts_only)
			parse_split(*list, ",", &counts.arena, &names);
	if (settings->metrics.len && !names.len)
		return error_new(ERR_USAGE, "-M needs the name of a metric or a group");
	return show(invocation, path, trace, &counts, &names);
}
