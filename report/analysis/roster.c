#include "report/analysis/roster.h"

#include "decode/name/demangle.h"

void roster_deinit(struct roster *roster)
{
	strset_deinit(&roster->names);
	vec_deinit(&roster->weights);
}

void roster_add(struct roster *roster, const char *name, uint64_t weight)
{
	size_t id = strset_id(&roster->names, name, strlen(name));
	if (id == roster->weights.len)
		vec_push(&roster->weights, 0);
	roster->weights.at[id] += weight;
}

bool roster_add_value(struct roster *roster, struct dataset *dataset, const char *key,
		      const uint64_t *value, uint64_t weight)
{
	SCOPED(buffer_deinit) struct buffer label = { 0 };
	bool known = key_put_label(key_named(key), dataset, value, &label);
	if (known)
		roster_add(roster, buffer_str(&label), weight);
	return known;
}

bool roster_add_member(struct roster *roster, struct dataset *dataset, const uint64_t *field,
		       uint64_t weight)
{
	SCOPED(buffer_deinit) struct buffer label = { 0 };
	bool is_member = key_put_label(key_named("field"), dataset, field, &label) &&
			 strchr(buffer_str(&label), '.');
	SCOPED(buffer_deinit) struct buffer brief = { 0 };
	demangle_abridge(buffer_str(&label), &brief);
	if (is_member)
		roster_add(roster, buffer_str(&brief), weight);
	return is_member;
}

static int compare_ids(const void *left, const void *right, void *context)
{
	const struct roster *roster = context;
	size_t a = *(const size_t *)left, b = *(const size_t *)right;
	int order = COMPARE(roster->weights.at[b], roster->weights.at[a]);
	return order ? order : strverscmp(roster->names.strings.at[a], roster->names.strings.at[b]);
}

const char *roster_list(const struct roster *roster, size_t most, struct arena *arena)
{
	size_t count = roster->weights.len;
	if (!count)
		return NULL;
	SCOPED(free_ptr) size_t *ids = xcalloc(count, sizeof(*ids));
	for (size_t id = 0; id < count; id++)
		ids[id] = id;
	qsort_r(ids, count, sizeof(*ids), compare_ids, (void *)roster);
	SCOPED(buffer_deinit) struct buffer text = { 0 };
	for (size_t i = 0; i < MIN(count, most); i++)
		buffer_printf(&text, "%s%s", i ? ", " : "", roster->names.strings.at[ids[i]]);
	if (count > most && most > 1)
		buffer_printf(&text, " and %zu more", count - most);
	return arena_strdup(arena, buffer_str(&text));
}
