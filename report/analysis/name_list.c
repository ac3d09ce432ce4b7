#include "report/analysis/name_list.h"

#include "decode/name/demangle.h"

void name_list_deinit(struct name_list *list)
{
	strset_deinit(&list->names);
	vec_deinit(&list->weights);
}

void name_list_add(struct name_list *list, const char *name, uint64_t weight)
{
	size_t id = strset_id(&list->names, name, strlen(name));
	if (id == list->weights.len)
		vec_push(&list->weights, 0);
	list->weights.at[id] += weight;
}

void name_list_add_value(struct name_list *list, struct dataset *dataset, enum key_id key,
			 const uint64_t *value, uint64_t weight)
{
	SCOPED(buffer_deinit) struct buffer label = { 0 };
	if (key_put_label(&keys[key], dataset, value, &label))
		name_list_add(list, buffer_str(&label), weight);
}

bool name_list_add_member(struct name_list *list, struct dataset *dataset, const uint64_t *field,
			  uint64_t weight)
{
	SCOPED(buffer_deinit) struct buffer label = { 0 };
	bool is_member = key_put_label(&keys[KEY_FIELD], dataset, field, &label) &&
			 strchr(buffer_str(&label), '.');
	SCOPED(buffer_deinit) struct buffer brief = { 0 };
	demangle_abridge(buffer_str(&label), &brief);
	if (is_member)
		name_list_add(list, buffer_str(&brief), weight);
	return is_member;
}

static int compare_ids(const void *left, const void *right, void *context)
{
	const struct name_list *list = context;
	size_t a = *(const size_t *)left, b = *(const size_t *)right;
	int order = COMPARE(list->weights.at[b], list->weights.at[a]);
	return order ? order : strverscmp(list->names.strings.at[a], list->names.strings.at[b]);
}

const char *name_list_text(const struct name_list *list, size_t most, struct arena *arena)
{
	size_t count = list->weights.len;
	if (!count)
		return NULL;
	SCOPED(free_ptr) size_t *ids = xcalloc(count, sizeof(*ids));
	for (size_t id = 0; id < count; id++)
		ids[id] = id;
	qsort_r(ids, count, sizeof(*ids), compare_ids, (void *)list);
	SCOPED(buffer_deinit) struct buffer text = { 0 };
	for (size_t i = 0; i < MIN(count, most); i++)
		buffer_printf(&text, "%s%s", i ? ", " : "", list->names.strings.at[ids[i]]);
	if (count > most && most > 1)
		buffer_printf(&text, " and %zu more", count - most);
	return arena_strdup(arena, buffer_str(&text));
}
