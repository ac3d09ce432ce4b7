#include "decode/event/json_record.h"

#include <ctype.h>

#include "base/buffer.h"

const char *json_record_get(const struct json_record *record, const char *key)
{
	for (size_t i = 0; i < record->count; i++)
		if (!strcasecmp(record->fields[i].key, key))
			return record->fields[i].text;
	return "";
}

#if HAVE_JANSSON
#include <jansson.h>

static const char *plain_text(const json_t *value, struct arena *arena)
{
	if (json_is_number(value))
		return json_is_integer(value)
			       ? arena_printf(arena, "%lld", (long long)json_integer_value(value))
			       : arena_printf(arena, "%.17g", json_real_value(value));
	if (json_is_boolean(value))
		return json_is_true(value) ? "1" : "0";
	const char *text = json_string_value(value) ?: "";
	while (isspace((uint8_t)*text))
		text++;
	size_t len = strlen(text);
	while (len && isspace((uint8_t)text[len - 1]))
		len--;
	return arena_strndup(arena, text, len);
}

static const char *field_text(const json_t *value, struct arena *arena)
{
	if (!json_is_array(value))
		return plain_text(value, arena);
	SCOPED(buffer_deinit) struct buffer list = { 0 };
	for (size_t i = 0; i < json_array_size(value); i++)
		buffer_printf(&list, "%s%s", i ? ";" : "",
			      plain_text(json_array_get(value, i), arena));
	return arena_strdup(arena, buffer_str(&list));
}

/* The library limits the depth. Returns false at an item of a list that is no object. */
static bool flatten(json_t *value, const char *own_key, struct arena *arena,
		    json_record_vec *records)
{
	for (size_t i = 0; i < json_array_size(value); i++)
		if (!flatten(json_array_get(value, i), own_key, arena, records))
			return false;
	if (!json_is_object(value))
		return json_is_array(value);

	struct json_record record = {
		.key = own_key,
		.fields = arena_alloc(arena, json_object_size(value) * sizeof(struct json_field)),
	};
	size_t place = records->len;
	vec_push(records, record);
	for (void *at = json_object_iter(value); at; at = json_object_iter_next(value, at)) {
		const char *key = arena_strdup(arena, json_object_iter_key(at));
		json_t *member = json_object_iter_value(at);
		if (json_is_object(member) || json_is_object(json_array_get(member, 0))) {
			record.has_records = true;
			if (!flatten(member, key, arena, records))
				return false;
		} else {
			record.fields[record.count++] =
				(struct json_field){ key, field_text(member, arena) };
		}
	}
	records->at[place] = record;
	return true;
}

struct error *json_records_parse(const char *path, const char *text, bool strict,
				 struct arena *arena, json_record_vec *records)
{
	if (!text[strspn(text, " \t\r\n")])
		return error_new(ERR_FORMAT, "%s is empty", path);
	json_error_t fault;
	json_t *root = json_loads(text, strict ? JSON_REJECT_DUPLICATES : 0, &fault);
	if (!root)
		return error_new(ERR_FORMAT, "%s:%d:%d: not valid JSON: %s", path, fault.line,
				 fault.column, fault.text);
	bool sound = flatten(root, "", arena, records);
	json_decref(root);
	return sound ? NULL
		     : error_new(ERR_FORMAT, "%s: a list holds something other than {...} objects",
				 path);
}

#else

struct error *json_records_parse(const char *path UNUSED, const char *text UNUSED,
				 bool strict UNUSED, struct arena *arena UNUSED,
				 json_record_vec *records UNUSED)
{
	return error_new(ERR_UNSUPPORTED, "this build cannot read catalogues of events and "
					  "metrics: install libjansson-dev, and build again");
}

#endif
