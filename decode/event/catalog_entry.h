/* One object of pmu-events JSON as an event or a metric. Strings are copied to the arena. */
#pragma once

#include "decode/event/catalog.h"
#include "decode/event/json_record.h"

struct entry_input {
	const struct json_record *record;
	const struct json_record *standard; /* what its ArchStdEvent names, or NULL */
	struct arena *arena;
};

/* The record's value, or else the standard one's, or "". */
const char *entry_value(const struct entry_input *input, const char *key);
struct error *entry_read_event(const struct entry_input *input, struct event_entry *event);
struct error *entry_read_metric(const struct entry_input *input, struct metric_entry *metric);
/* An event with no encoding, of which only the name is known. */
struct event_entry entry_blank_event(const char *name);
/* NAN if the key is absent. */
struct error *entry_read_latency(const struct entry_input *input, const char *key, double *cycles);
/* Whether the schema has the key. */
bool entry_key_is_known(const char *key);
