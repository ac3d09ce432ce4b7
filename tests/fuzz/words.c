/* A command line, a word a line, for both programs. The fixed part is a trace to report on. */
#include "base/parse.h"
#include "report/habits.h"
#include "report/views.h"
#include "tests/fuzz/fuzz.h"

/* The views that run write no file, start no program, and read only the trace. */
static struct error *give_to_memrep(const str_vec *words)
{
	SCOPED(settings_deinit) struct settings settings = { 0 };
	SCOPED(notes_deinit) struct notes notes = { 0 };
	const struct view *view;
	TRY(habits_parse((int)words->len, (char **)words->at, &settings));
	TRY(view_choose(&settings, &notes, &view));
	if (!parse_list_has("report,script,c2c,advise,layout,annotate,diff", ',', view->name))
		return NULL;
	settings.inputs.len = 0;
	if (str_eq(view->name, "diff"))
		vec_for_each(operand, &settings.operands)
			*operand = "trace";
	else
		vec_push(&settings.inputs, "trace");
	settings.dataset.jobs = settings.no_pager = true;
	settings.dataset.search.symfs = settings.dataset.search.buildid_dir = "empty";
	struct app app = { .settings = &settings, .notes = &notes };
	struct error *err = view_run(view, &app);
	app_close(&app);
	return err;
}

void fuzz_words(const struct fuzz_input *input)
{
	if (strstr(input->text, "file:"))
		return;
	SCOPED(arena_deinit) struct arena arena = { 0 };
	SCOPED(str_vec_deinit) str_vec words = { 0 };
	vec_push(&words, "program");
	vec_push(&words, "-q");
	parse_split(input->text, "\n", &arena, &words);
	vec_push(&words, NULL);
	words.len--;
	fuzz_memrec_line(&words);
	fuzz_write("trace", input->fixed.data, input->fixed.size);
	error_free(give_to_memrep(&words));
}
