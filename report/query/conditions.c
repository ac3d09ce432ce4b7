#include "report/query/conditions.h"

#include <ctype.h>
#include <inttypes.h>
#include <strings.h>

#include "base/cli/options.h"
#include "base/parse.h"
#include "decode/level/data_src.h"
#include "fmt/text_file.h"
#include "report/query/sweep.h"
#include "report/query/time_span.h"

static void fill_event(const struct key *key UNUSED, struct slice *slice, struct key_out out)
{
	for (size_t i = 0; i < slice->rows; i++)
		out.at[i * out.stride] = slice->event;
}

static void label_event(const struct key *key UNUSED, struct dataset *dataset,
			const uint64_t *value, struct buffer *out)
{
	buffer_puts(out, dataset->events.at[*value].name);
}

static const struct key event_key = { "event", .fill = fill_event, .label = label_event };

/* Splits at commas, but not at those inside a C++ name's brackets. "file://PATH" stands for the
 * lines of that file, as in perf. */
static struct error *split_list(const char *list, struct arena *arena, str_vec *out)
{
	if (str_starts(list, "file://")) {
		SCOPED(buffer_deinit) struct buffer lines = { 0 };
		TRY(text_file_read(list + strlen("file://"), &lines));
		parse_split(buffer_str(&lines), "\n", arena, out);
		return NULL;
	}
	int depth = 0;
	for (const char *start = list, *at = list;; at++) {
		depth += (*at == '<' || *at == '(') - (depth && (*at == '>' || *at == ')'));
		if (*at && (*at != ',' || depth))
			continue;
		parse_split(arena_strndup(arena, start, at - start), "", arena, out);
		start = at + 1;
		if (!*at)
			return NULL;
	}
}

static struct error *add_labels(struct filter *filter, struct condition *condition,
				const char *list)
{
	/* The whole text counts too: a thread's name may hold a comma. */
	vec_push(&condition->labels, list);
	return split_list(list, &filter->arena, &condition->labels);
}

static bool has_listed_path(const struct condition *condition, struct dataset *dataset,
			    const uint64_t *value)
{
	vec_for_each(label, &condition->labels)
		if (*value != VALUE_UNKNOWN &&
		    str_eq(*label, binary_path(binary_set_get(dataset->binaries, *value))))
			return true;
	return false;
}

static struct error *add_binaries(struct filter *filter, struct condition *condition,
				  const char *list)
{
	condition->test = has_listed_path;
	return add_labels(filter, condition, list);
}

static struct error *add_numbers(struct filter *filter UNUSED, struct condition *condition,
				 const char *list)
{
	SCOPED(u64_vec_deinit) u64_vec numbers = { 0 };
	if (!*list || !parse_ranges(list, &numbers))
		return error_new(ERR_USAGE, "expected numbers such as 0-3,8, not '%s'", list);
	vec_for_each(number, &numbers) {
		if (condition->ranges.len && vec_last(&condition->ranges)->last + 1 == *number)
			vec_last(&condition->ranges)->last++;
		else
			vec_push(&condition->ranges, (struct value_range){ *number, *number });
	}
	return NULL;
}

static bool has_listed_op(const struct condition *condition, struct dataset *dataset UNUSED,
			  const uint64_t *op)
{
	return condition->param & *op;
}

static struct error *add_types(struct filter *filter, struct condition *condition, const char *list)
{
	SCOPED(str_vec_deinit) str_vec words = { 0 };
	parse_split(list, ",", &filter->arena, &words);
	condition->test = has_listed_op;
	uint64_t op = 0;
	for (size_t i = 0; i < words.len && (!i || op); i++) {
		op = !strcasecmp(words.at[i], "load")	 ? OP_LOAD
		     : !strcasecmp(words.at[i], "store") ? OP_STORE
							 : 0;
		condition->param |= op;
	}
	return op ? NULL : options_bad_list("load,store", list);
}

/* A set of places has two bits for each level: a hit there, and a miss. */
#define HIT(level) BIT(2 * (level))
#define ALL_HITS (UINT64_MAX / 3)

/* Compares letters and digits only, in any case. */
static bool same_word(const char *a, const char *b)
{
	for (;; a++, b++) {
		while (*a && !isalnum((unsigned char)*a))
			a++;
		while (*b && !isalnum((unsigned char)*b))
			b++;
		if (!*a || tolower((unsigned char)*a) != tolower((unsigned char)*b))
			return !*a && !*b;
	}
}

static const struct {
	const char *name;
	uint64_t places;
} groups[] = {
	{ "lfb", HIT(LEVEL_LFB) },
	{ "mab", HIT(LEVEL_LFB) },
	{ "ram", HIT(LEVEL_LOCAL_RAM) | HIT(LEVEL_REMOTE_RAM) },
	{ "dram", HIT(LEVEL_LOCAL_RAM) | HIT(LEVEL_REMOTE_RAM) },
	{ "remote", HIT(LEVEL_REMOTE) | HIT(LEVEL_REMOTE_CACHE) | HIT(LEVEL_REMOTE_RAM) |
			    HIT(LEVEL_REMOTE_PMEM) | HIT(LEVEL_REMOTE_CXL) },
	{ "miss", ALL_HITS << 1 },
};

void filter_list_levels(struct words *out)
{
	for (enum level level = 0; level < LEVEL_UNKNOWN; level++) {
		/* Spelt so that a shell needs no quotes. */
		char *name = arena_strdup(&out->arena, level_name(level));
		bool has_space = strchr(name, ' ');
		for (char *at = name; has_space && *at; at++)
			*at = (char)(*at == ' ' ? '-' : tolower((unsigned char)*at));
		if (level != LEVEL_REMOTE) /* which its group hides */
			words_add(out, name, NULL);
	}
	for (size_t i = 0; i < ARRAY_LEN(groups); i++)
		words_add(out, groups[i].name, NULL);
}

static struct error *unknown_level(const char *word)
{
	SCOPED(words_deinit) struct words levels = { 0 };
	filter_list_levels(&levels);
	return error_new(ERR_USAGE,
			 "unknown level '%s'%s; use L1, LFB, L2, L3, RAM, local-ram, remote-ram, "
			 "remote-cache, remote, miss, or a name that --sort=mem shows",
			 word, suggest_word(word, &levels));
}

static uint64_t places_named(const char *word, struct arena *arena)
{
	for (size_t i = 0; i < ARRAY_LEN(groups); i++)
		if (same_word(word, groups[i].name))
			return groups[i].places;
	for (enum level level = 0; level <= LEVEL_UNKNOWN; level++) {
		const char *name = level_name(level);
		if (same_word(word, name) || same_word(word, arena_printf(arena, "%s hit", name)))
			return HIT(level);
		if (same_word(word, arena_printf(arena, "%s miss", name)))
			return HIT(level) << 1;
	}
	return 0;
}

/* The labels are the names with a distance, which may leave out "hit". */
static bool has_listed_place(const struct condition *condition, struct dataset *dataset UNUSED,
			     const uint64_t *place)
{
	SCOPED(buffer_deinit) struct buffer name = { 0 };
	place_put_name(*place, &name);
	vec_for_each(label, &condition->labels) {
		SCOPED(free_ptr) char *hit = xasprintf("%s hit", *label);
		if (same_word(*label, buffer_str(&name)) || same_word(hit, buffer_str(&name)))
			return true;
	}
	return condition->param & HIT(place_level(*place)) << place_missed(*place);
}

static struct error *add_levels(struct filter *filter, struct condition *condition,
				const char *list)
{
	SCOPED(str_vec_deinit) str_vec words = { 0 };
	parse_split(list, ",", &filter->arena, &words);
	condition->test = has_listed_place;
	if (!words.len)
		vec_push(&words, "");
	vec_for_each(word, &words) {
		bool has_distance = strchr(*word, '(');
		size_t len = has_distance ? strcspn(*word, "(") : strlen(*word);
		uint64_t places =
			places_named(arena_strndup(&filter->arena, *word, len), &filter->arena);
		if (!places)
			return unknown_level(*word);
		if (has_distance)
			vec_push(&condition->labels, *word);
		else
			condition->param |= places;
	}
	return NULL;
}

static struct error *add_where(struct filter *filter, const char *text)
{
	size_t equals = strcspn(text, "=");
	const char *name = arena_strndup(&filter->arena, text, equals);
	const struct key *key = strcasecmp(name, "event") ? key_find(name) : &event_key;
	if (!key || !text[equals]) {
		SCOPED(words_deinit) struct words valid = { 0 };
		key_list(&valid);
		return error_new(ERR_USAGE,
				 "--where: expected a sort key, '=' and values, not '%s'%s", text,
				 key ? "" : suggest_word(name, &valid));
	}
	if (key == &keys[KEY_TIME] && str_ends(text, "s"))
		key = &time_for_people;
	return add_labels(filter, filter_add(filter, key), text + equals + 1);
}

static void describe(struct filter *filter, const char *option, const char *text)
{
	buffer_printf(&filter->description, "%s--%s %s", filter->description.len ? " " : "", option,
		      text);
}

#define LISTS(member) offsetof(struct filter_options, member)

static const struct list_option {
	const char *option;
	enum key_id key;
	size_t lists;
	struct error *(*add)(struct filter *filter, struct condition *condition, const char *list);
} list_options[] = {
	{ "pid", KEY_PID, LISTS(pids), add_numbers },
	{ "tid", KEY_TID, LISTS(tids), add_numbers },
	{ "cpu", KEY_CPU, LISTS(cpus), add_numbers },
	{ "type", KEY_OP, LISTS(types), add_types },
	{ "level", KEY_MEM, LISTS(levels), add_levels },
	{ "comms", KEY_COMM, LISTS(comms), add_labels },
	{ "dsos", KEY_DSO, LISTS(dsos), add_binaries },
	{ "symbols", KEY_SYM, LISTS(symbols), add_labels },
};

static const str_vec *lists_at(const struct filter_options *options, size_t offset)
{
	return (const void *)((const char *)options + offset);
}

struct error *filter_parse(const struct filter_options *options, struct filter *filter)
{
	for (size_t i = 0; i < ARRAY_LEN(list_options); i++) {
		const struct list_option *kind = &list_options[i];
		const str_vec *lists = lists_at(options, kind->lists);
		struct condition *condition =
			lists->len ? filter_add(filter, &keys[kind->key]) : NULL;
		vec_for_each(list, lists) {
			TRY(error_wrap(kind->add(filter, condition, *list), "--%s", kind->option));
			describe(filter, kind->option, *list);
		}
	}
	vec_for_each(text, &options->where) {
		TRY(add_where(filter, *text));
		describe(filter, "where", *text);
	}
	if (options->min_latency) {
		struct condition *condition = filter_add(filter, &keys[KEY_LOCAL_WEIGHT]);
		vec_push(&condition->ranges,
			 (struct value_range){ options->min_latency, UINT64_MAX });
		describe(filter, "min-latency",
			 arena_printf(&filter->arena, "%" PRIu64, options->min_latency));
	}
	if (options->events.len) {
		struct condition *condition = filter_add(filter, &event_key);
		vec_for_each(name, &options->events) {
			vec_push(&condition->labels, *name);
			describe(filter, "event", *name);
		}
	}
	if (options->time) {
		TRY(time_span_parse(options->time, filter));
		describe(filter, "time", options->time);
	}
	return NULL;
}

/* `offset` is the option's in struct filter_options. Each value is given after `prefix`. */
static struct error *add_values(size_t offset, const char *prefix, const char *list,
				filter_values *out)
{
	SCOPED(arena_deinit) struct arena arena = { 0 };
	SCOPED(str_vec_deinit) str_vec items = { 0 };
	TRY(split_list(list, &arena, &items));
	size_t first = out->len;
	vec_push(out, (struct filter_value){ .is_list = true, .list = first });
	vec_for_each(item, &items) {
		vec_push(out, (struct filter_value){ .list = first });
		struct filter *filter = &vec_last(out)->filter;
		const char *text = arena_printf(&filter->arena, "%s%s", prefix, *item);
		struct filter_options alone = { 0 };
		memcpy((char *)&alone + offset, &(str_vec){ &text, 1, 1 }, sizeof(str_vec));
		TRY(filter_parse(&alone, filter));
	}
	if (!items.len)
		return NULL;
	const struct key *key = vec_last(out)->filter.conditions.at[0].key;
	struct condition *whole = filter_add(&out->at[first].filter, key);
	if (items.len > 1 && key_has_names(key))
		vec_push(&whole->labels, list);
	return NULL;
}

struct error *filter_parse_values(const struct filter_options *options, filter_values *out)
{
	for (size_t i = 0; i < ARRAY_LEN(list_options); i++)
		vec_for_each(list, lists_at(options, list_options[i].lists))
			TRY(add_values(list_options[i].lists, "", *list, out));
	vec_for_each(text, &options->where) {
		const char *list = strchr(*text, '=') + 1;
		SCOPED(free_ptr) char *prefix = xasprintf("%.*s", (int)(list - *text), *text);
		TRY(add_values(LISTS(where), prefix, list, out));
	}
	vec_for_each(name, &options->events) {
		vec_push(out, (struct filter_value){ .list = out->len });
		TRY(filter_parse(&(struct filter_options){ .events = { name, 1, 1 } },
				 &vec_last(out)->filter));
	}
	SCOPED(arena_deinit) struct arena arena = { 0 };
	SCOPED(str_vec_deinit) str_vec spans = { 0 };
	if (options->time)
		time_span_split(options->time, &arena, &spans);
	vec_for_each(span, &spans) {
		vec_push(out, (struct filter_value){ .list = out->len });
		TRY(filter_parse(&(struct filter_options){ .time = *span },
				 &vec_last(out)->filter));
	}
	return NULL;
}

static struct error *check_event(const struct dataset *dataset, const char *name)
{
	SCOPED(words_deinit) struct words valid = { 0 };
	vec_for_each(event, &dataset->events) {
		if (str_eq(event->name, name))
			return NULL;
		words_add(&valid, event->name, NULL);
	}
	return error_new(ERR_USAGE, "--event: there is no '%s'; the events are: %s", name,
			 words_join(&valid));
}

struct error *filter_attach(const struct filter_options *options, const struct filter *filter,
			    struct dataset *dataset)
{
	vec_for_each(name, &options->events)
		TRY(check_event(dataset, *name));
	vec_for_each(condition, &filter->conditions)
		if (condition->key->fill == fill_elapsed)
			TRY(sweep_find_times(dataset));
	TRY(time_span_attach(filter, dataset));
	dataset->filter = filter->conditions.len ? filter : NULL;
	return NULL;
}
