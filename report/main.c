/* memrep: reports on traces. */
#include <errno.h>
#include <locale.h>
#include <signal.h>
#include <unistd.h>

#include "base/file.h"
#include "base/progress.h"
#include "base/text.h"
#include "report/export/export.h"
#include "report/help.h"
#include "report/html/html.h"
#include "report/views.h"

enum { EXIT_FAILED = 1, EXIT_USAGE = 2 };

static size_t count_words(const char *text)
{
	size_t words = *text != 0;
	for (; *text; text++)
		words += *text == ' ';
	return words;
}

static const struct view *find_view(const char *name)
{
	for (size_t i = 0; i < view_count; i++)
		if (str_eq(views[i].name, name))
			return &views[i];
	return NULL;
}

static struct error *unknown_view(const char *name)
{
	SCOPED(words_deinit) struct words valid = { 0 };
	view_list(&valid);
	const char *hint = suggest_word(name, &valid);
	return error_new(ERR_USAGE, "unknown view '%s'%s; valid are: %s", name,
			 *hint ? hint : " (to read a file, use -i)", words_join(&valid));
}

static bool is_optional(const struct view *view)
{
	return view->operands[0] == '[';
}

static bool is_input(const struct settings *settings, const char *word)
{
	return settings->inputs.len && file_exists("%s", word);
}

/* Takes the view's name off the operands. Files after an -i are inputs too, so that a shell's
 * pattern can follow it; an optional operand gives way only to what looks like a path. */
static struct error *choose_view(struct settings *settings, const struct view **out)
{
	str_vec *operands = &settings->operands;
	const struct view *named = NULL;
	size_t kept = 0, wanted = 0;
	vec_for_each(word, operands) {
		if (!named && (named = find_view(*word)))
			wanted = count_words(named->operands);
		else if (kept < wanted &&
			 !(is_optional(named) && strpbrk(*word, "./") && is_input(settings, *word)))
			operands->at[kept++] = *word;
		else if (is_input(settings, *word))
			vec_push(&settings->inputs, *word);
		else if (!named)
			return unknown_view(*word);
		else
			return error_new(ERR_USAGE,
					 "unexpected argument '%s' (to read a file, use -i)",
					 *word);
	}
	operands->len = kept;
	if (named)
		*out = named;
	return kept < wanted && !is_optional(*out)
		       ? error_new(ERR_USAGE, "usage: memrep %s %s", (*out)->name, (*out)->operands)
		       : NULL;
}

static struct error *run(int argc, char **argv, struct settings *settings,
			 struct invocation *invocation)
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
	const struct view *view = &views[0];
	TRY(choose_view(settings, &view));
	if (settings->fail_if.len && view->run != view_diff)
		return error_new(ERR_USAGE, "--fail-if goes with diff");
	if (settings->weight_by && view->run != view_export)
		return error_new(ERR_USAGE, "--event and --weight-by go with export");
	if (settings->metrics.len && view->run != view_stat && view->run != view_html)
		return error_new(ERR_USAGE, "-M goes with stat or html: memrep stat -M NAME");
	return view->run(invocation);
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
	progress_enable();
	SCOPED(settings_deinit) struct settings settings = { 0 };
	SCOPED(notes_deinit) struct notes notes = { 0 };
	struct pager pager = { 0 };
	struct invocation invocation = { .settings = &settings, .notes = &notes, .pager = &pager };
	struct error *err = run(argc, argv, &settings, &invocation);
	invocation_close(&invocation);
	if (!err && (fflush(stdout) || ferror(stdout)))
		err = error_system(errno, "cannot write");
	/* Warnings wait for the pager, which would draw over them. */
	err = pager_finish(&pager, err);

	SCOPED(str_vec_deinit) str_vec warnings = notes_sorted(&notes);
	vec_for_each(warning, &warnings)
		text_message("memrep: warning", *warning);
	if (!err)
		return invocation.status;
	text_message("memrep", err->message);
	int status = err->code == ERR_USAGE ? EXIT_USAGE : EXIT_FAILED;
	error_free(err);
	return status;
}
