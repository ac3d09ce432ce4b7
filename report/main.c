/* memrep: reports on traces. */
#include <errno.h>
#include <locale.h>
#include <signal.h>
#include <unistd.h>

#include "base/cli/progress.h"
#include "base/cli/usage.h"
#include "base/file.h"
#include "base/text.h"
#include "report/export/export.h"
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

static struct error *run(int argc, char **argv, struct settings *settings, struct app *app)
{
	if (usage_serve(&memrep_usage, argc, argv, settings, stdout))
		return NULL;
	TRY(options_parse(&settings_table, argc, argv, settings, &settings->operands));
	if (settings->help) {
		print_help(stdout);
		return NULL;
	}
	if (settings->version) {
		usage_print_version(&memrep_usage, stdout);
		return NULL;
	}
	const struct view *view;
	TRY(view_choose(settings, app->notes, &view));
	return view_run(view, app);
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

/* DWARF is mapped, so a build that overwrites a binary pulls pages from under us. */
static void explain_bus_error(int number UNUSED)
{
	static const char text[] = "memrep: a binary or debug file was cut short or became "
				   "unreadable while it was being read: run memrep again\n";
	ssize_t written UNUSED = write(STDERR_FILENO, text, sizeof(text) - 1);
	_exit(EXIT_FAILED);
}

int main(int argc, char **argv)
{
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
	app_close(&app);
	if (!err && (fflush(stdout) || ferror(stdout)))
		err = error_system(errno, "cannot write");
	/* Warnings wait for the pager, which would draw over them. */
	err = pager_finish(&app.pager, err);

	SCOPED(str_vec_deinit) str_vec warnings = notes_sorted(&notes);
	vec_for_each(warning, &warnings)
		text_message("memrep: warning", *warning);
	if (!err)
		return app.status;
	text_message("memrep", err->message);
	int status = err->code == ERR_USAGE ? EXIT_USAGE : EXIT_FAILED;
	error_free(err);
	return status;
}
