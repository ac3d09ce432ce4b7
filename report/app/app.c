#include "report/app/app.h"

#include <unistd.h>

#include "base/file.h"
#include "report/query/join.h"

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

static struct error *open_inputs(struct app *app)
{
	const struct settings *settings = app->settings;
	const char *usual = NULL, *symfs = settings->dataset.search.symfs;
	if (symfs && !file_exists("%s/.", symfs))
		notes_add(app->notes, "--symfs: %s is not a folder, so no binary will be found",
			  symfs);
	if (!settings->inputs.len)
		TRY(default_input(&usual));
	const str_vec *paths = usual ? &(str_vec){ &usual, 1, 1 } : &settings->inputs;
	return dataset_open(paths, &settings->dataset, app->notes, &app->dataset);
}

struct error *app_open(struct app *app)
{
	const struct filter_options *options = &app->settings->filter;
	if (app->dataset)
		return NULL;
	TRY(filter_parse(options, &app->filter));
	TRY(open_inputs(app));
	TRY(join_time(app->dataset));
	return filter_attach(options, &app->filter, app->dataset);
}

void app_close(struct app *app)
{
	dataset_close(app->dataset);
	filter_deinit(&app->filter);
}

struct error *app_show(struct app *app, const struct document *document)
{
	const struct settings *settings = app->settings;
	struct text_options text = text_options_for(STDOUT_FILENO, settings->color);
	if (settings->format == FORMAT_TABLE && !settings->no_pager)
		pager_start(&app->pager);
	return render(document, settings->format, text, app->notes, STDOUT_FILENO);
}
