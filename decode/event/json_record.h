/* A JSON document as a flat list of its objects, each with its plain values as text. Catalogues,
 * latency files and board files need no more, and only this module knows the JSON library. */
#pragma once

#include "base/arena.h"
#include "base/error.h"
#include "base/vec.h"

struct json_field {
	const char *key;
	const char *text; /* trimmed; true is "1", and a list has ";" between its items */
};

struct json_record {
	const char *key; /* under which it lies in another object, or "" */
	bool has_records;
	struct json_field *fields;
	size_t count;
};

typedef VEC(struct json_record) json_record_vec;

/* Appends the objects, outer ones first; all that they point to is in the arena. `strict` refuses
 * a key that an object has twice. Errors start with FILE:LINE:COLUMN. */
struct error *json_records_parse(const char *path, const char *text, bool strict,
				 struct arena *arena, json_record_vec *records);
/* The value of a key in any letter case, or "". */
const char *json_record_get(const struct json_record *record, const char *key);
