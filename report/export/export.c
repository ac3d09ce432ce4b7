#include "report/export/export.h"

#include <strings.h>

#include "base/parse.h"
#include "report/app/outfile.h"
#include "report/provenance/provenance.h"

extern const struct export_format memrec_export, perf_export, pprof_export, folded_export,
	csv_export;

static const struct export_format *const formats[] = { &memrec_export, &perf_export, &pprof_export,
						       &folded_export, &csv_export };

void export_list_formats(struct words *out)
{
	for (size_t i = 0; i < ARRAY_LEN(formats); i++)
		words_add(out, formats[i]->name, formats[i]->help);
}

static struct error *choose_format(const char *name, const struct export_format **out)
{
	for (size_t i = 0; i < ARRAY_LEN(formats); i++) {
		*out = formats[i];
		if (name && str_eq(name, formats[i]->name))
			return NULL;
	}
	SCOPED(words_deinit) struct words valid = { 0 };
	export_list_formats(&valid);
	return name ? error_new(ERR_USAGE, "unknown format '%s' for --to%s; valid are: %s", name,
				suggest_word(name, &valid), words_join(&valid))
		    : error_new(ERR_USAGE, "export needs --to, with one of: %s",
				words_join(&valid));
}

static struct error *check_usage(const struct settings *settings,
				 const struct export_format *format)
{
	if (!settings->output || !*settings->output)
		return error_new(ERR_USAGE, "export needs -o FILE, or -o - for standard output");
	if (format->whole_trace && settings->inputs.len > 1)
		return error_new(ERR_USAGE, "--to %s converts one file at a time: give one -i",
				 format->name);
	if (format->whole_trace && (settings->sort || settings->fields))
		return error_new(ERR_USAGE, "--to %s takes no --sort or --fields", format->name);
	if (settings->weight_by && !format->one_value)
		return error_new(ERR_USAGE, "--weight-by goes with --to folded");
	return NULL;
}

static struct error *add_key(struct export_job *job, const char *name)
{
	const struct key *key = key_find(name);
	if (!key && job->format->find_column)
		key = job->format->find_column(name);
	if (!key) {
		SCOPED(words_deinit) struct words valid = { 0 };
		key_list(&valid);
		return error_new(ERR_USAGE, "'%s' is no sort key%s; export can add: %s", name,
				 suggest_word(name, &valid), words_join(&valid));
	}
	name = key_spelling(key, name);
	if (str_eq(name, "source")) /* in exports, that is the provenance */
		name = "power7_source";
	for (size_t i = 0; i < job->key_count; i++)
		if (str_eq(job->keys[i].name, name))
			return NULL;
	if (job->key_count == EXPORT_MOST_KEYS)
		return error_new(ERR_USAGE, "export adds at most %d keys", EXPORT_MOST_KEYS);
	job->keys[job->key_count++] = (struct export_key){ name, key };
	return NULL;
}

static struct error *add_keys(struct export_job *job, const char *list)
{
	SCOPED(arena_deinit) struct arena arena = { 0 };
	SCOPED(str_vec_deinit) str_vec names = { 0 };
	if (list)
		parse_split(list + (*list == '+'), ",", &arena, &names);
	vec_for_each(name, &names) {
		bool present = !strcasecmp(*name, "event") ||
			       (job->format->has_column && job->format->has_column(*name));
		if (!present || key_find(*name))
			TRY(add_key(job, *name));
	}
	return NULL;
}

void export_note_caveats(const struct export_job *job, const struct tally *totals)
{
	const struct dataset *dataset = job->app->dataset;
	SCOPED(arena_deinit) struct arena arena = { 0 };
	provenance_note_losses(job->app);
	const char *unsampled = provenance_unsampled_time(dataset, &arena);
	if (unsampled)
		notes_add(job->app->notes, "%s", unsampled);
	uint64_t samples = 0;
	for (size_t i = 0; i < dataset->events.len; i++) {
		const struct event *event = &dataset->events.at[i];
		SCOPED(str_vec_deinit) str_vec warnings = { 0 };
		if (totals[i].samples)
			provenance_warnings(dataset, event, totals[i], &arena, &warnings);
		vec_for_each(warning, &warnings)
			notes_add(job->app->notes, "%s: %s", event->name, *warning);
		samples += totals[i].samples;
	}
	if (!samples)
		provenance_note_no_samples(job->app);
}

static void note_unread_fields(const struct trace *trace)
{
	vec_for_each(name, &trace->unread.set.strings)
		notes_add(trace->notes, "dropped, as memrep does not keep them: the samples' %s",
			  *name);
}

static struct error *write_job(void *context, int fd)
{
	struct export_job *job = context;
	job->fd = fd;
	return job->format->write(job);
}

static struct error *run(struct app *app, struct document *document UNUSED)
{
	const struct export_format *format;
	TRY(choose_format(app->settings->export_to, &format));
	TRY(check_usage(app->settings, format));
	struct export_job job = { .app = app, .format = format };
	TRY(add_keys(&job, app->settings->sort));
	TRY(add_keys(&job, app->settings->fields));
	app->hides_arguments = !app->settings->with_command;
	TRY(app_open(app));
	if (format->whole_trace && app->dataset->filter)
		return error_new(ERR_USAGE, "--to %s copies every sample, so it takes no filters",
				 format->name);
	if (format->whole_trace)
		note_unread_fields(app->dataset->inputs.at[0].trace);

	return outfile_write(
		app, &(struct outfile){ app->settings->output, format->binary, write_job, &job });
}

const struct view export_view = {
	.name = "export",
	.help = "convert a trace: --to FORMAT -o FILE",
	.options = "sort,fields,output,to,weight-by,with-command",
	.run = run,
};
