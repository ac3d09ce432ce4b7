#include "base/notes.h"

#include <pthread.h>

/* Notes are rare, so all lists share a lock and none needs setting up. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

void notes_deinit(struct notes *notes)
{
	strset_deinit(&notes->set);
	vec_deinit(&notes->withdrawn);
}

/* Frees the text. */
static void add(struct notes *notes, bool is_loss, char *text)
{
	pthread_mutex_lock(&lock);
	strset_keep(&notes->set, text);
	notes->has_loss |= is_loss;
	pthread_mutex_unlock(&lock);
	free(text);
}

void notes_add(struct notes *notes, const char *format, ...)
{
	if (notes)
		add(notes, false, FORMATTED(format));
}

void notes_add_loss(struct notes *notes, const char *format, ...)
{
	if (notes)
		add(notes, true, FORMATTED(format));
}

void notes_add_all(struct notes *notes, const struct notes *from)
{
	vec_for_each(text, &from->set.strings)
		notes_add(notes, "%s", *text);
}

void notes_replace(struct notes *notes, const char *old, const char *text)
{
	if (!notes)
		return;
	pthread_mutex_lock(&lock);
	if (old && !str_eq(old, text))
		vec_push(&notes->withdrawn, strset_find(&notes->set, old));
	/* It may be one that was withdrawn before. */
	size_t known = notes->set.strings.len, id = strset_id(&notes->set, text, strlen(text));
	for (size_t i = notes->withdrawn.len; id < known && i--;)
		if (notes->withdrawn.at[i] == id)
			notes->withdrawn.at[i] = notes->withdrawn.at[--notes->withdrawn.len];
	pthread_mutex_unlock(&lock);
}

str_vec notes_sorted(const struct notes *notes)
{
	str_vec texts = { 0 };
	SCOPED(free_ptr) bool *withdrawn = xcalloc(notes->set.strings.len + 1, sizeof(*withdrawn));
	vec_for_each(id, &notes->withdrawn)
		if (*id != STRSET_ABSENT)
			withdrawn[*id] = true;
	vec_for_each(text, &notes->set.strings)
		if (!withdrawn[text - notes->set.strings.at])
			vec_push(&texts, *text);
	vec_sort(&texts, compare_texts);
	return texts;
}
