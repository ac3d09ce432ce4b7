/* One page for a web browser, with all that the other views say. */
#include "base/file.h"
#include "report/html/gather.h"
#include "report/html/page.h"
#include "report/view/command.h"
#include "report/view/output.h"

static struct error *gather_samples(const struct invocation *invocation, struct document *document)
{
	TRY(gather_levels(invocation, document));
	TRY(gather_findings(invocation, document));
	SCOPED(census_deinit) struct census census = { 0 };
	TRY(census_take(invocation->dataset, &census));
	gather_census(invocation->dataset, &census, document);
	return gather_heat(invocation->dataset, &census, document);
}

/* Leaves `counted` without sets if there is nothing to show. */
static struct error *count_dataset(const struct invocation *invocation, struct counted *counted)
{
	const struct dataset *dataset = invocation->dataset;
	bool wanted = invocation->settings->metrics.len;
	vec_for_each(input, &dataset->inputs) {
		const struct trace *trace = input->trace;
		if (!wanted && !(trace->sideband.counters.len && trace->sideband.readings.len))
			continue;
		TRY(counted_take(trace, counted));
		if (dataset->inputs.len > 1)
			notes_add(invocation->notes, "the counts and metrics are those of %s alone",
				  trace->path);
		if (dataset->filter)
			notes_add(invocation->notes,
				  "filters select samples, and do not apply to counts and metrics");
		break;
	}
	return NULL;
}

/* A single file that is no trace may be perf stat's output. */
static struct error *read_inputs(struct invocation *invocation, struct counted *counted)
{
	const struct settings *settings = invocation->settings;
	struct error *err = invocation_open(invocation);
	if (!err)
		return count_dataset(invocation, counted);
	struct stat status;
	if (err->code != ERR_FORMAT || invocation->dataset || settings->inputs.len != 1 ||
	    stat(settings->inputs.at[0], &status) < 0 || !S_ISREG(status.st_mode))
		return err;
	error_free(err);
	if (invocation->filter.conditions.len)
		notes_add(invocation->notes,
			  "filters select samples, and do not apply to counts and metrics");
	return counted_read(invocation, settings->inputs.at[0], counted);
}

static struct error *write_text(void *context, int fd)
{
	const struct buffer *text = context;
	return file_write(fd, text->data, text->len);
}

static struct error *run(struct invocation *invocation)
{
	const struct settings *settings = invocation->settings;
	TRY(counted_check_usage(settings));
	if (settings->output && !*settings->output)
		return error_new(ERR_USAGE, "-o needs a file's name, or - for standard output");
	SCOPED(counted_deinit) struct counted counted = { 0 };
	invocation->hides_arguments = !settings->with_command;
	TRY(read_inputs(invocation, &counted));

	SCOPED(page_deinit) struct page page = { .notes = invocation->notes };
	if (counted.counts.sets.len) {
		TRY(counted_select(invocation, &counted));
		if (!invocation->dataset)
			document_add_fact(&page.counters, "trace", "File",
					  cell_text(settings->inputs.at[0]));
		if (invocation->hides_arguments)
			command_hide_arguments(&counted.counts,
					       counted.trace ? &counted.trace->sideband : NULL);
		gather_counters(invocation, &counted, &page.counters);
	}
	if (invocation->dataset)
		TRY(gather_samples(invocation, &page.samples));

	SCOPED(buffer_deinit) struct buffer text = { 0 };
	page_put(&page, &text);
	return output_write(invocation, &(struct output){ settings->output ?: "memrep.html",
							  .write = write_text, .context = &text });
}

const struct view html_view = {
	.name = "html",
	.help = "a page for a web browser, in one file: -o FILE",
	.options = "output metric counts with-command",
	.run = run,
};
