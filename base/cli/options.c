#include "base/cli/options.h"

#include <getopt.h>

#include "base/buffer.h"
#include "base/parse.h"

enum { OPERAND = 1, FIRST_LONG = 256 };

static struct error *parse_choice(const char *choices, const char *text, int *index)
{
	SCOPED(words_deinit) struct words words = { 0 };
	words_add_split(&words, choices, "|");
	vec_for_each(word, &words.list) {
		if (str_eq(word->name, text)) {
			*index = (int)(word - words.list.at);
			return NULL;
		}
	}
	return error_new(ERR_USAGE, "expected %s, not '%s'%s", choices, text,
			 suggest_word(text, &words));
}

struct error *options_bad_list(const char *choices, const char *text)
{
	SCOPED(words_deinit) struct words valid = { 0 };
	SCOPED(words_deinit) struct words typed = { 0 };
	words_add_split(&valid, choices, ",");
	words_add_split(&typed, text, ",");
	const char *hint = "";
	vec_for_each(word, &typed.list) {
		bool known = false;
		vec_for_each(choice, &valid.list)
			known |= str_eq(word->name, choice->name);
		if (!known && !*hint)
			hint = suggest_word(word->name, &valid);
	}
	return error_new(ERR_USAGE, "expected %s or %s, not '%s'%s", words_join(&valid), choices,
			 text, hint);
}

static struct error *expect(bool holds, const char *what, const char *text)
{
	return holds ? NULL : error_new(ERR_USAGE, "expected %s, not '%s'", what, text);
}

static struct error *store(const struct option_spec *spec, const char *text, void *field)
{
	switch (spec->type) {
	case OPTION_HEADING:
		break;
	case OPTION_FLAG:
		*(bool *)field = true;
		break;
	case OPTION_STRING:
		*(const char **)field = text;
		break;
	case OPTION_STRINGS:
		vec_push((str_vec *)field, text);
		return spec->parse ? spec->parse(text, field) : NULL;
	case OPTION_U64:
		return expect(parse_u64(text, field), "a whole number", text);
	case OPTION_COUNT:
		return expect(parse_u64(text, field) && *(uint64_t *)field,
			      "a whole number above 0", text);
	case OPTION_DOUBLE:
		return expect(parse_double(text, field) && *(double *)field >= 0,
			      "a number such as 0.5", text);
	case OPTION_RANGES:
		return expect(*text && parse_ranges(text, field), "a list such as 0-3,8", text);
	case OPTION_CHOICE:
		return parse_choice(spec->arg, text, field);
	case OPTION_CUSTOM:
		return spec->parse(text, field);
	}
	return NULL;
}

const struct option_spec *options_lettered(const struct option_table *table, int letter)
{
	for (size_t i = 0; letter && i < table->count; i++)
		if (table->rows[i].letter == letter)
			return &table->rows[i];
	return NULL;
}

const struct option_spec *options_named(const struct option_table *table, const char *name,
					size_t len)
{
	const struct option_spec *found = NULL;
	size_t matches = 0;
	for (size_t i = 0; i < table->count; i++) {
		if (!table->rows[i].name || strncmp(table->rows[i].name, name, len) != 0)
			continue;
		found = &table->rows[i];
		if (!found->name[len])
			return found;
		matches++;
	}
	return matches == 1 ? found : NULL;
}

void options_list(const struct option_table *table, struct words *out)
{
	for (const struct option_spec *spec = table->rows; spec < table->rows + table->count;
	     spec++)
		if (spec->name && spec->help)
			words_add(out, arena_printf(&out->arena, "--%s", spec->name), spec->help);
}

static const struct option_spec *find_spec(const struct option_table *table, int code)
{
	return code >= FIRST_LONG ? &table->rows[code - FIRST_LONG] : options_lettered(table, code);
}

static struct error *unknown_option(const struct option_table *table, const char *word)
{
	SCOPED(words_deinit) struct words words = { 0 };
	options_list(table, &words);
	const char *name = arena_strndup(&words.arena, word, strcspn(word, "="));
	size_t longer = 0;
	vec_for_each(option, &words.list)
		if (str_starts(option->name, name))
			words.list.at[longer++] = *option;
	if (longer > 1) {
		words.list.len = longer;
		return error_new(ERR_USAGE, "'%s' is ambiguous (did you mean %s?)", name,
				 words_join(&words));
	}
	const char *hint = suggest_word(name, &words);
	return error_new(ERR_USAGE, "unknown option '%s'%s", word, *hint ? hint : " (see --help)");
}

/* Explains getopt's refusal of `word`. */
static struct error *refusal(const struct option_table *table, const char *word)
{
	const struct option_spec *spec = find_spec(table, optopt);
	if (spec && spec->arg)
		return error_new(ERR_USAGE, "--%s needs a value (%s)", spec->name, spec->arg);
	if (spec)
		return error_new(ERR_USAGE, "--%s takes no value", spec->name);
	if (optopt)
		return error_new(ERR_USAGE, "unknown option '-%c' (see --help)", optopt);
	return unknown_option(table, word);
}

struct error *options_parse(const struct option_table *table, int argc, char **argv, void *settings,
			    str_vec *operands)
{
	SCOPED(free_ptr) struct option *longs = xcalloc(table->count + 1, sizeof(*longs));
	SCOPED(buffer_deinit) struct buffer letters = { 0 };
	buffer_puts(&letters, table->stop_at_operand ? "+" : "-");
	for (size_t i = 0, count = 0; i < table->count; i++) {
		const struct option_spec *spec = &table->rows[i];
		if (spec->name)
			longs[count++] = (struct option){ .name = spec->name,
							  .has_arg = spec->arg != NULL,
							  .val = FIRST_LONG + (int)i };
		if (spec->letter)
			buffer_printf(&letters, "%c%s", spec->letter, spec->arg ? ":" : "");
	}

	opterr = optind = 0;
	for (int code; (code = getopt_long(argc, argv, buffer_str(&letters), longs, NULL)) >= 0;) {
		if (code == OPERAND) {
			vec_push(operands, optarg);
			continue;
		}
		const struct option_spec *spec = find_spec(table, code);
		if (!spec)
			return refusal(table, argv[optind - 1]);
		struct error *err = store(spec, optarg, (char *)settings + spec->offset);
		if (err && code < FIRST_LONG)
			return error_wrap(err, "-%c", code);
		/* A hidden option stands in for one that the user typed. */
		TRY(spec->help ? error_wrap(err, "--%s", spec->name) : err);
	}
	for (int i = optind; i < argc; i++)
		vec_push(operands, argv[i]);
	return NULL;
}

void options_release(const struct option_table *table, void *settings)
{
	for (size_t i = 0; i < table->count; i++) {
		void *field = (char *)settings + table->rows[i].offset;
		if (table->rows[i].type == OPTION_STRINGS)
			str_vec_deinit(field);
		else if (table->rows[i].type == OPTION_RANGES)
			u64_vec_deinit(field);
	}
}
