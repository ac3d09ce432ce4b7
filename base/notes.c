#include "base/notes.h"

#include <pthread.h>

/* Notes are rare, so all lists share a lock and none needs setting up. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

void notes_deinit(struct notes *notes)
{
	strset_deinit(&notes->set);
	vec_deinit(&notes->withdrawn);
}

/* Adds the text if it is new, and gives its place in `withdrawn`. The caller holds the lock. */
static bool *keep(struct notes *notes, const char *text)
{
	size_t id = strset_id(&notes->set, text, strlen(text));
	if (id == notes->withdrawn.len)
		vec_push(&notes->withdrawn, false);
	return &notes->withdrawn.at[id];
}

/* Frees the text. */
static void add(struct notes *notes, bool is_loss, char *text)
{
	pthread_mutex_lock(&lock);
	keep(notes, text);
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
	if (old)
		*keep(notes, old) = true;
	if (text)
		*keep(notes, text) = false;
	pthread_mutex_unlock(&lock);
}

str_vec notes_sorted(const struct notes *notes)
{
	str_vec texts = { 0 };
	pthread_mutex_lock(&lock);
	vec_for_each(text, &notes->set.strings)
		if (!notes->withdrawn.at[text - notes->set.strings.at])
			vec_push(&texts, *text);
	pthread_mutex_unlock(&lock);
	vec_sort(&texts, compare_texts);
	return texts;
}
