#include "fmt/perf_data/counters.h"

#include <inttypes.h>
#include <math.h>

#include "fmt/perf_abi/abi.h"
#include "fmt/perf_abi/hybrid.h"

enum { UNIT_NAME, UNIT_SCALE, UNIT_VALUES };
enum { PART_ID, PART_CPU, PART_THREAD, PART_KEYS };
enum { PART_EVENT, PART_ROUNDS, PART_VALUE, PART_ENABLED, PART_RUNNING, PART_VALUES };
enum { CONFIG_AGGREGATION, CONFIG_INTERVAL_MS };
enum { AGGREGATE_ALL = 1 };

void perf_counters_init(struct perf_counters *counters)
{
	*counters = (struct perf_counters){ 0 };
	rowmap_init(&counters->units, 1, UNIT_VALUES);
	rowmap_init(&counters->parts, PART_KEYS, PART_VALUES);
}

void perf_counters_deinit(struct perf_counters *counters)
{
	rowmap_deinit(&counters->units);
	rowmap_deinit(&counters->parts);
	vec_deinit(&counters->pending);
	vec_deinit(&counters->readings);
	vec_deinit(&counters->ends);
}

static bool take_update(struct perf_counters *counters, const struct perf_header *header,
			struct cursor in)
{
	uint64_t what = cursor_u64(&in), id = cursor_u64(&in);
	const uint64_t *event = rowmap_get(&header->decoder->events_by_id, &id);
	struct strset *strings = &header->sideband->strings;
	if (event && what == EVENT_UPDATE_UNIT) {
		size_t len;
		const char *unit = cursor_text(&in, cursor_left(&in), &len);
		rowmap_at(&counters->units, event)[UNIT_NAME] = 1 + strset_id(strings, unit, len);
	} else if (event && what == EVENT_UPDATE_SCALE) {
		uint64_t bits = cursor_u64(&in);
		double scale;
		memcpy(&scale, &bits, sizeof(scale));
		/* A scale that is no number leaves the count unknown. */
		SCOPED(free_ptr) char *text = scale > 0 ? xasprintf("%.17g", scale) : xstrdup("?");
		rowmap_at(&counters->units, event)[UNIT_SCALE] =
			1 + strset_id(strings, text, strlen(text));
	}
	return !in.overrun;
}

static bool take_config(struct perf_counters *counters, struct cursor in)
{
	counters->present = true;
	for (uint64_t terms = cursor_u64(&in); terms && !in.overrun; terms--) {
		uint64_t tag = cursor_u64(&in), value = cursor_u64(&in);
		if (tag == CONFIG_AGGREGATION)
			counters->by_place = value != AGGREGATE_ALL;
		else if (tag == CONFIG_INTERVAL_MS)
			counters->interval = value * 1000000;
	}
	return !in.overrun;
}

static bool take_totals(struct perf_counters *counters, const struct perf_decoder *decoder,
			struct cursor in)
{
	uint64_t key[PART_KEYS] = { [PART_ID] = cursor_u64(&in) };
	key[PART_CPU] = perf_take_id(&in);
	key[PART_THREAD] = cursor_u32(&in);
	struct counter_reading totals = { .cpu = key[PART_CPU], .value = cursor_u64(&in) };
	totals.enabled = cursor_u64(&in);
	totals.running = cursor_u64(&in);
	const uint64_t *event = rowmap_get(&decoder->events_by_id, &key[PART_ID]);
	/* What perf works out itself may have no ID. */
	if (in.overrun || !event)
		return !in.overrun && !key[PART_ID];
	counters->present = true;
	totals.counter = *event;
	totals.part = rowmap_intern(&counters->parts, key);
	vec_push(&counters->pending, totals);
	return true;
}

static uint64_t grow_to(uint64_t *last, uint64_t total)
{
	uint64_t growth = total - MIN(*last, total);
	*last += growth;
	return growth;
}

static bool end_round(struct perf_counters *counters, struct cursor in)
{
	cursor_u64(&in); /* whether it is the last */
	uint64_t time = cursor_u64(&in);
	if (in.overrun || time == VALUE_UNKNOWN ||
	    (counters->ends.len && time < *vec_last(&counters->ends)))
		return false;
	vec_push(&counters->ends, time);
	vec_for_each(reading, &counters->pending) {
		uint64_t *part = rowmap_values(&counters->parts, reading->part);
		/* Events without any time cannot be scaled, and are not those of a sleeping task.
		 */
		if (reading->value && !reading->enabled)
			reading->enabled = 1;
		part[PART_EVENT] = reading->counter;
		part[PART_ROUNDS] = counters->ends.len;
		reading->time = time;
		reading->value = grow_to(&part[PART_VALUE], reading->value);
		reading->enabled = grow_to(&part[PART_ENABLED], reading->enabled);
		reading->running = grow_to(&part[PART_RUNNING], reading->running);
		vec_push(&counters->readings, *reading);
	}
	counters->pending.len = 0;
	return true;
}

bool perf_counters_add_record(struct perf_counters *counters, const struct perf_header *header,
			      const struct perf_record *record)
{
	switch (record->type) {
	case RECORD_EVENT_UPDATE:
		return take_update(counters, header, record->body);
	case RECORD_STAT_CONFIG:
		return take_config(counters, record->body);
	case RECORD_STAT:
		return take_totals(counters, header->decoder, record->body);
	case RECORD_STAT_ROUND:
		return end_round(counters, record->body);
	default:
		return true;
	}
}

/* What is known of an event while it is made a counter. */
struct event_facts {
	uint64_t ids, read; /* how many descriptors it has, and how many the last round read */
	size_t core_pmu;    /* see core_pmu_of() */
	bool is_wanted;
};

static bool is_named(const char *event, const char *time)
{
	/* An unprivileged perf appends :u even to these. */
	return str_starts(event, time) && strchr(":", event[strlen(time)]);
}

/* On a hybrid CPU, a generic event has its PMU's number in its config. The pipe form has no names
 * for those. */
static const char *pmu_of(const struct event *event, struct arena *arena)
{
	uint64_t type = perf_pmu_type(event);
	if (*event->pmu || type == event->type || strchr(event->name, '/'))
		return event->pmu;
	return type == PERF_TYPE_RAW ? "cpu_core" : arena_printf(arena, "cpu_%" PRIu64, type);
}

static struct counter describe(const struct perf_counters *counters, struct sideband *sideband,
			       uint64_t index, const struct event_facts *facts)
{
	const struct event *event = &sideband->events.at[index];
	const char **strings = sideband->strings.strings.at;
	const uint64_t *unit = rowmap_get(&counters->units, &index);
	struct counter counter = {
		.id = index,
		.refused = !facts->ids,
		.sources = facts->ids != 0,
		.name = event->name,
		.pmu = pmu_of(event, &sideband->strings.arena),
		.unit = unit && unit[UNIT_NAME] ? strings[unit[UNIT_NAME] - 1] : "",
		.scale = unit && unit[UNIT_SCALE] ? strings[unit[UNIT_SCALE] - 1] : "",
		.metrics = "",
	};
	static const char *const times[] = { "user_time", "system_time" };
	for (size_t i = 0; i < ARRAY_LEN(times); i++)
		if (is_named(event->name, times[i])) {
			counter.kind = COUNTER_TIME;
			counter.refused = false;
			counter.name = times[i];
			counter.pmu = "";
		}
	return counter;
}

/* Gives the readings of one round the time enabled that their thread spent on their kind of core.
 */
static void divide_round(const struct perf_counters *counters, const struct event_facts *facts,
			 struct counter_reading *first, const struct counter_reading *end)
{
	SCOPED(rowmap_deinit) struct rowmap threads;
	rowmap_init(&threads, 1, 0);
	VEC(struct core_kinds) kinds = { 0 }; /* parallel to `threads` */
	for (const struct counter_reading *reading = first; reading < end; reading++) {
		const uint64_t *part = rowmap_key(&counters->parts, reading->part);
		size_t thread = rowmap_intern(&threads, &part[PART_THREAD]);
		if (thread == kinds.len)
			vec_push(&kinds, (struct core_kinds){ 0 });
		if (reading->cpu == VALUE_UNKNOWN)
			core_kinds_add(&kinds.at[thread], facts[reading->counter].core_pmu,
				       (double)reading->running);
	}
	for (struct counter_reading *reading = first; reading < end; reading++) {
		const uint64_t *part = rowmap_key(&counters->parts, reading->part);
		double share =
			core_kinds_share(&kinds.at[rowmap_find(&threads, &part[PART_THREAD])],
					 facts[reading->counter].core_pmu);
		if (share < 1 && reading->cpu == VALUE_UNKNOWN)
			reading->enabled = (uint64_t)round((double)reading->enabled * share);
	}
	vec_deinit(&kinds);
}

static void add_readings(struct perf_counters *counters, const struct event_facts *facts,
			 struct sideband *sideband)
{
	struct counter_reading *all = counters->readings.at;
	for (size_t first = 0, end = 0; first < counters->readings.len; first = end) {
		while (end < counters->readings.len && all[end].time == all[first].time)
			end++;
		divide_round(counters, facts, all + first, all + end);
	}
	vec_for_each(reading, &counters->readings) {
		if (!counters->interval)
			reading->time = VALUE_UNKNOWN;
		if (facts[reading->counter].is_wanted)
			vec_push(&sideband->readings, *reading);
	}
}

/* From the rounds, since perf's own event of that name is repeated for every thread. */
static void add_duration(const struct perf_counters *counters, struct sideband *sideband)
{
	uint64_t id = sideband->events.len, last = 0;
	vec_push(&sideband->counters, (struct counter){ .id = id,
							.kind = COUNTER_TIME,
							.sources = 1,
							.name = "duration_time",
							.pmu = "",
							.unit = "ns",
							.scale = "",
							.metrics = "" });
	vec_for_each(end, &counters->ends) {
		uint64_t length = grow_to(&last, *end);
		vec_push(
			&sideband->readings,
			(struct counter_reading){ .time = counters->interval ? *end : VALUE_UNKNOWN,
						  .counter = id,
						  .cpu = VALUE_UNKNOWN,
						  .value = length,
						  .enabled = length,
						  .running = length });
	}
}

void perf_counters_finish(struct perf_counters *counters, const struct perf_header *header,
			  bool damaged)
{
	struct sideband *sideband = header->sideband;
	const struct rowmap *ids = &header->decoder->events_by_id;
	SCOPED(free_ptr)
	struct event_facts *facts = xcalloc(sideband->events.len, sizeof(*facts));
	for (size_t i = 0; i < ids->len; i++)
		facts[*rowmap_values(ids, i)].ids++;
	for (size_t i = 0; i < counters->parts.len; i++) {
		const uint64_t *part = rowmap_values(&counters->parts, i);
		if (part[PART_ROUNDS] && part[PART_ROUNDS] == counters->ends.len)
			facts[part[PART_EVENT]].read++;
	}
	SCOPED(strset_deinit) struct strset pmus = { 0 };
	for (size_t i = 0; i < sideband->events.len; i++) {
		struct counter counter = describe(counters, sideband, i, &facts[i]);
		facts[i].core_pmu = core_pmu_of(counter.name, counter.pmu, &pmus);
		if (is_named(counter.name, "duration_time"))
			continue;
		facts[i].is_wanted = !damaged || facts[i].read >= facts[i].ids;
		vec_push(&sideband->counters, counter);
	}
	add_readings(counters, facts, sideband);
	add_duration(counters, sideband);
	vec_push(&sideband->countings,
		 (struct counting){ .start = VALUE_UNKNOWN,
				    .interval = counters->interval,
				    .by_cpu = counters->by_place && header->whole_cpus,
				    .cpuid = "",
				    .subject = "",
				    .metrics = "" });
	if (!counters->ends.len)
		notes_add_loss(header->trace->notes, "%s ends before perf stat wrote its counts",
			       header->trace->path);
}
