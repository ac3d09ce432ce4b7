/* Works out what the word under the cursor can become, so that the shells' scripts need to know
 * nothing about the options. */
#include <ctype.h>

#include "base/cli/usage.h"
#include "base/strset.h"
#include "base/text/text.h"

struct completion {
	const struct usage *usage;
	const void *settings;
	const char *word;
	FILE *out;
};

/* The option that `word` ends in, if that takes a value. *value is then where the value begins in
 * the word, or 0 if it is the next word. */
static const struct option_spec *option_with_value(const struct option_table *table,
						   const char *word, size_t *value)
{
	if (str_starts(word, "--")) {
		size_t len = strcspn(word, "=");
		const struct option_spec *spec = options_named(table, word + 2, len - 2);
		*value = word[len] ? len + 1 : 0;
		return spec && spec->arg ? spec : NULL;
	}
	for (size_t i = 1; word[0] == '-' && word[i]; i++) {
		const struct option_spec *spec = options_lettered(table, word[i]);
		*value = word[i + 1] ? i + 1 : 0;
		if (spec && spec->arg)
			return spec;
	}
	return NULL;
}

static const struct vocabulary *find_vocabulary(const struct usage *usage, const char *option)
{
	for (size_t i = 0; i < usage->vocabulary_count; i++)
		if (str_eq(usage->vocabularies[i].option ?: "", option))
			return &usage->vocabularies[i];
	return NULL;
}

/* Names and descriptions may come from anybody's catalogue, and go to a shell. */
static void offer(const struct completion *c, const struct words *words, size_t start, bool commas)
{
	const char *comma = commas ? strrchr(c->word + start, ',') : NULL;
	if (comma)
		start = comma + 1 - c->word;
	SCOPED(strset_deinit) struct strset seen = { 0 };
	SCOPED(buffer_deinit) struct buffer lines = { 0 };
	bool goes_on = commas;
	vec_for_each(word, &words->list) {
		if (!strset_add(&seen, word->name) || !str_starts(word->name, c->word + start) ||
		    strpbrk(word->name, " \t\n\"'\\$`;&|<>(){}*?!"))
			continue;
		goes_on |= strchr(word->name, '=') != NULL;
		text_put_printable(&lines, word->name);
		buffer_putc(&lines, '\t');
		text_put_printable(&lines, word->help ?: "");
		buffer_putc(&lines, '\n');
	}
	fprintf(c->out, "%s %zu\n%s", goes_on ? "list" : "words", start, buffer_str(&lines));
}

static void complete_value(const struct completion *c, const struct option_spec *spec, size_t start)
{
	const struct vocabulary *vocabulary = find_vocabulary(c->usage, spec->name);
	SCOPED(words_deinit) struct words words = { 0 };
	if (vocabulary) {
		if (vocabulary->list)
			vocabulary->list(&words);
		else
			vocabulary->list_given(c->settings, &words);
		offer(c, &words, start, vocabulary->commas);
	} else if (str_eq(spec->arg, "FILE") || str_eq(spec->arg, "DIR")) {
		fprintf(c->out, "%s %zu\n", str_eq(spec->arg, "DIR") ? "dirs" : "files", start);
	} else {
		/* A value's name in small letters spells out the values: a|b|c, or a,b for a list.
		 */
		if (islower((unsigned char)spec->arg[0]))
			words_add_split(&words, spec->arg, "|,");
		offer(c, &words, start, strchr(spec->arg, ','));
	}
}

static void complete_operand(const struct completion *c, bool is_first)
{
	const struct vocabulary *vocabulary = find_vocabulary(c->usage, "");
	SCOPED(words_deinit) struct words words = { 0 };
	if (vocabulary && is_first)
		vocabulary->list(&words);
	vec_for_each(word, &words.list) {
		if (str_starts(word->name, c->word)) {
			offer(c, &words, 0, false);
			return;
		}
	}
	fputs("files 0\n", c->out);
}

void usage_complete(const struct usage *usage, int argc, char **argv, void *settings, FILE *out)
{
	const struct option_table *table = usage->options;
	int last = argc - 1;
	struct completion c = { usage, settings, argv[last], out };

	/* A line that is still being typed need not be valid. */
	SCOPED(str_vec_deinit) str_vec operands = { 0 };
	error_free(options_parse(table, last, argv, settings, &operands));

	bool options_ended = false;
	size_t value = 0;
	const struct option_spec *spec;
	for (int i = 1; i <= last; i++) {
		if (options_ended || argv[i][0] != '-') {
			if (table->stop_at_operand) {
				fprintf(out, "command %d\n", i);
				return;
			}
		} else if (i < last && str_eq(argv[i], "--")) {
			options_ended = true;
		} else if (i < last && (spec = option_with_value(table, argv[i], &value)) &&
			   !value && ++i == last) {
			complete_value(&c, spec, 0);
			return;
		}
	}

	if (options_ended || c.word[0] != '-') {
		complete_operand(&c, !operands.len);
	} else if ((spec = option_with_value(table, c.word, &value)) && value) {
		complete_value(&c, spec, value);
	} else {
		SCOPED(words_deinit) struct words words = { 0 };
		options_list(table, &words);
		offer(&c, &words, 0, false);
	}
}
