/* The objects of `perf stat -j`. They are flat, but not always JSON: strings are not escaped, and
 * numbers may have a decimal comma. So a value ends only where the next key or the brace starts. */
#include <strings.h>

#include "fmt/perf_stat/number.h"
#include "fmt/perf_stat/row.h"

#define SPACE " \t\n"

static const struct {
	const char *name;
	enum stat_field field;
} keys[] = {
	{ "interval", STAT_TIME },
	{ "cpu", STAT_PLACE },
	{ "thread", STAT_PLACE },
	{ "core", STAT_PLACE },
	{ "cache", STAT_PLACE },
	{ "cluster", STAT_PLACE },
	{ "die", STAT_PLACE },
	{ "socket", STAT_PLACE },
	{ "node", STAT_PLACE },
	{ "counter-value", STAT_VALUE },
	{ "unit", STAT_UNIT },
	{ "event", STAT_EVENT },
	{ "cgroup", STAT_CGROUP },
	{ "variance", STAT_NOISE },
	{ "event-runtime", STAT_RUN_TIME },
	{ "pcnt-running", STAT_RUNNING },
};

static const char *skip_space(const char *text)
{
	return text + strspn(text, SPACE);
}

/* Where the value starts, if `text` is at a quoted key and its colon. */
static const char *skip_key(const char *text)
{
	if (*text != '"')
		return NULL;
	text += 1 + strcspn(text + 1, "\"\n");
	if (*text != '"')
		return NULL;
	text = skip_space(text + 1);
	return *text == ':' ? skip_space(text + 1) : NULL;
}

static bool ends_value(const char *text)
{
	text = skip_space(text);
	if (*text == '}')
		return true;
	text = skip_space(text + (*text == ','));
	return *text == '}' || skip_key(text);
}

/* NULL if the line ends first. */
static char *take_value(const char **text, struct arena *arena)
{
	bool quoted = **text == '"';
	const char *start = *text + quoted, *end = start;
	for (; quoted ? *end != '"' || !ends_value(end + 1) : !ends_value(end); end++)
		if (!*end || *end == '\n')
			return NULL;
	*text = skip_space(end + quoted);
	*text = skip_space(*text + (**text == ','));

	/* A file that went through a JSON library has escapes after all. */
	char *value = stat_trim(start, end - start, arena), *out = value;
	for (const char *in = value; *in; in++) {
		in += in[0] == '\\' && (in[1] == '/' || in[1] == '"');
		*out++ = *in;
	}
	*out = 0;
	return value;
}

static void store(struct stat_row *row, const char *key, const char *value, struct arena *arena)
{
	if (!strcasecmp(key, "cpu") && stat_is_digits(value))
		value = arena_printf(arena, "CPU%s", value);
	for (size_t i = 0; i < ARRAY_LEN(keys); i++)
		if (!strcasecmp(key, keys[i].name))
			row->field[keys[i].field] = value;
}

struct stat_row stat_json_row(const char **text, struct arena *arena)
{
	struct stat_row row = stat_row_empty("-j");
	const char *at = strchr(*text, '{');
	while (at && !skip_key(skip_space(at + 1)))
		at = strchr(at + 1, '{');
	*text = NULL;
	if (!at)
		return row;

	bool counter = false, heads_metrics = false;
	at = skip_space(at + 1);
	for (const char *next; (next = skip_key(at));) {
		const char *key = arena_strndup(arena, at + 1, strcspn(at + 1, "\""));
		counter |= !strcasecmp(key, "counter-value") || !strcasecmp(key, "event-runtime");
		heads_metrics |= !strcasecmp(key, "metricgroup");
		const char *value = take_value(&next, arena);
		if (!value)
			break;
		store(&row, key, value, arena);
		at = next;
	}
	*text = at;
	row.field[STAT_FAULT] = "the object is cut short, or lacks its event or value";
	if (counter && (!heads_metrics || *row.field[STAT_VALUE]))
		row.kind = *at == '}' && *row.field[STAT_EVENT] && *row.field[STAT_VALUE]
				   ? STAT_COUNT
				   : STAT_DAMAGED;
	return row;
}
