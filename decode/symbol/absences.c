#include "decode/symbol/absences.h"

#include "decode/symbol/origin.h"

enum { MOST_NAMED = 3 };

#define USE_SYMFS "Give --symfs a directory with the files that were recorded"

static const struct {
	const char *loss, *others, *remedy;
} wordings[] = {
	[ABSENT_FILE] = { "no symbols", "; also missing: ", USE_SYMFS },
	[ABSENT_BUILD] = { "no symbols", "; also not as recorded: ", USE_SYMFS },
	[ABSENT_DWARF] = { "no debug information", "; none either for ",
			   "Record a build made with -g, install its debug package, or give "
			   "--symfs" },
};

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
	for (size_t kind = 0; kind < ABSENCE_KIND_COUNT; kind++)
		list_deinit(&absences->lists[kind]);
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

static char *describe(const struct absence_list *list, enum absence_kind kind)
{
	struct buffer text = { 0 };
	size_t count = list->count;
	buffer_printf(&text, "%s: %s", wordings[kind].loss, list->items.at[0].reason);
	for (size_t i = 1; i < MIN(count, MOST_NAMED); i++)
		buffer_printf(&text, "%s%s", i > 1 ? ", " : wordings[kind].others,
			      path_base(binary_path(list->items.at[i].binary)));
	if (count > MOST_NAMED)
		buffer_printf(&text, " and %zu more (see memrep info)", count - MOST_NAMED);
	buffer_printf(&text, ". %s", wordings[kind].remedy);
	if (kind == ABSENT_BUILD && !*binary_build_id(list->items.at[0].binary))
		buffer_puts(&text, ", or / to trust those that are here");
	return buffer_release(&text);
}

void absences_add(struct absences *absences, enum absence_kind kind, const struct binary *binary,
		  const char *reason)
{
	struct absence_list *list = &absences->lists[kind];
	pthread_mutex_lock(&absences->lock);
	vec_push(&list->items, (struct absence){ binary, xstrdup(reason) });
	vec_sort(&list->items, compare_absences);
	if (list->items.len > MOST_NAMED)
		free(list->items.at[--list->items.len].reason);
	list->count++;
	char *warning = describe(list, kind);
	notes_replace(absences->notes, list->warning, warning);
	free(list->warning);
	list->warning = warning;
	pthread_mutex_unlock(&absences->lock);
}
