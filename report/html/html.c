/* One page for a web browser, with all that the other views say. */
#include "base/file.h"
#include "report/app/outfile.h"
#include "report/html/page.h"
#include "report/html/tables.h"
#include "report/provenance/provenance.h"
#include "report/provenance/redact.h"
#include "report/view/view.h"

/* Takes three sweeps: each needs the answer of the one before. */
static struct error *put_samples(struct app *app, struct document *document)
{
	SCOPED(hotspots_deinit) struct hotspots hotspots = { 0 };
	TRY(hotspots_find(app->dataset, &hotspots));
	TRY(provenance_describe(app, hotspots.events, document));
	page_put_levels(app->dataset, &hotspots, document);
	page_put_hotspots(app->dataset, &hotspots, document);
	return page_put_heatmaps(app->dataset, &hotspots, document);
}

/* Leaves `stats` without sets if there is nothing to show. */
static struct error *count_dataset(const struct app *app, struct stat_input *stats)
{
	const struct dataset *dataset = app->dataset;
	bool wanted = app->settings->metrics.len;
	vec_for_each(input, &dataset->inputs) {
		const struct trace *trace = input->trace;
		if (!wanted && !(trace->sideband.counters.len && trace->sideband.readings.len))
			continue;
		TRY(stat_input_take(trace, stats));
		if (dataset->inputs.len > 1)
			notes_add(app->notes, "the counts and metrics are those of %s alone",
				  trace->path);
		break;
	}
	return NULL;
}

/* A single file that is no trace may be perf stat's output. */
static struct error *read_inputs(struct app *app, struct stat_input *stats)
{
	const struct settings *settings = app->settings;
	struct error *err = app_open(app);
	if (!err)
		return count_dataset(app, stats);
	struct stat status;
	if (err->code != ERR_FORMAT || app->dataset || settings->inputs.len != 1 ||
	    stat(settings->inputs.at[0], &status) < 0 || !S_ISREG(status.st_mode))
		return err;
	error_free(err);
	return stat_input_read(app, settings->inputs.at[0], stats);
}

static struct error *write_text(void *context, int fd)
{
	const struct buffer *text = context;
	return file_write(fd, text->data, text->len);
}

static struct error *run(struct app *app, struct document *document UNUSED)
{
	const struct settings *settings = app->settings;
	if (settings->output && !*settings->output)
		return error_new(ERR_USAGE, "-o needs a file's name, or - for standard output");
	SCOPED(stat_input_deinit) struct stat_input stats = { 0 };
	app->hides_arguments = !settings->with_command;
	TRY(read_inputs(app, &stats));

	SCOPED(document_deinit) struct document samples = { 0 }, counters = { 0 };
	if (stats.counts.sets.len) {
		if (app->filter.conditions.len)
			notes_add(app->notes,
				  "filters select samples, and do not apply to counts and metrics");
		TRY(stat_input_select(app, &stats));
		if (!app->dataset)
			document_add_fact(&counters, "trace", "File",
					  cell_text(settings->inputs.at[0]));
		if (app->hides_arguments)
			redact_counts(&stats.counts, stats.trace ? &stats.trace->sideband : NULL);
		page_put_counters(app, &stats, &counters);
	}
	/* The advice sweeps apart, so that the largest results are never held at once. */
	if (app->dataset)
		TRY(put_samples(app, &samples) ?: page_put_findings(app, &samples));

	SCOPED(buffer_deinit) struct buffer text = { 0 };
	page_put(&samples, &counters, app->notes, &text);
	return outfile_write(app, &(struct outfile){ settings->output ?: "memrep.html",
						     .write = write_text, .context = &text });
}

const struct view html_view = {
	.name = "html",
	.help = "a page for a web browser, in one file: -o FILE",
	.options = "output,metric,counts,with-command",
	.run = run,
};
