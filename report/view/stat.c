/* Counters and metrics, from a trace or from saved `perf stat` output. */
#include "fmt/trace/outcome.h"
#include "report/view/counted.h"

static struct error *run(struct invocation *invocation)
{
	const struct settings *settings = invocation->settings;
	const str_vec *paths = settings->inputs.len ? &settings->inputs : &settings->operands;
	if (settings->inputs.len + settings->operands.len > 1)
		return error_new(ERR_USAGE, "stat reads one file at a time");
	TRY(counted_check_usage(settings));
	SCOPED(filter_deinit) struct filter filter = { 0 };
	TRY(filter_parse(&settings->filter, &filter));
	if (filter.conditions.len)
		return error_new(ERR_USAGE, "filters select samples, and do not apply to stat");
	const char *path = paths->len ? paths->at[0] : NULL;
	if (!path)
		TRY(default_input(&path));

	SCOPED(counted_deinit) struct counted counted = { 0 };
	TRY(counted_read(invocation, path, &counted));
	TRY(counted_select(invocation, &counted));
	SCOPED(document_deinit) struct document document = { 0 };
	document_add_fact(&document, "trace", "File", cell_text(path));
	struct stat_document_options options = settings->sheet;
	options.for_people = settings->format == FORMAT_TABLE;
	options.warn = !options.for_people;
	stat_document_build(&counted.counts, counted.selection, &counted.catalog, &options,
			    invocation->notes, &document);
	outcome_add_facts(counted.trace ? &counted.trace->sideband : &(struct sideband){ 0 }, NULL,
			  &document);
	return invocation_show(invocation, &document);
}

const struct view stat_view = {
	.name = "stat",
	.operands = "[FILE]",
	.help = "counters and metrics, from a trace or from perf stat's output",
	.options = "format metric counts summary describe",
	.run = run,
};
