#include "report/app/stat_input.h"

#include "base/parse.h"
#include "decode/metric/readings.h"
#include "decode/metric/saved.h"
#include "fmt/open.h"
#include "fmt/text_file.h"
#include "fmt/trace/outcome.h"

struct error *stat_input_read(const struct app *app, const char *path, struct stat_input *input)
{
	SCOPED(buffer_deinit) struct buffer text = { 0 };
	struct trace_options options = { .notes = app->notes, .other = &text };
	TRY(trace_open(path, options, &input->opened));
	if (input->opened) {
		outcome_warn(&input->opened->sideband, input->opened->path, app->notes);
		return stat_input_take(input->opened, input);
	}
	const char *name = str_eq(path, "-") ? "stdin" : path;
	TRY(text_file_normalize(name, &text));
	struct perf_stat_options reading = app->settings->perf_stat;
	reading.no_quotes = app->hides_arguments;
	return perf_stat_read(buffer_str(&text), name, &reading, app->notes, &input->counts);
}

struct error *stat_input_take(const struct trace *trace, struct stat_input *input)
{
	struct counts *counts = &input->counts;
	input->trace = trace;
	TRY(readings_count(trace, counts));
	if (counts->sets.len && vec_last(&counts->sets)->counts.len)
		return NULL;
	return error_new(
		ERR_FORMAT,
		"%s has no counter readings or retire latencies: record them with "
		"'memrec --stat' or 'memrec -d -M METRIC', or give perf stat's output with -i",
		trace->path);
}

struct error *stat_input_select(const struct app *app, struct stat_input *input)
{
	const struct settings *settings = app->settings;
	struct counts *counts = &input->counts;
	SCOPED(str_vec_deinit) str_vec names = { 0 };
	vec_for_each(list, settings->metrics.len ? &settings->metrics : &counts->metrics)
		if (!settings->counts_only)
			parse_split(*list, ",", &counts->arena, &names);
	if (settings->metrics.len && !names.len)
		return error_new(ERR_USAGE, "-M needs the name of a metric or a group");
	if (!names.len)
		return NULL;

	TRY(pmu_catalog_load(&settings->catalog, &names, counts, app->notes, &input->catalog));
	if (input->trace)
		TRY(error_wrap(
			saved_restore(&input->trace->sideband, &settings->catalog, &input->catalog),
			"%s", input->trace->path));
	return metric_select(&input->catalog, &names, counts, NULL, NULL, app->notes,
			     &input->selection);
}

void stat_input_deinit(struct stat_input *input)
{
	metric_selection_destroy(input->selection);
	pmu_catalog_deinit(&input->catalog);
	counts_deinit(&input->counts);
	trace_close(input->opened);
}
