/* memrep: reports on traces. */
#include <errno.h>
#include <locale.h>
#include <signal.h>
#include <unistd.h>

#include "base/cli/progress.h"
#include "base/file.h"
#include "base/text.h"
#include "report/help.h"
#include "report/views.h"

enum { EXIT_FAILED = 1, EXIT_USAGE = 2 };

static struct error *run(int argc, char **argv, struct settings *settings, struct app *app)
{
	if (usage_serve(&memrep_usage, argc, argv, settings, stdout))
		return NULL;
	TRY(options_parse(&settings_table, argc, argv, settings, &settings->operands));
	if (settings->help) {
		help_print(stdout);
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
