/* memrep: reports on traces. */
#include <errno.h>
#include <locale.h>
#include <signal.h>
#include <unistd.h>

#include "base/cli/progress.h"
#include "base/cli/usage.h"
#include "base/file.h"
#include "base/memory.h"
#include "base/parse.h"
#include "base/text/text.h"
#include "report/export/export.h"
#include "report/habits.h"
#include "report/query/field.h"
#include "report/views.h"

enum { EXIT_FAILED = 1, EXIT_USAGE = 2 };

static void list_conditions(struct words *out)
{
	key_list(out);
	vec_for_each(key, &out->list)
		key->name = arena_printf(&out->arena, "%s=", key->name);
}

/* Without --cpuid, those that every CPU has: opening a trace could take too long for a Tab key. */
static void list_metrics(const void *so_far, struct words *out)
{
	const struct settings *settings = so_far;
	SCOPED(notes_deinit) struct notes notes = { 0 };
	SCOPED(pmu_catalog_deinit) struct pmu_catalog catalog = { 0 };
	error_free(pmu_catalog_load(&settings->catalog, NULL, NULL, &notes, &catalog));
	pmu_catalog_list_metrics(&catalog, true, out);
	words_add(out, "all", "every metric that can be computed");
}

static const struct vocabulary vocabularies[] = {
	{ NULL, view_list, .title = "Views" },
	{ "sort", key_list, .commas = true, .title = "Keys" },
	{ "fields", field_list, .commas = true, .title = "Fields" },
	{ "where", list_conditions, .commas = false },
	{ "level", filter_list_levels, .commas = true },
	{ "metric", .list_given = list_metrics, .commas = true },
	{ "to", export_list_formats, .title = "Formats of export" },
};

static const struct usage memrep_usage = { "memrep", &settings_table, vocabularies,
					   ARRAY_LEN(vocabularies) };

static void print_help(FILE *out)
{
	fputs("Usage: memrep [VIEW] [OPTION]...\n"
	      "Show which level of the memory hierarchy served a program's accesses.\n",
	      out);
	usage_print_tables(&memrep_usage, out);
}

/* As comments, so that what reads the rest can pass over it. CSV and JSON have no comments. */
static struct error *print_header(struct app *app)
{
	SCOPED(document_deinit) struct document document = { 0 };
	TRY(view_find("info")->run(app, &document));
	app->shows_whole_model = app->settings->verbose;
	struct printer printer = { .fd = PRINTER_IN_MEMORY };
	render_text(&document, (struct text_options){ 0 }, &printer);
	SCOPED(free_ptr) char *text = buffer_release(&printer.text);
	SCOPED(buffer_deinit) struct buffer out = { 0 };
	for (char *rest = text; rest;) {
		const char *line = strsep(&rest, "\n");
		buffer_printf(&out, "#%s%s\n", *line ? " " : "", line);
	}
	bool for_people = app->settings->format == FORMAT_TABLE;
	if (for_people && !app->settings->no_pager)
		pager_start(&app->pager);
	return file_write(for_people ? STDOUT_FILENO : STDERR_FILENO, out.data, out.len);
}

static void describe_binaries(const struct dataset *dataset, struct notes *out)
{
	for (size_t id = 0; id < binary_set_count(dataset->binaries); id++) {
		struct binary *binary = binary_set_get(dataset->binaries, id);
		struct binary_status status = binary_status(binary);
		if (status.state != BINARY_UNUSED)
			notes_add(out, "%s: build ID %s, symbols from %s, DWARF from %s%s%s",
				  binary_path(binary),
				  *binary_build_id(binary) ? binary_build_id(binary) : "unknown",
				  status.state == BINARY_SAVED			? "the trace"
				  : status.state == BINARY_FOUND && status.path ? status.path
										: "nowhere",
				  status.dwarf_path ?: "nowhere", status.problem ? "; " : "",
				  status.problem ?: "");
	}
}

static void print_notes(const char *prefix, const struct notes *notes)
{
	SCOPED(str_vec_deinit) str_vec texts = notes_sorted(notes);
	vec_for_each(text, &texts)
		text_message(prefix, *text);
}

static struct error *run(int argc, char **argv, struct settings *settings, struct app *app)
{
	if (usage_serve(&memrep_usage, argc, argv, settings, stdout))
		return NULL;
	TRY(habits_parse(argc, argv, settings));
	if (settings->help) {
		print_help(stdout);
		return NULL;
	}
	if (settings->version) {
		usage_print_version(&memrep_usage, stdout);
		return NULL;
	}
	memory_set_budget(settings->max_memory);
	const struct view *view;
	TRY(view_choose(settings, app->notes, &view));
	app->shows_whole_model = settings->verbose;
	bool has_header = parse_list_has(view->options, ',', "header");
	if (has_header && settings->header_only && settings->format != FORMAT_TABLE)
		return view_run(view_find("info"), app);
	if (has_header && (settings->header || settings->header_only))
		TRY(print_header(app));
	return has_header && settings->header_only ? NULL : view_run(view, app);
}

/* `memrep | head` ends quietly even if our parent ignored or blocked the signal. */
static void die_with_the_pipe(void)
{
	sigset_t set;
	sigemptyset(&set);
	sigaddset(&set, SIGPIPE);
	signal(SIGPIPE, SIG_DFL);
	sigprocmask(SIG_UNBLOCK, &set, NULL);
}

/* DWARF and copies of the stack are mapped, so overwriting a file pulls pages from under us. */
static void explain_bus_error(int number UNUSED)
{
	static const char text[] =
		"memrep: a binary, debug file or perf.data was cut short or became "
		"unreadable while it was being read: run memrep again\n";
	ssize_t written UNUSED = write(STDERR_FILENO, text, sizeof(text) - 1);
	_exit(EXIT_FAILED);
}

int main(int argc, char **argv)
{
	memory_start(EXIT_FAILED, NULL);
	setlocale(LC_CTYPE, "");
	die_with_the_pipe();
	signal(SIGBUS, explain_bus_error);
	signal(SIGXFSZ, SIG_IGN); /* so that the write fails, and says why */
	/* Each input keeps a descriptor or more, and a fleet has more files than the soft limit. */
	file_raise_open_limit();
	progress_enable();
	SCOPED(settings_deinit) struct settings settings = { 0 };
	SCOPED(notes_deinit) struct notes notes = { 0 };
	struct app app = { .settings = &settings, .notes = &notes };
	struct error *err = run(argc, argv, &settings, &app);
	SCOPED(notes_deinit) struct notes details = { 0 };
	if (settings.verbose && app.dataset)
		describe_binaries(app.dataset, &details);
	app_close(&app);
	if (!err && (fflush(stdout) || ferror(stdout)))
		err = error_system(errno, "cannot write");
	/* Warnings wait for the pager, which would draw over them. */
	err = pager_finish(&app.pager, err);

	print_notes("memrep", &details);
	if (!settings.quiet)
		print_notes("memrep: warning", &notes);
	if (!err)
		return app.status;
	text_message("memrep", err->message);
	int status = err->code == ERR_USAGE ? EXIT_USAGE : EXIT_FAILED;
	error_free(err);
	return status;
}
