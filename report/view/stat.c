/* Counters and metrics, from a trace or from saved `perf stat` output. */
#include "fmt/trace/outcome.h"
#include "report/app/stat_input.h"
#include "report/view/view.h"

static void release_input(void *input)
{
	stat_input_deinit(input);
}

static struct error *run(struct app *app, struct document *document)
{
	const struct settings *settings = app->settings;
	const str_vec *paths = settings->inputs.len ? &settings->inputs : &settings->operands;
	if (settings->inputs.len + settings->operands.len > 1)
		return error_new(ERR_USAGE, "stat reads one file at a time");
	SCOPED(filter_deinit) struct filter filter = { 0 };
	TRY(filter_parse(&settings->filter, &filter));
	if (filter.conditions.len)
		return error_new(ERR_USAGE, "filters select samples, and do not apply to stat");
	const char *path = paths->len ? paths->at[0] : NULL;
	if (!path)
		TRY(default_input(&path));

	struct stat_input *input = arena_alloc(&document->arena, sizeof(*input));
	document_own(document, release_input, input);
	TRY(stat_input_read(app, path, input));
	TRY(stat_input_select(app, input));
	document_add_fact(document, "trace", "File", cell_text(path));
	struct stat_document_options options = settings->sheet;
	options.for_people = settings->format == FORMAT_TABLE;
	options.warn = !options.for_people;
	stat_document_build(&input->counts, input->selection, &input->catalog, &options, app->notes,
			    document);
	outcome_add_facts(input->trace ? &input->trace->sideband : &(struct sideband){ 0 }, NULL,
			  document);
	return NULL;
}

const struct view stat_view = {
	.name = "stat",
	.operands = "[FILE]",
	.help = "counters and metrics, from a trace or from perf stat's output",
	.options = "format,metric,counts,summary,describe",
	.run = run,
};
