#include "report/analysis/diff/stable_names.h"

#include <ctype.h>

#define DIGITS "0123456789"

/* GCC's and LLVM's. */
static const char *const clone_words[] = {
	"constprop", "isra",	    "part",    "cold",	  "lto_priv", "localalias", "clone",
	"llvm",	     "specialized", "argelim", "argprom", "__uniq",   "__part",
};

/* The length of ".word" and any ".123" after it at the start of `text`, or 0. */
static size_t suffix_length(const char *text)
{
	for (size_t i = 0; *text == '.' && i < ARRAY_LEN(clone_words); i++) {
		if (!str_starts(text + 1, clone_words[i]))
			continue;
		const char *end = text + 1 + strlen(clone_words[i]);
		while (*end == '.' && isdigit((unsigned char)end[1]))
			end += 1 + strspn(end + 1, DIGITS);
		if (!isalnum((unsigned char)*end) && *end != '_')
			return end - text;
	}
	return 0;
}

/* The same, also as demanglers spell it. */
static size_t clone_length(const char *text)
{
	static const char *const brackets[][2] = { { " [clone ", "]" }, { " (", ")" }, { "", "" } };
	for (size_t i = 0; i < ARRAY_LEN(brackets); i++) {
		if (!str_starts(text, brackets[i][0]))
			continue;
		const char *suffix = text + strlen(brackets[i][0]);
		const char *end = suffix + suffix_length(suffix);
		if (end > suffix && str_starts(end, brackets[i][1]))
			return end - text + strlen(brackets[i][1]);
	}
	return 0;
}

static size_t clone_or_position_length(const char *text)
{
	if (str_starts(text, "+0x"))
		return strlen("+0x") + strspn(text + strlen("+0x"), DIGITS "abcdef");
	if (strchr(":. ", *text) && isdigit((unsigned char)text[1]))
		return 1 + strspn(text + 1, DIGITS);
	return clone_length(text);
}

static void put_without(const char *label, size_t (*length_at)(const char *text),
			struct buffer *out)
{
	for (const char *at = label; *at;) {
		size_t skipped = at > label ? length_at(at) : 0;
		if (skipped)
			at += skipped;
		else
			buffer_putc(out, *at++);
	}
}

void put_without_clones(const char *label, struct buffer *out)
{
	put_without(label, clone_length, out);
}

void put_without_positions(const char *label, struct buffer *out)
{
	put_without(label, clone_or_position_length, out);
}

bool key_names_symbols(const struct key *key)
{
	return key->label == label_symbol || key->fill == fill_callers;
}

bool key_has_positions(const struct key *key)
{
	if (key->fill == fill_srcline_place)
		return key->param != SRCLINE_FILE;
	return key == &keys[KEY_SYMOFF] || key->fill == fill_object || key->fill == fill_alloc;
}

static bool is_listed_clone(const struct condition *condition, struct dataset *dataset,
			    const uint64_t *value)
{
	SCOPED(buffer_deinit) struct buffer label = { 0 };
	SCOPED(buffer_deinit) struct buffer function = { 0 };
	if (!key_put_label(condition->key, dataset, value, &label))
		return false;
	put_without_clones(buffer_str(&label), &function);
	vec_for_each(wanted, &condition->labels)
		if (str_eq(*wanted, buffer_str(&function)))
			return true;
	return false;
}

void filter_accept_clones(struct filter *filter)
{
	vec_for_each(condition, &filter->conditions)
		if (key_names_symbols(condition->key) && !condition->test)
			condition->test = is_listed_clone;
}
