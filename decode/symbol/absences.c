#include "decode/symbol/absences.h"

#include "decode/symbol/origin.h"

enum { MOST_NAMED = 3 };

struct absence {
	const struct binary *binary;
	char *reason;
};

void absences_init(struct absences *absences, struct notes *notes)
{
	*absences = (struct absences){ .notes = notes };
	pthread_mutex_init(&absences->lock, NULL);
}

static void list_deinit(struct absence_list *list)
{
	vec_for_each(item, &list->items)
		free(item->reason);
	vec_deinit(&list->items);
	free(list->warning);
}

void absences_deinit(struct absences *absences)
{
	list_deinit(&absences->missing);
	list_deinit(&absences->changed);
	pthread_mutex_destroy(&absences->lock);
}

/* The user's own files come before the distribution's, and programs before libraries. */
static int remoteness(const struct binary *binary)
{
	const char *path = binary_path(binary);
	return 2 * is_system_path(path) + (strstr(path_base(path), ".so") != NULL);
}

static int compare_absences(const void *left, const void *right)
{
	const struct binary *a = ((const struct absence *)left)->binary;
	const struct binary *b = ((const struct absence *)right)->binary;
	int order = remoteness(a) - remoteness(b);
	return order ? order : COMPARE(binary_id(a), binary_id(b));
}

static char *describe(const struct absence_list *list, bool changed)
{
	struct buffer text = { 0 };
	size_t count = list->items.len;
	buffer_printf(&text, "no symbols: %s", list->items.at[0].reason);
	for (size_t i = 1; i < MIN(count, MOST_NAMED); i++)
		buffer_printf(&text, "%s%s",
			      i > 1	? ", "
			      : changed ? "; also not as recorded: "
					: "; also missing: ",
			      path_base(binary_path(list->items.at[i].binary)));
	if (count > MOST_NAMED)
		buffer_printf(&text, " and %zu more (see memrep info)", count - MOST_NAMED);
	buffer_puts(&text, ". Give --symfs a directory with the files that were recorded");
	if (changed && !*binary_build_id(list->items.at[0].binary))
		buffer_puts(&text, ", or / to trust those that are here");
	return buffer_release(&text);
}

void absences_add(struct absences *absences, const struct binary *binary, const struct error *why)
{
	bool changed = why->code == ERR_FORMAT;
	struct absence_list *list = changed ? &absences->changed : &absences->missing;
	pthread_mutex_lock(&absences->lock);
	vec_push(&list->items, (struct absence){ binary, xstrdup(why->message) });
	vec_sort(&list->items, compare_absences);
	char *warning = describe(list, changed);
	notes_replace(absences->notes, list->warning, warning);
	free(list->warning);
	list->warning = warning;
	pthread_mutex_unlock(&absences->lock);
}
