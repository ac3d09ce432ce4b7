#include "fmt/perf_stat/convert.h"

#include <ctype.h>
#include <limits.h>
#include <math.h>

#include "base/rowmap.h"
#include "fmt/perf_stat/hybrid.h"
#include "fmt/perf_stat/number.h"

#define DURATION "duration_time"
#define DECIMAL_FIX "give --decimal point or --decimal comma"

struct converter {
	const char *path;
	struct notes *notes;
	struct counts *counts;
	char decimal;
	struct strset places, counted; /* the events that have a value somewhere */
	struct strset cgroups; /* each with an event that is counted in it: see spell_cgroup() */
	struct rowmap sets;    /* time and place; parallel to counts->sets */
	VEC(double) times;     /* the ends of the intervals */
	bool noted_rounding;
};

static void converter_deinit(struct converter *converter)
{
	strset_deinit(&converter->places);
	strset_deinit(&converter->counted);
	strset_deinit(&converter->cgroups);
	rowmap_deinit(&converter->sets);
	vec_deinit(&converter->times);
}

/* A number that tells something of the decimal mark. */
struct witness {
	const char *text;
	size_t line;
};

/* All numbers must fit one mark. The times of intervals have a point in every locale. */
static struct error *find_decimal(struct converter *converter, const stat_rows *rows)
{
	static const enum stat_field numbers[] = { STAT_VALUE, STAT_RUNNING, STAT_NOISE,
						   STAT_METRIC };
	struct witness point = { 0 }, comma = { 0 }, either = { 0 };
	vec_for_each(row, rows)
		for (size_t i = 0; row->kind >= STAT_COUNT && i < ARRAY_LEN(numbers); i++) {
			const char *text = row->field[numbers[i]];
			/* Only counts are grouped. */
			bool grouped = numbers[i] == STAT_VALUE && row->kind == STAT_COUNT;
			double with_point = stat_number(text, '.'),
			       with_comma = stat_number(text, ',');
			if (with_point == with_comma || !stat_is_number(text))
				continue;
			struct witness *witness = isnan(with_comma)   ? &point
						  : isnan(with_point) ? &comma
						  : grouped	      ? &either
						  : strchr(text, '.') ? &point
								      : &comma;
			if (!witness->text)
				*witness = (struct witness){ text, row->line };
		}
	converter->decimal = comma.text ? ',' : '.';
	if (point.text && comma.text)
		return error_new(
			ERR_FORMAT,
			"%s:%zu: '%s' needs a decimal comma, but '%s' on line %zu a point; "
			"correct one of them, or " DECIMAL_FIX,
			converter->path, comma.line, comma.text, point.text, point.line);
	if (!point.text && !comma.text && either.text)
		return error_new(ERR_FORMAT,
				 "%s:%zu: '%s' is ambiguous: it is %.15g with a decimal point and "
				 "%.15g with a decimal comma, and nothing else in the file tells "
				 "which; " DECIMAL_FIX,
				 converter->path, either.line, either.text,
				 stat_number(either.text, '.'), stat_number(either.text, ','));
	return NULL;
}

static struct error *read_number(struct converter *converter, const struct stat_row *row,
				 enum stat_field field, double *value)
{
	const char *text = row->field[field], *path = converter->path;
	*value = stat_number(text, converter->decimal);
	if (isnan(*value))
		return error_new(ERR_FORMAT,
				 "%s:%zu: the count of %s, '%s', is not a number with a decimal %s",
				 path, row->line, row->field[STAT_EVENT], text,
				 converter->decimal == ',' ? "comma" : "point");
	if (strpbrk(text, "eE") && !converter->noted_rounding) {
		notes_add(converter->notes,
			  "%s:%zu: counts such as %s may have lost digits in a spreadsheet; "
			  "results are only as exact as they are",
			  path, row->line, text);
		converter->noted_rounding = true;
	}
	return NULL;
}

static bool is_made_of(const char *text, const char *letters)
{
	return !text[strspn(text, letters)];
}

/* Gives a retire latency the R modifier, however it was spelt, and says whether it is one.
 * `sampled` is for the rows that name the precise event from which the latency came. */
static bool respell_latency(const char **event, bool sampled, struct arena *arena)
{
	const char *slash = strrchr(*event, '/'), *colon = strrchr(slash ?: *event, ':');
	/* In mem:ADDRESS:r, the r is for reads. */
	if ((!slash && !colon) || str_starts_any_case(*event, "mem:"))
		return false;
	const char *old = (colon ?: slash) + 1;
	/* As in pmu/EVENT:R/. */
	if (!colon && str_ends(*event, ":R/"))
		return true;
	if (strchr(old, 'R') && is_made_of(old, "ukhIGHpPSDWebR"))
		return true;
	bool by_name = !strcasecmp(old, "retire_latency");
	bool other_case = strpbrk(old, "rR") && strlen(old) <= 3 && is_made_of(old, "ukhprUKHPR");
	if (!by_name && !other_case && !sampled)
		return false;
	char *name = arena_printf(arena, "%sR", *event), *end = name + (old - *event);
	for (; !by_name && *old; old++)
		if (!strchr("pPrR", *old))
			*end++ = tolower((uint8_t)*old);
	memcpy(end, "R", 2);
	*event = name;
	return true;
}

static void read_names(const struct stat_row *row, struct arena *arena, struct count *count)
{
	static const char *const times[] = { DURATION, "user_time", "system_time" };
	const char *event = row->field[STAT_EVENT], *unit = row->field[STAT_UNIT];
	const char *bracket = str_ends(event, "]") ? strrchr(event, '[') : NULL;
	*count = count_unknown(
		stat_trim(event, bracket ? (size_t)(bracket - event) : strlen(event), arena));
	if (bracket)
		count->pmu = arena_strndup(arena, bracket + 1, strlen(bracket) - 2);
	for (size_t i = 0; i < ARRAY_LEN(times); i++) {
		/* An unprivileged perf appends :u even to these. */
		size_t len = strlen(times[i]);
		if (!strncasecmp(count->event, times[i], len) && strchr(":", count->event[len])) {
			count->event = times[i];
			unit = *unit ? unit : "ns";
		}
	}
	count->unit = stat_known_unit(unit) ?: arena_strdup(arena, unit);
	count->is_latency = respell_latency(&count->event, *row->field[STAT_SAMPLES], arena);
}

static struct error *read_count(struct converter *converter, const struct stat_row *row,
				struct count *count)
{
	read_names(row, &converter->counts->arena, count);
	count->state = stat_value_state(row->field[STAT_VALUE]);
	if (count->state == COUNT_OK)
		TRY(read_number(converter, row, STAT_VALUE, &count->value));
	if (*row->field[STAT_SAMPLES]) {
		TRY(read_number(converter, row, STAT_SAMPLES, &count->samples));
		TRY(read_number(converter, row, STAT_SUM, &count->sum));
	}
	if (count->is_latency) {
		count->unit = "cycles";
		/* perf prints 0 when it has gathered nothing. */
		if (count->samples == 0 || (count->value == 0 && isnan(count->samples))) {
			count->state = COUNT_NOT_COUNTED;
			count->value = NAN;
		}
	} else {
		count->coverage = stat_number_ungrouped(row->field[STAT_RUNNING]) / 100;
		count->run_time = stat_number_ungrouped(row->field[STAT_RUN_TIME]);
	}
	if (count->state == COUNT_OK)
		count->noise = stat_number_ungrouped(row->field[STAT_NOISE]) / 100;
	return NULL;
}

static bool is_counted(const struct converter *converter, const char *event)
{
	return strset_find(&converter->counted, event) != STRSET_ABSENT;
}

static void add_count(struct converter *converter, double time, const char *place,
		      struct count count)
{
	struct counts *counts = converter->counts;
	uint64_t key[] = { UINT64_MAX, strset_id(&converter->places, place, strlen(place)) };
	if (!isnan(time))
		memcpy(&key[0], &time, sizeof(time));
	size_t index = rowmap_intern(&converter->sets, key);
	if (index == counts->sets.len)
		vec_push(&counts->sets,
			 (struct count_set){ .time = time,
					     .place = arena_strdup(&counts->arena, place) });
	vec_push(&counts->sets.at[index].counts, count);
	if (count.state == COUNT_OK)
		strset_keep(&converter->counted, count.event);
}

/* Its path has a slash before each name, so the root's is empty, as is that of a whole CPU. */
static char *spell_cgroup(const struct stat_row *row)
{
	const char *path = row->field[STAT_CGROUP] + strspn(row->field[STAT_CGROUP], "/");
	size_t len = strnlen(path, PATH_MAX);
	return xasprintf("%s\n%s%.*s", row->field[STAT_EVENT], len ? "/" : "",
			 (int)(len - (len && path[len - 1] == '/')), path);
}

/* Whether the row's event is also counted in a cgroup that holds the row's. */
static bool is_nested(const struct converter *converter, const struct stat_row *row)
{
	SCOPED(free_ptr) char *spelt = spell_cgroup(row);
	for (char *slash; (slash = strrchr(strrchr(spelt, '\n'), '/'));) {
		*slash = 0;
		if (strset_find(&converter->cgroups, spelt) != STRSET_ABSENT)
			return true;
	}
	return false;
}

static struct error *add_row(struct converter *converter, const struct stat_row *row)
{
	struct count count;
	TRY(read_count(converter, row, &count));
	double time = stat_number_ungrouped(row->field[STAT_TIME]);
	if (!isnan(time) && (!converter->times.len || *vec_last(&converter->times) != time))
		vec_push(&converter->times, time);
	bool duration = str_eq(count.event, DURATION);
	/* The summary of intervals adds latencies up. counts_finish() takes their mean instead. */
	if (isnan(time) && converter->times.len && count.is_latency)
		return NULL;

	const char *id = row->field[STAT_PLACE], *cgroup = duration ? "" : row->field[STAT_CGROUP];
	SCOPED(free_ptr) char *place = xasprintf("%s%s%s", id, *id && *cgroup ? " " : "", cgroup);
	if (stat_place_kind(id) != STAT_THREAD)
		for (size_t i = 0; id[i]; i++)
			place[i] = toupper((uint8_t)id[i]);
	count.is_nested = *cgroup && is_nested(converter, row);
	add_count(converter, time, place, count);
	return NULL;
}

/* NAN seconds give a time that is not counted. */
static void add_seconds(struct converter *converter, double time, const char *event, double seconds)
{
	struct count count = count_unknown(arena_strdup(&converter->counts->arena, event));
	count.unit = "ns";
	count.coverage = 1;
	count.value = round(seconds * 1e9);
	count.state = isnan(seconds) ? COUNT_NOT_COUNTED : COUNT_OK;
	add_count(converter, time, "", count);
}

static void add_interval_lengths(struct converter *converter)
{
	const double *ends = converter->times.at;
	size_t len = converter->times.len;
	double longest = 0;
	for (size_t i = 1; i < len; i++) {
		add_seconds(converter, ends[i], DURATION, ends[i] - ends[i - 1]);
		longest = fmax(longest, ends[i] - ends[i - 1]);
	}
	/* Two intervals tell nothing, since the last ends early with the command. */
	bool start_missing = len > 2 && ends[0] > 1.9 * longest;
	add_seconds(converter, ends[0], DURATION, start_missing ? NAN : ends[0]);
	if (start_missing) {
		add_seconds(converter, NAN, DURATION, NAN);
		notes_add(converter->notes,
			  "%s: the intervals before %g s seem to be missing, so the length of that "
			  "one and of the whole run is unknown",
			  converter->path, ends[0]);
	}
}

/* The run time of -x and -j rows never stands in for these. It is summed over CPUs, threads and
 * PMUs, and stops while a task sleeps. */
static void add_times(struct converter *converter, const stat_rows *rows)
{
	if (converter->times.len && !is_counted(converter, DURATION))
		add_interval_lengths(converter);
	vec_for_each(row, rows)
		if (row->kind == STAT_FOOTER && !is_counted(converter, row->field[STAT_EVENT]))
			add_seconds(converter, NAN, row->field[STAT_EVENT],
				    stat_number_ungrouped(row->field[STAT_VALUE]));
}

static struct count *find_duration(const struct count_set *set)
{
	vec_for_each(count, &set->counts)
		if (str_eq(count->event, DURATION))
			return count;
	return NULL;
}

/* perf gives the duration for the first place at most, but a rate needs it in each. In finished
 * counts, the set for all places follows those for the single ones. */
static void share_durations(struct counts *counts)
{
	const struct count *shared = NULL;
	for (size_t i = counts->sets.len; i--;) {
		struct count_set *set = &counts->sets.at[i];
		struct count *own = find_duration(set);
		if (!*set->place)
			shared = own;
		else if (shared && !own)
			vec_push(&set->counts, *shared);
		else if (shared && own->state != COUNT_OK)
			*own = *shared;
	}
}

/* A retire latency is the mean over the instructions that its event counts, so that count is its
 * weight beside those of other intervals and places. */
static void weigh_latencies(struct count_set *set)
{
	SCOPED(strset_deinit) struct strset names = { 0 };
	VEC(double) values = { 0 }; /* parallel to `names` */
	bool has_latency = false;
	vec_for_each(count, &set->counts)
		has_latency |= count->is_latency;
	for (size_t i = 0; has_latency && i < set->counts.len; i++) {
		const struct count *count = &set->counts.at[i];
		if (count->state == COUNT_OK &&
		    strset_id(&names, count->event, strlen(count->event)) == values.len)
			vec_push(&values, count->value);
	}
	vec_for_each(count, &set->counts) {
		if (!count->is_latency || !str_ends(count->event, "R"))
			continue;
		size_t len = strlen(count->event) - (str_ends(count->event, ":R") ? 2 : 1);
		SCOPED(free_ptr) char *counted = xasprintf("%.*s", (int)len, count->event);
		size_t index = strset_find(&names, counted);
		if (index < values.len)
			count->events = values.at[index];
	}
	vec_deinit(&values);
}

/* What no run can have given. */
static struct error *check_row(const struct stat_row *row, const char *path)
{
	const char *time = row->field[STAT_TIME], *running = row->field[STAT_RUNNING];
	const char *value = row->field[STAT_VALUE], *event = row->field[STAT_EVENT];
	if (row->kind == STAT_FOOTER && *value == '-')
		return error_new(ERR_FORMAT, "%s:%zu: %s cannot be negative: %s seconds", path,
				 row->line, event, value);
	if (*time && !(stat_number_ungrouped(time) > 0))
		return error_new(ERR_FORMAT,
				 "%s:%zu: an interval cannot end at '%s' seconds from the start",
				 path, row->line, time);
	if (*running == '-' || stat_number_ungrouped(running) > 100)
		return error_new(ERR_FORMAT,
				 "%s:%zu: %s cannot have been counted for %s%% of the time", path,
				 row->line, event, running);
	return NULL;
}

struct error *stat_convert(const stat_rows *rows, const char *path, enum perf_stat_decimal decimal,
			   struct notes *notes, struct counts *counts)
{
	SCOPED(converter_deinit)
	struct converter converter = { .path = path, .notes = notes, .counts = counts };
	rowmap_init(&converter.sets, 2, 0);
	converter.decimal = decimal == PERF_STAT_DECIMAL_COMMA ? ',' : '.';
	if (decimal == PERF_STAT_DECIMAL_AUTO)
		TRY(find_decimal(&converter, rows));
	const char *header = NULL;
	vec_for_each(row, rows) {
		header = row->kind == STAT_HEADER ? row->field[STAT_TEXT] : header;
		if (row->kind < STAT_COUNT)
			continue;
		TRY(check_row(row, path));
		if (*row->field[STAT_CGROUP] || *row->field[STAT_PLACE]) {
			SCOPED(free_ptr) char *spelt = spell_cgroup(row);
			strset_keep(&converter.cgroups, spelt);
		}
	}
	if (header && !str_eq(header, "system wide"))
		counts->command = arena_strdup(&counts->arena, header);
	vec_for_each(row, rows)
		if (row->kind == STAT_COUNT)
			TRY(add_row(&converter, row));
	add_times(&converter, rows);
	stat_unscale_hybrid(counts, header, path, notes);
	vec_for_each(set, &counts->sets)
		weigh_latencies(set);
	counts_finish(counts);
	share_durations(counts);
	return NULL;
}
