#include "base/cli/habits.h"

#include <ctype.h>

#include "base/parse.h"

struct translator {
	const struct habits *habits;
	const char *command;
	const str_vec *typed;
	size_t next; /* in that */
	struct translation *out;
	struct error *refusal;
};

bool habit_always(const char *next UNUSED)
{
	return true;
}

bool habit_if_number(const char *next)
{
	return isdigit((unsigned char)*next);
}

bool habit_unless_number(const char *next)
{
	return !habit_if_number(next);
}

bool habit_all_among(const char *words, const char *next)
{
	SCOPED(arena_deinit) struct arena arena = { 0 };
	SCOPED(str_vec_deinit) str_vec items = { 0 };
	parse_split(next, ",", &arena, &items);
	vec_for_each(item, &items)
		if (!parse_list_has(words, ',', *item))
			return false;
	return items.len;
}

str_vec habits_copy_line(int argc, char **argv)
{
	str_vec line = { 0 };
	for (int i = 0; i < argc; i++)
		vec_push(&line, argv[i]);
	return line;
}

void translation_deinit(struct translation *translation)
{
	vec_deinit(&translation->argv);
	vec_deinit(&translation->operands);
	arena_deinit(&translation->arena);
}

/* NULL at the end of the line. */
static const char *peek(const struct translator *t)
{
	return t->next < t->typed->len ? t->typed->at[t->next] : NULL;
}

static void copy_next(struct translator *t)
{
	if (peek(t))
		vec_push(&t->out->argv, t->typed->at[t->next++]);
}

/* By its name, or else its letter. `value` is what follows in the same word, or NULL. */
static const struct habit *find_habit(const struct translator *t, const char *name, char letter,
				      const struct option_spec *own, const char *value)
{
	/* Ours would only refuse a value that it does not take. */
	bool unwanted = name && value && own && !own->arg;
	const char *next = value ?: peek(t) ?: "";
	const struct habit *end = t->habits->rows + t->habits->count;
	for (const struct habit *habit = t->habits->rows; habit < end; habit++) {
		if ((name ? !habit->name || !str_eq(habit->name, name) : habit->letter != letter) ||
		    (habit->commands && !parse_list_has(habit->commands, ',', t->command)))
			continue;
		bool applies = habit->words	? habit_all_among(habit->words, next)
			       : habit->applies ? habit->applies(next)
						: !own;
		if (applies || ((habit->words || habit->applies) && unwanted &&
				habit->takes == HABIT_VALUE && habit->ours))
			return habit;
	}
	return NULL;
}

static void refuse(struct translator *t, const char *option, const char *why)
{
	t->refusal = error_first(t->refusal, error_new(ERR_USAGE, "%s: %s", option, why));
}

static void follow(struct translator *t, const struct habit *habit, const char *option,
		   const char *value)
{
	if (!value && habit->takes == HABIT_VALUE && (value = peek(t)))
		t->next++;
	if (!habit->ours)
		refuse(t, option, habit->advice);
	else if (habit->takes != HABIT_OPTIONAL && !value != (habit->takes == HABIT_FLAG))
		refuse(t, option, value ? "it takes no value" : "it needs a value");
	else if (str_eq(habit->ours, "%s"))
		vec_push(&t->out->argv, value);
	else if (str_ends(habit->ours, "="))
		vec_push(&t->out->argv,
			 arena_printf(&t->out->arena, "%s%s", habit->ours, value ?: ""));
	else if (*habit->ours)
		vec_push(&t->out->argv, habit->ours);
}

static void translate_long(struct translator *t, const char *word)
{
	size_t len = strcspn(word, "=");
	const char *option = arena_strndup(&t->out->arena, word, len), *name = option + 2;
	const char *value = word[len] ? word + len + 1 : NULL;
	const struct option_spec *own = options_named(t->habits->options, name, strlen(name));
	bool exact = own && str_eq(own->name, name);
	const struct habit *habit = find_habit(t, name, 0, exact ? own : NULL, value);
	if (habit) {
		follow(t, habit, option, value);
		return;
	}
	vec_push(&t->out->argv, word);
	if (own && own->arg && !value)
		copy_next(t);
}

static void translate_letters(struct translator *t, const char *letters)
{
	for (; *letters; letters++) {
		const char *option = arena_printf(&t->out->arena, "-%c", *letters);
		const char *rest = letters[1] ? letters + 1 : NULL;
		const struct option_spec *own = options_lettered(t->habits->options, *letters);
		const struct habit *habit = find_habit(t, NULL, *letters, own, rest);
		if (habit) {
			follow(t, habit, option, habit->takes == HABIT_FLAG ? NULL : rest);
			if (habit->takes != HABIT_FLAG)
				return;
		} else if (own && !own->arg) {
			vec_push(&t->out->argv, option);
		} else if (*letters == '-') {
			refuse(t, option, "unknown option (see --help)");
			return;
		} else {
			vec_push(&t->out->argv, arena_printf(&t->out->arena, "-%s", letters));
			if (own && !rest)
				copy_next(t);
			return;
		}
	}
}

struct error *habits_translate(const struct habits *habits, const char *command,
			       const str_vec *typed, struct translation *out)
{
	out->argv.len = out->operands.len = out->dashes = 0;
	struct translator t = { habits, command, typed, .out = out };
	copy_next(&t);
	for (const char *word; (word = peek(&t));) {
		if (str_eq(word, "--")) {
			out->dashes = t.next;
			break;
		}
		if (word[0] != '-' || !word[1]) {
			vec_push(&out->operands, t.next);
			if (habits->options->stop_at_operand)
				break;
			copy_next(&t);
			continue;
		}
		t.next++;
		if (word[1] == '-')
			translate_long(&t, word);
		else
			translate_letters(&t, word + 1);
	}
	while (peek(&t))
		copy_next(&t);
	vec_push(&out->argv, NULL);
	out->argv.len--;
	return t.refusal;
}
