#include "decode/binary/missing.h"

#include "decode/binary/file_match.h"

enum { MOST_NAMED = 3 };

#define USE_SYMFS "Give --symfs a directory with the files that were recorded"

static const struct {
	const char *loss, *others, *remedy;
} wordings[] = {
	[MISSING_FILE] = { "no symbols", "; also missing: ", USE_SYMFS },
	[MISSING_BUILD] = { "no symbols", "; also not as recorded: ", USE_SYMFS },
	[MISSING_DWARF] = { "no debug information", "; none either for ",
			    "Record a build made with -g, install its debug package, or give "
			    "--symfs" },
};

struct missing_binary {
	const struct binary *binary;
	char *reason; /* NULL until it is added */
	uint64_t samples;
	bool is_told;
};

void missing_init(struct missing_binaries *missing, struct notes *notes)
{
	*missing = (struct missing_binaries){ .notes = notes };
	pthread_mutex_init(&missing->lock, NULL);
	for (size_t kind = 0; kind < MISSING_KIND_COUNT; kind++)
		rowmap_init(&missing->lists[kind].binaries, 1, 0);
}

static void list_deinit(struct missing_list *list)
{
	vec_for_each(item, &list->items)
		free(item->reason);
	vec_deinit(&list->items);
	vec_deinit(&list->named);
	rowmap_deinit(&list->binaries);
	free(list->warning);
}

void missing_deinit(struct missing_binaries *missing)
{
	for (size_t kind = 0; kind < MISSING_KIND_COUNT; kind++)
		list_deinit(&missing->lists[kind]);
	pthread_mutex_destroy(&missing->lock);
}

/* The user's own files come before the distribution's, and programs before libraries. */
static int remoteness(const struct binary *binary)
{
	const char *path = binary_path(binary);
	return 2 * is_system_path(path) + (strstr(path_base(path), ".so") != NULL);
}

static bool precedes(const struct missing_binary *a, const struct missing_binary *b)
{
	if (a->samples != b->samples)
		return a->samples > b->samples;
	int order = remoteness(a->binary) - remoteness(b->binary);
	return order ? order < 0 : binary_id(a->binary) < binary_id(b->binary);
}

static const struct missing_binary *named(const struct missing_list *list, size_t place)
{
	return &list->items.at[list->named.at[place]];
}

/* An item only ever rises, so the others keep their order. */
static void promote(struct missing_list *list, const struct missing_binary *item)
{
	size_t place = 0;
	while (place < list->named.len && named(list, place) != item)
		place++;
	if (place == list->named.len)
		vec_push(&list->named, 0);
	for (; place && precedes(item, named(list, place - 1)); place--)
		list->named.at[place] = list->named.at[place - 1];
	list->named.at[place] = item - list->items.at;
	list->named.len = MIN(list->named.len, MOST_NAMED);
}

static char *describe(const struct missing_list *list, enum missing_kind kind)
{
	struct buffer text = { 0 };
	size_t count = list->count;
	buffer_printf(&text, "%s: %s", wordings[kind].loss, named(list, 0)->reason);
	for (size_t i = 1; i < MIN(count, MOST_NAMED); i++)
		buffer_printf(&text, "%s%s", i > 1 ? ", " : wordings[kind].others,
			      path_base(binary_path(named(list, i)->binary)));
	if (count > MOST_NAMED)
		buffer_printf(&text, " and %zu more (see memrep info)", count - MOST_NAMED);
	buffer_printf(&text, ". %s", wordings[kind].remedy);
	if (kind == MISSING_BUILD && !*binary_build_id(named(list, 0)->binary))
		buffer_puts(&text, ", or / to trust those that are here");
	return buffer_release(&text);
}

void missing_update(struct missing_binaries *missing, enum missing_kind kind,
		    const struct binary *binary, const char *reason, uint64_t samples)
{
	struct missing_list *list = &missing->lists[kind];
	pthread_mutex_lock(&missing->lock);
	size_t index = rowmap_intern(&list->binaries, &(uint64_t){ binary_id(binary) });
	if (index == list->items.len)
		vec_push(&list->items, (struct missing_binary){ .binary = binary });
	struct missing_binary *item = &list->items.at[index];
	item->samples += samples;
	if (reason)
		item->reason = xstrdup(reason);
	/* A shell's own heap blocks, say, are named well enough without lines. */
	bool matters =
		kind != MISSING_DWARF || item->samples || !is_system_path(binary_path(binary));
	if (item->reason && matters) {
		list->count += !item->is_told;
		item->is_told = true;
		promote(list, item);
		char *warning = describe(list, kind);
		if (!list->warning || !str_eq(warning, list->warning))
			notes_replace(missing->notes, list->warning, warning);
		free(list->warning);
		list->warning = warning;
	}
	pthread_mutex_unlock(&missing->lock);
}
