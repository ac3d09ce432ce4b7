#include "base/cli/suggest.h"

#include <ctype.h>

#include "base/buffer.h"
#include "base/parse.h"
#include "base/strset.h"

enum { MOST_SUGGESTIONS = 5 };
enum closeness { SAME, ONE_EDIT, BEGINNING, TWO_EDITS, PART, FAR };

void words_deinit(struct words *words)
{
	vec_deinit(&words->list);
	arena_deinit(&words->arena);
}

void words_add(struct words *words, const char *name, const char *help)
{
	vec_push(&words->list, (struct listed_word){ .name = name, .help = help });
}

void words_add_split(struct words *words, const char *text, const char *separators)
{
	SCOPED(str_vec_deinit) str_vec parts = { 0 };
	parse_split(text, separators, &words->arena, &parts);
	vec_for_each(part, &parts)
		words_add(words, *part, NULL);
}

const char *words_join(struct words *words)
{
	SCOPED(buffer_deinit) struct buffer text = { 0 };
	vec_for_each(word, &words->list)
		buffer_printf(&text, "%s%s", text.len ? ", " : "", word->name);
	return arena_strdup(&words->arena, buffer_str(&text));
}

static bool same_letter(char a, char b)
{
	return tolower((unsigned char)a) == tolower((unsigned char)b);
}

/* Or some number above `most`, which the lengths alone mostly tell. */
static size_t count_edits(const char *typed, const char *name, size_t most)
{
	size_t len = strlen(typed), i = 0;
	if (len > strlen(name) + most || strlen(name) > len + most)
		return SIZE_MAX;
	SCOPED(free_ptr) size_t *cells = xcalloc(3 * (len + 1), sizeof(*cells));
	size_t *rows[] = { cells, cells + len + 1, cells + 2 * (len + 1) };
	for (size_t j = 0; j <= len; j++)
		rows[0][j] = j;
	for (; name[i]; i++) {
		const size_t *older = rows[(i + 2) % 3], *old = rows[i % 3];
		size_t *row = rows[(i + 1) % 3];
		row[0] = i + 1;
		for (size_t j = 0; j < len; j++) {
			size_t edits = MIN(old[j + 1], row[j]) + 1;
			edits = MIN(edits, old[j] + !same_letter(name[i], typed[j]));
			if (i && j && same_letter(name[i], typed[j - 1]) &&
			    same_letter(name[i - 1], typed[j]))
				edits = MIN(edits, older[j - 1] + 1);
			row[j + 1] = edits;
		}
	}
	return rows[i % 3][len];
}

bool suggest_within_edits(const char *typed, const char *name, size_t edits)
{
	return count_edits(typed, name, edits) <= edits;
}

/* The shorter a word, the less of it may be wrong: any two letters are two edits from any others.
 */
static enum closeness closeness(const char *typed, const char *name)
{
	typed += strspn(typed, "-");
	name += strspn(name, "-");
	size_t len = strlen(typed);
	if (!len)
		return FAR;
	size_t edits = count_edits(typed, name, 2);
	const char *part = len >= 3 ? strcasestr(name, typed) : NULL;
	if (!edits)
		return SAME;
	if (edits == 1 && len >= 2)
		return ONE_EDIT;
	if (part == name)
		return BEGINNING;
	if (edits == 2 && len >= 5)
		return TWO_EDITS;
	return part ? PART : FAR;
}

const char *suggest_word(const char *typed, struct words *words)
{
	enum closeness best = FAR;
	vec_for_each(word, &words->list) {
		enum closeness its = closeness(typed, word->name);
		best = MIN(best, its);
	}
	if (best == FAR)
		return "";
	SCOPED(strset_deinit) struct strset close = { 0 };
	SCOPED(buffer_deinit) struct buffer list = { 0 };
	vec_for_each(word, &words->list)
		if (close.strings.len < MOST_SUGGESTIONS && closeness(typed, word->name) == best &&
		    strset_add(&close, word->name))
			buffer_printf(&list, "%s%s", list.len ? ", " : "", word->name);
	return arena_printf(&words->arena, " (did you mean %s?)", buffer_str(&list));
}
