/* One page for a web browser, with all that the other views say. */
#include "base/file.h"
#include "report/analysis/advice/advice.h"
#include "report/app/outfile.h"
#include "report/html/tables.h"
#include "report/provenance/provenance.h"
#include "report/provenance/redact.h"
#include "report/view/first_screen.h"

/* What a random part of the samples can tell. `types` stays NULL where none can be known. */
static struct error *put_thinned(struct dataset *dataset, struct hotspots *hotspots,
				 struct document *document, struct result **types)
{
	SCOPED(thinning_end) struct thinning thinning;
	thinning_begin(&thinning, dataset, hotspots->step);
	SCOPED(footprint_finder_release)
	struct footprint_finder *finder = footprint_finder_create(hotspots);
	struct query query;
	TRY(page_put_heatmaps(dataset, hotspots, footprint_finder_sweep(finder),
			      structs_query(dataset, &query) ? &query : NULL, types, document));
	footprints_find(finder);
	return NULL;
}

/* Each sweep needs the answer of the one before. */
static struct error *put_samples(struct app *app, struct page *page, struct notes *after)
{
	struct dataset *dataset = app->dataset;
	struct document *document = &page->samples;
	SCOPED(advice_deinit) struct advice advice = { 0 };
	SCOPED(phase_finder_release) struct phase_finder *finder = phase_finder_create(dataset);
	SCOPED(hotspots_deinit) struct hotspots hotspots = { 0 };
	TRY(hotspots_find(dataset, &advice, phase_finder_sweep(finder), &hotspots));
	TRY(provenance_describe(app, hotspots.events, document));
	if (result_rows(hotspots.events))
		first_screen_add_phases(finder, result_costliest_event(hotspots.events),
					&page->phases);
	page_put_findings(&hotspots, &advice, document);
	page_put_levels(dataset, &hotspots, document);
	SCOPED(result_release) struct result *types = NULL;
	TRY(put_thinned(dataset, &hotspots, document, &types));
	if (types)
		page_put_structs(types, &hotspots, &advice, page);
	page_put_hotspots(dataset, &hotspots, document);
	page_put_code(app, &hotspots, &advice, document, after);
	return page_put_calls(dataset, &hotspots, document);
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

static struct error *write_page(struct app *app, const struct app *guard)
{
	const struct settings *settings = app->settings;
	SCOPED(stat_input_deinit) struct stat_input stats = { 0 };
	SCOPED(page_deinit) struct page page = { 0 };
	app->hides_arguments = !settings->with_command;
	if (settings->operands.len)
		TRY(app_open(app) ?: page_put_diff(app, &page));
	TRY(read_inputs(app, &stats));

	if (stats.counts.sets.len) {
		if (app->filter.conditions.len)
			notes_add(app->notes,
				  "filters select samples, and do not apply to counts and metrics");
		TRY(stat_input_select(app, &stats));
		if (!app->dataset)
			document_add_fact(&page.counters, "trace", "File",
					  cell_text(settings->inputs.at[0]));
		if (app->hides_arguments)
			redact_counts(&stats.counts, stats.trace ? &stats.trace->sideband : NULL);
		page_put_counters(app, &stats, &page.counters);
	}
	SCOPED(notes_deinit) struct notes after = { 0 };
	if (app->dataset)
		TRY(put_samples(app, &page, &after));

	SCOPED(buffer_deinit) struct buffer text = { 0 };
	page_put(&page, app->notes, &text);
	TRY(outfile_write(guard, &(struct outfile){ settings->output ?: "memrep.html",
						    .write = write_text, .context = &text }));
	notes_add_all(app->notes, &after);
	return NULL;
}

/* The page of the new trace, with the changes on top. */
static struct error *write_diff(const struct app *app)
{
	struct settings both = *app->settings, new = both;
	if (both.operands.len != 2 || both.inputs.len)
		return error_new(ERR_USAGE, "usage: memrep html [-i FILE], or memrep html OLD NEW");
	vec_for_each(path, &both.operands) {
		struct stat status;
		if (str_eq(*path, "-") || (stat(*path, &status) == 0 && S_ISFIFO(status.st_mode)))
			return error_new(ERR_USAGE,
					 "%s is a pipe, and html reads OLD and NEW more than once: "
					 "save it to a file",
					 *path);
	}
	both.inputs = both.operands;
	new.inputs = (str_vec){ both.operands.at + 1, 1, 1 };
	struct app opened = { .settings = &new, .notes = app->notes };
	struct error *err =
		write_page(&opened, &(struct app){ .settings = &both, .notes = app->notes });
	app_close(&opened);
	return err;
}

static struct error *run(struct app *app, struct document *document UNUSED)
{
	const struct settings *settings = app->settings;
	if (settings->output && !*settings->output)
		return error_new(ERR_USAGE, "-o needs a file's name, or - for standard output");
	return settings->operands.len ? write_diff(app) : write_page(app, app);
}

const struct view html_view = {
	.name = "html",
	.operands = "[OLD NEW]",
	.help = "a page for a web browser, in one file: -o FILE; of two traces, with what changed",
	.options = "output,metric,counts,with-command,no-source",
	.run = run,
};
