#include "report/views.h"

#include "base/file.h"
#include "base/parse.h"

extern const struct view report_view, layout_view, info_view, annotate_view, advise_view, c2c_view,
	script_view, stat_view, tui_view, top_view, html_view, export_view;

/* In the order of --help. The first is the default. */
static const struct view *const views[] = { &report_view,   &layout_view, &info_view,
					    &annotate_view, &advise_view, &c2c_view,
					    &script_view,   &stat_view,	  &diff_view,
					    &tui_view,	    &top_view,	  &html_view,
					    &export_view };

/* A script would go wrong if one of these were ignored. The others only change what is shown. */
static const char binding_options[] = "output,to,weight-by,fail-if,metric,all-cpus,source,heap";

void view_list(struct words *out)
{
	for (size_t i = 0; i < ARRAY_LEN(views); i++)
		vec_push(&out->list, (struct listed_word){ views[i]->name, views[i]->help,
							   views[i]->operands ?: "" });
}

const struct view *view_find(const char *name)
{
	for (size_t i = 0; i < ARRAY_LEN(views); i++)
		if (str_eq(views[i]->name, name))
			return views[i];
	return NULL;
}

static size_t count_words(const char *text)
{
	size_t words = *text != 0;
	for (; *text; text++)
		words += *text == ' ';
	return words;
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
	return view->operands && view->operands[0] == '[';
}

static bool is_input(const struct settings *settings, const char *word)
{
	return settings->inputs.len && file_exists("%s", word);
}

/* Takes the view's name off the operands. Files after an -i are inputs too, so that a shell's
 * pattern can follow it; a lone optional operand gives way only to what looks like a path. */
static struct error *take_operands(struct settings *settings, const struct view **out)
{
	str_vec *operands = &settings->operands;
	const struct view *named = NULL;
	size_t kept = 0, wanted = 0;
	vec_for_each(word, operands) {
		if (!named && (named = view_find(*word)))
			wanted = count_words(named->operands ?: "");
		else if ((named && named->takes_command) ||
			 (kept < wanted &&
			  !(is_optional(named) && (wanted > 1 || strpbrk(*word, "./")) &&
			    is_input(settings, *word))))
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

static struct error *check_option(const struct view *view, const char *option, struct notes *notes)
{
	SCOPED(words_deinit) struct words takers = { 0 };
	for (size_t i = 0; i < ARRAY_LEN(views); i++)
		if (parse_list_has(views[i]->options, ',', option))
			words_add(&takers, views[i]->name, NULL);
	if (!takers.list.len || parse_list_has(view->options, ',', option))
		return NULL;
	if (parse_list_has(binding_options, ',', option))
		return error_new(ERR_USAGE, "%s takes no --%s, which goes with: %s", view->name,
				 option, words_join(&takers));
	notes_add(notes, "%s ignores --%s, which goes with: %s", view->name, option,
		  words_join(&takers));
	return NULL;
}

struct error *view_choose(struct settings *settings, struct notes *notes, const struct view **out)
{
	*out = views[0];
	TRY(take_operands(settings, out));
	for (size_t i = 0; i < settings_table.count; i++)
		if (settings_has(settings, &settings_table.rows[i]))
			TRY(check_option(*out, settings_table.rows[i].name, notes));
	if (settings->counts_only && settings->metrics.len)
		return error_new(ERR_USAGE, "--counts and -M exclude each other");
	return NULL;
}
