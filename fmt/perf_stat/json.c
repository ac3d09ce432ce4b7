/* The objects of `perf stat -j`. They are flat, but not always JSON: strings are not escaped, and
 * numbers may have a decimal comma. So a value ends only where the next key or the brace starts. */
#include "fmt/perf_stat/number.h"
#include "fmt/perf_stat/row.h"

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
	return text + strspn(text, STAT_BLANKS);
}

/* Where the value starts, if `text` is at a quoted key and its colon. */
static const char *skip_key(const char *text)
{
	if (*text != '"')
		return NULL;
	text += 1 + strcspn(text + 1, "\"");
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
		if (!*end)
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

/* Reads from the brace at `text`, and moves that past the last value. */
static struct stat_row read_object(const char **text, struct arena *arena)
{
	struct stat_row row = stat_row_empty();
	bool counter = false, heads_metrics = false;
	const char *at = skip_space(*text + 1);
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
	bool whole =
		*at == '}' && !strchr(at, '{') && *row.field[STAT_EVENT] && *row.field[STAT_VALUE];
	row.field[STAT_FAULT] = "the object is cut short, lacks its event or value, or shares its "
				"line with another";
	if (counter && (!heads_metrics || *row.field[STAT_VALUE]))
		row.kind = whole ? STAT_COUNT : STAT_DAMAGED;
	return row;
}

struct stat_row stat_json_row(const char *line, struct arena *arena)
{
	struct stat_row row = stat_row_empty();
	/* The command's unfinished line may come first. */
	while (row.kind == STAT_OTHER && (line = strchr(line, '{')))
		row = read_object(&line, arena);
	return row;
}
