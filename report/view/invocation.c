#include <unistd.h>

#include "base/file.h"
#include "report/view/view.h"

struct error *default_input(const char **path)
{
	struct stat input;
	*path = file_exists("memrec.data") ? "memrec.data" : "perf.data";
	if (file_exists("%s", *path))
		return NULL;
	*path = "-";
	if (fstat(STDIN_FILENO, &input) == 0 && S_ISFIFO(input.st_mode))
		return NULL;
	return error_new(ERR_FORMAT, "there is no memrec.data or perf.data here: record one "
				     "with 'memrec -d COMMAND', or name a file with -i");
}

static struct error *open_inputs(struct invocation *invocation)
{
	const struct settings *settings = invocation->settings;
	const char *usual = NULL, *symfs = settings->dataset.search.symfs;
	if (symfs && !file_exists("%s/.", symfs))
		notes_add(invocation->notes,
			  "--symfs: %s is not a folder, so no binary will be found", symfs);
	if (!settings->inputs.len)
		TRY(default_input(&usual));
	const str_vec *paths = usual ? &(str_vec){ &usual, 1, 1 } : &settings->inputs;
	return dataset_open(paths, &settings->dataset, invocation->notes, &invocation->dataset);
}

struct error *invocation_open(struct invocation *invocation)
{
	const struct filter_options *options = &invocation->settings->filter;
	TRY(filter_parse(options, &invocation->filter));
	TRY(open_inputs(invocation));
	return filter_attach(options, &invocation->filter, invocation->dataset);
}

void invocation_close(struct invocation *invocation)
{
	dataset_close(invocation->dataset);
	filter_deinit(&invocation->filter);
}

struct error *invocation_show(const struct invocation *invocation, const struct document *document)
{
	const struct settings *settings = invocation->settings;
	struct text_options text = text_options_for(STDOUT_FILENO, settings->color);
	if (settings->format == FORMAT_TABLE && !settings->no_pager)
		pager_start(invocation->pager);
	return render(document, settings->format, text, invocation->notes, STDOUT_FILENO);
}
