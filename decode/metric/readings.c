#include "decode/metric/readings.h"

#include <inttypes.h>
#include <math.h>

#include "base/buffer.h"
#include "base/memory.h"
#include "base/parse.h"
#include "decode/arch/arch.h"
#include "decode/event/syntax.h"
#include "fmt/trace/limits.h"

#define ALL_CPUS VALUE_UNKNOWN

enum { LATENCY_EVENT, LATENCY_INTERVAL, LATENCY_CPU, LATENCY_KEYS };
enum { LATENCY_SAMPLES, LATENCY_SUM, LATENCY_EVENTS, LATENCY_COST, LATENCY_VALUES };

void readings_init(struct readings *readings, const struct sideband *sideband)
{
	*readings = (struct readings){ .sideband = sideband };
	rowmap_init(&readings->latencies, LATENCY_KEYS, LATENCY_VALUES);
}

void readings_deinit(struct readings *readings)
{
	vec_deinit(&readings->all);
	vec_deinit(&readings->ends);
	rowmap_deinit(&readings->latencies);
}

static struct counting counting_of(const struct readings *readings)
{
	if (readings->sideband->countings.len)
		return readings->sideband->countings.at[0];
	return (struct counting){
		.start = VALUE_UNKNOWN, .cpuid = "", .subject = "", .metrics = ""
	};
}

void readings_add_reading(struct readings *readings, const struct counter_reading *reading)
{
	vec_push(&readings->all, *reading);
	if (reading->time != VALUE_UNKNOWN &&
	    (!readings->ends.len || *vec_last(&readings->ends) != reading->time))
		vec_push(&readings->ends, reading->time);
}

static bool retire_column(const struct sideband *sideband, enum column *column)
{
	return latency_column(&sideband->machine, LATENCY_RETIRE, column);
}

static void add_latencies(struct readings *readings, const uint64_t *key, const uint64_t *more)
{
	uint64_t *totals = rowmap_at(&readings->latencies, key);
	for (size_t i = 0; i < LATENCY_VALUES; i++)
		totals[i] += more[i];
}

static void add_sample(struct readings *readings, size_t event, size_t interval, uint64_t cpu,
		       const uint64_t *sums)
{
	add_latencies(readings, (uint64_t[]){ event, interval, ALL_CPUS }, sums);
	if (cpu != ALL_CPUS)
		add_latencies(readings, (uint64_t[]){ event, interval, cpu }, sums);
}

void readings_add_samples(struct readings *readings, const struct batch *batch, size_t first)
{
	enum column column;
	if (!retire_column(readings->sideband, &column) || !batch->col[column])
		return;
	struct counting counting = counting_of(readings);
	for (size_t row = first; row < batch->rows; row++) {
		/* 0 is a latency like any other: several instructions retire in one cycle. */
		uint64_t latency = batch->col[column][row];
		if (latency == VALUE_UNKNOWN)
			continue;
		uint64_t cpu =
			counting.by_cpu ? batch_value(batch, COL_CPU, row, ALL_CPUS) : ALL_CPUS;
		uint64_t period = batch_value(batch, COL_PERIOD, row, VALUE_UNKNOWN);
		period = period && period != VALUE_UNKNOWN ? period : 1;
		const uint64_t sums[LATENCY_VALUES] = { [LATENCY_SAMPLES] = 1,
							[LATENCY_SUM] = latency,
							[LATENCY_EVENTS] = period,
							[LATENCY_COST] = period * latency };
		add_sample(readings, batch->event, WHOLE_RUN, cpu, sums);
		if (counting.interval && counting.start != VALUE_UNKNOWN) {
			uint64_t time = MAX(batch_value(batch, COL_TIME, row, 0), counting.start) -
					counting.start;
			add_sample(readings, batch->event,
				   vec_first_from(&readings->ends, &time, compare_u64), cpu, sums);
		}
		readings->has_latencies |= latency != 0;
	}
}

const char *readings_latency_name(const char *event, struct arena *arena)
{
	const char *modifiers = syntax_find_modifiers(event) ?: strchr(event, 0);
	SCOPED(buffer_deinit) struct buffer name = { 0 };
	for (const char *at = event; at < modifiers;)
		if (str_starts(at, ",period=") || str_starts(at, ",freq="))
			at += 1 + strcspn(at + 1, ",/");
		else
			buffer_putc(&name, *at++);
	if (!str_ends(buffer_str(&name), "/") && !str_ends(buffer_str(&name), ":"))
		buffer_putc(&name, ':');
	for (; *modifiers; modifiers++)
		if (strchr("ukh", *modifiers))
			buffer_putc(&name, *modifiers);
	return arena_printf(arena, "%sR", buffer_str(&name));
}

/* One set in the making. */
struct summing {
	const struct readings *readings;
	size_t interval;
	uint64_t cpu;
	struct arena *arena;
	struct count_set set;
};

/* What a counter's parts come to in one place. */
struct total {
	double value, enabled, running;
};

enum { PART_COUNTER, PART_NUMBER, PART_CPU, PART_KEYS };
enum { PART_VALUE, PART_ENABLED, PART_RUNNING, PART_VALUES };

static void gather_parts(const struct readings *readings, size_t interval, struct rowmap *parts)
{
	const struct counter_reading *all = readings->all.at;
	size_t count = readings->all.len;
	bool whole = interval == WHOLE_RUN;
	uint64_t end = whole ? 0 : readings->ends.at[interval];
	for (size_t i = vec_first_from(&readings->all, &end, compare_u64);
	     i < count && (whole || all[i].time == end); i++) {
		uint64_t *part =
			rowmap_at(parts, (uint64_t[]){ all[i].counter, all[i].part, all[i].cpu });
		part[PART_VALUE] += all[i].value;
		part[PART_ENABLED] += all[i].enabled;
		part[PART_RUNNING] += all[i].running;
	}
}

static struct count describe_counter(const struct counter *counter, struct arena *arena)
{
	struct count count = count_unknown(arena_strdup(arena, counter->name));
	count.pmu = arena_strdup(arena, counter->pmu);
	count.unit = arena_strdup(arena, counter->unit);
	count.metrics = counter->metrics && *counter->metrics
				? arena_strdup(arena, counter->metrics)
				: NULL;
	count.state = counter->refused ? COUNT_NOT_SUPPORTED : COUNT_NOT_COUNTED;
	count.sources = counter->sources ? (double)counter->sources : NAN;
	count.is_latency = counter->kind == COUNTER_LATENCY;
	if (!parse_double(counter->scale, &count.scale))
		count.scale = *counter->scale ? NAN : 1;
	return count;
}

/* The rows of `totals` are keyed by counter and CPU, and each holds a struct total. */
static void add_to_place(struct rowmap *totals, uint64_t counter, uint64_t cpu,
			 const uint64_t *part)
{
	uint64_t *words = rowmap_at(totals, (uint64_t[]){ counter, cpu });
	struct total total;
	memcpy(&total, words, sizeof(total));
	uint64_t running = part[PART_RUNNING], enabled = MAX(part[PART_ENABLED], running);
	total.enabled += (double)enabled;
	total.running += (double)running;
	if (running)
		total.value +=
			trunc((double)part[PART_VALUE] * ((double)enabled / (double)running));
	memcpy(words, &total, sizeof(total));
}

static void total_parts(const struct rowmap *parts, struct rowmap *totals)
{
	rowmap_init(totals, 2, sizeof(struct total) / sizeof(uint64_t));
	for (size_t i = 0; i < parts->len; i++) {
		const uint64_t *key = rowmap_key(parts, i), *part = rowmap_values(parts, i);
		add_to_place(totals, key[PART_COUNTER], ALL_CPUS, part);
		if (key[PART_CPU] != ALL_CPUS)
			add_to_place(totals, key[PART_COUNTER], key[PART_CPU], part);
	}
}

/* The CPU times come from the command's status, which includes a privileged child's. */
static const char *why_partial(const struct summing *summing, const struct counter *counter)
{
	const struct readings *readings = summing->readings;
	bool whole = summing->interval == WHOLE_RUN;
	vec_for_each(gap, &readings->sideband->outcomes) {
		bool dropped = gap->kind == OUTCOME_PARTIAL_COUNT &&
			       counter->kind == COUNTER_EVENT &&
			       (whole || readings->ends.at[summing->interval] >= gap->value);
		if (counter->per_task && (dropped || (whole && gap->kind == OUTCOME_OUTLIVED)))
			return arena_strdup(summing->arena, gap->text);
	}
	return NULL;
}

static void sum_counters(struct summing *summing, const struct rowmap *totals)
{
	const struct sideband *sideband = summing->readings->sideband;
	vec_for_each(counter, &sideband->counters) {
		/* CPU time is known only for the whole run in all places. */
		if (counter->kind == COUNTER_TIME && !str_eq(counter->name, "duration_time") &&
		    (summing->cpu != ALL_CPUS || summing->interval != WHOLE_RUN))
			continue;
		bool everywhere = summing->cpu == ALL_CPUS || counter->kind == COUNTER_TIME;
		const uint64_t *words = rowmap_get(
			totals, (uint64_t[]){ counter->id, everywhere ? ALL_CPUS : summing->cpu });
		struct total total = { 0 };
		if (words)
			memcpy(&total, words, sizeof(total));
		/* It belongs to other CPUs. */
		if (!everywhere && !words && !counter->refused && counter->kind == COUNTER_EVENT)
			continue;
		struct count count = describe_counter(counter, summing->arena);
		/* A reading in which no time passed says that the tasks slept, and did nothing. */
		bool slept = words && total.enabled == 0 && counter->kind == COUNTER_EVENT;
		if (total.enabled > 0 || slept)
			count.coverage = slept ? 1 : total.running / total.enabled;
		if ((total.running > 0 || slept) && !isnan(count.scale)) {
			count.state = COUNT_OK;
			count.value = total.value * count.scale;
			count.partial = why_partial(summing, counter);
		}
		vec_push(&summing->set.counts, count);
	}
}

static struct count *latency_count(struct summing *summing, const struct event *event)
{
	const char *name = readings_latency_name(event->name, summing->arena);
	vec_for_each(count, &summing->set.counts)
		if (count->is_latency && str_eq(count->event, name))
			return count;
	struct counter counter = { .kind = COUNTER_LATENCY,
				   .name = name,
				   .pmu = event->pmu,
				   .unit = "cycles",
				   .scale = "" };
	vec_push(&summing->set.counts, describe_counter(&counter, summing->arena));
	return vec_last(&summing->set.counts);
}

static const uint64_t *latencies_of(const struct readings *readings, size_t event, size_t interval,
				    uint64_t cpu)
{
	static const uint64_t none[LATENCY_VALUES];
	return rowmap_get(&readings->latencies, (uint64_t[]){ event, interval, cpu }) ?: none;
}

/* The term name= hides the modifier R. Such an event has a counter's name, and no addresses. */
static bool is_sampled_for_latency(const struct summing *summing, const struct event *event)
{
	if (strchr(syntax_find_modifiers(event->name) ?: "", 'R'))
		return true;
	const char *name = readings_latency_name(event->name, summing->arena);
	vec_for_each(counter, &summing->readings->sideband->counters)
		if (counter->kind == COUNTER_LATENCY && str_eq(counter->name, name))
			return !(event->columns & BIT(COL_ADDR));
	return false;
}

static void sum_latency(struct summing *summing, size_t index)
{
	const struct readings *readings = summing->readings;
	const struct event *event = &readings->sideband->events.at[index];
	const uint64_t *totals = latencies_of(readings, index, summing->interval, summing->cpu);
	uint64_t samples = totals[LATENCY_SAMPLES], sum = totals[LATENCY_SUM];
	bool given = latencies_of(readings, index, WHOLE_RUN, ALL_CPUS)[LATENCY_SUM];
	if (!given && !is_sampled_for_latency(summing, event))
		return;
	struct count *count = latency_count(summing, event);
	enum column column;
	/* A CPU or kernel without retire latencies leaves the field 0. */
	if (!retire_column(readings->sideband, &column) || !(event->columns & BIT(column)) ||
	    (samples && !readings->has_latencies)) {
		count->state = COUNT_NOT_SUPPORTED;
		return;
	}
	count->samples = (double)samples + (isnan(count->samples) ? 0 : count->samples);
	count->sum = (double)sum + (isnan(count->sum) ? 0 : count->sum);
	if (!samples)
		return;
	/* Several events may give one count. */
	bool is_first = count->state != COUNT_OK;
	double cost = (double)totals[LATENCY_COST] + (is_first ? 0 : count->value * count->events);
	count->events = (double)totals[LATENCY_EVENTS] + (is_first ? 0 : count->events);
	count->value = cost / count->events;
	count->state = COUNT_OK;
}

void readings_sum(const struct readings *readings, size_t interval, struct counts *counts)
{
	SCOPED(rowmap_deinit) struct rowmap parts;
	rowmap_init(&parts, PART_KEYS, PART_VALUES);
	gather_parts(readings, interval, &parts);
	SCOPED(u64_vec_deinit) u64_vec places = { 0 };
	vec_push(&places, ALL_CPUS);
	for (size_t i = 0; counting_of(readings).by_cpu && i < parts.len; i++)
		vec_push(&places, rowmap_key(&parts, i)[PART_CPU]);
	u64_vec_sort_unique(&places);
	SCOPED(rowmap_deinit) struct rowmap totals;
	total_parts(&parts, &totals);

	vec_for_each(cpu, &places) {
		struct summing summing = { readings, interval, *cpu, .arena = &counts->arena };
		summing.set.time =
			interval == WHOLE_RUN ? NAN : (double)readings->ends.at[interval] / 1e9;
		summing.set.place =
			*cpu == ALL_CPUS ? "" : arena_printf(&counts->arena, "CPU%" PRIu64, *cpu);
		sum_counters(&summing, &totals);
		for (size_t event = 0; event < readings->sideband->events.len; event++)
			sum_latency(&summing, event);
		vec_push(&counts->sets, summing.set);
	}
}

void readings_sum_all(const struct readings *readings, struct counts *counts)
{
	for (size_t i = 0; counting_of(readings).interval && i < readings->ends.len; i++)
		readings_sum(readings, i, counts);
	readings_sum(readings, WHOLE_RUN, counts);
}

const char *readings_cpuid(const struct machine *machine, struct arena *arena)
{
	SCOPED(str_vec_deinit) str_vec parts = { 0 };
	parse_split(machine->cpuid ?: "", ",", arena, &parts);
	uint64_t last, before;
	if (parts.len < 2 || !parse_u64(parts.at[parts.len - 1], &last) ||
	    !parse_u64(parts.at[parts.len - 2], &before))
		return arena_strdup(arena, machine->cpuid ?: "");
	if (parts.len == 2)
		return arena_printf(arena, "0x%04" PRIx64 "%04" PRIx64, before, last);
	if (parts.len == 4)
		return arena_printf(arena, "%s-%s-%" PRIX64 "-%" PRIX64, parts.at[0], parts.at[1],
				    before, last);
	return arena_strdup(arena, machine->cpuid);
}

void readings_describe(const struct readings *readings, struct counts *counts)
{
	const struct sideband *sideband = readings->sideband;
	const struct machine *machine = &sideband->machine;
	struct arena *arena = &counts->arena;
	struct counting counting = counting_of(readings);
	const char *recorder = machine->recorder && *machine->recorder ? machine->recorder : NULL;
	counts->producer =
		arena_printf(arena, "%s%s%s", sideband->counters.len ? "counted" : "sampled",
			     recorder ? " by " : "", recorder ?: "");
	counts->command =
		arena_strdup(arena, *counting.subject ? counting.subject : machine->command ?: "");
	counts->cpuid = *counting.cpuid ? arena_strdup(arena, counting.cpuid)
					: readings_cpuid(machine, arena);
	parse_split(counting.metrics, ",", arena, &counts->metrics);
	vec_for_each(row, &sideband->parameters) {
		struct count_parameter parameter = { .name = arena_strdup(arena, row->name) };
		if (parse_double(row->value, &parameter.value))
			vec_push(&counts->parameters, parameter);
	}
	vec_for_each(row, &sideband->identities)
		vec_push(&counts->pmus, (struct count_pmu){ arena_strdup(arena, row->name),
							    arena_strdup(arena, row->identifier) });
}

static struct error *take_samples(void *readings, const struct batch *batch)
{
	readings_add_samples(readings, batch, 0);
	return NULL;
}

void readings_close(struct readings *readings)
{
	for (size_t i = 0, count = readings->latencies.len; readings->ends.len && i < count; i++) {
		const uint64_t *key = rowmap_key(&readings->latencies, i);
		uint64_t totals[LATENCY_VALUES]; /* a copy, as adding may move the rows */
		memcpy(totals, rowmap_values(&readings->latencies, i), sizeof(totals));
		if (key[LATENCY_INTERVAL] == readings->ends.len)
			add_latencies(readings,
				      (uint64_t[]){ key[LATENCY_EVENT], readings->ends.len - 1,
						    key[LATENCY_CPU] },
				      totals);
	}
}

static uint64_t count_size(const char *name, const char *pmu)
{
	return sizeof(struct count) + strlen(name) + strlen(pmu);
}

/* Each interval and place gets a count of what was not read there too, so a small file can ask for
 * the product of two large tables. */
static struct error *check_size(const struct readings *readings, const struct trace *trace)
{
	struct counting counting = counting_of(readings);
	SCOPED(rowmap_deinit) struct rowmap places;
	rowmap_init(&places, 2, 0);
	for (size_t i = 0; counting.by_cpu && i < readings->all.len; i++) {
		const struct counter_reading *reading = &readings->all.at[i];
		rowmap_intern(&places,
			      (uint64_t[]){ counting.interval ? reading->time : 0, reading->cpu });
	}
	uint64_t each_interval = 0, each_place = 0, bytes, more;
	vec_for_each(counter, &trace->sideband.counters) {
		uint64_t size = count_size(counter->name, counter->pmu) + strlen(counter->unit) +
				strlen(counter->metrics);
		each_interval += size;
		each_place += counter->refused || counter->kind != COUNTER_EVENT ? size : 1;
	}
	vec_for_each(event, &trace->sideband.events) {
		each_interval += count_size(event->name, event->pmu);
		each_place += count_size(event->name, event->pmu);
	}
	if (__builtin_mul_overflow(each_interval, counting.interval ? readings->ends.len : 1,
				   &bytes) ||
	    __builtin_mul_overflow(each_place, places.len, &more) ||
	    __builtin_add_overflow(bytes, more, &bytes))
		bytes = UINT64_MAX;
	TRY(limit_check_expansion("its counts", trace_stored_bytes(trace, trace->bytes), bytes));
	memory_allow_data(bytes);
	return NULL;
}

/* Release 0.1 counted beside the simulator, and so measured Valgrind. Where a timer had a run of
 * its own, the counts are of that. */
static bool is_simulated(const struct sideband *sideband)
{
	return sideband_has_source(sideband, FROM_SIMULATOR) &&
	       !sideband_has_source(sideband, FROM_TIMER);
}

struct error *readings_count(const struct trace *trace, struct counts *counts)
{
	const struct sideband *sideband = &trace->sideband;
	SCOPED(readings_deinit) struct readings readings;
	readings_init(&readings, sideband);
	VEC(struct counter_reading) sorted = { 0 };
	if (!is_simulated(sideband))
		vec_append(&sorted, &sideband->readings);
	vec_sort(&sorted, compare_u64); /* by the first field, the time */
	vec_for_each(reading, &sorted)
		readings_add_reading(&readings, reading);
	vec_deinit(&sorted);
	TRY(error_wrap(check_size(&readings, trace), "%s", trace->path));

	enum column column;
	if (retire_column(sideband, &column))
		TRY(trace_scan(trace, BIT(column) | BIT(COL_TIME) | BIT(COL_CPU) | BIT(COL_PERIOD),
			       take_samples, &readings));
	readings_close(&readings);
	readings_describe(&readings, counts);
	readings_sum_all(&readings, counts);
	return NULL;
}
