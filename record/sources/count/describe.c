#include "record/sources/count/describe.h"

#include <inttypes.h>

#include "decode/metric/readings.h"
#include "decode/metric/saved.h"
#include "record/os/shell.h"
#include "record/sources/count/times.h"

/* With enough digits to read back the same. */
static const char *keep_number(struct sideband *sideband, double number)
{
	SCOPED(free_ptr) char *text = xasprintf("%.17g", number);
	return sideband_keep(sideband, text);
}

static size_t add_row(struct sideband *sideband, const struct counted *event,
		      enum counter_kind kind, const char *name)
{
	bool latency = kind == COUNTER_LATENCY;
	vec_push(
		&sideband->counters,
		(struct counter){ .id = sideband->counters.len,
				  .kind = kind,
				  .refused = event->refused,
				  .sources = !event->refused,
				  .name = sideband_keep(sideband, name),
				  .pmu = sideband_keep(sideband, event->event.pmu),
				  .unit = sideband_keep(sideband, latency ? "cycles" : event->unit),
				  .scale = keep_number(sideband, latency ? 1 : event->scale),
				  .metrics = sideband_keep(sideband, event->metrics) });
	return sideband->counters.len - 1;
}

/* uncore_imc_0 and uncore_imc_1 give uncore_imc. */
static const char *common_name(struct sideband *sideband, const char *one, const char *other)
{
	size_t len = 0;
	while (one[len] && one[len] == other[len])
		len++;
	while (len && strchr("_0123456789", one[len - 1]))
		len--;
	return strset_keep_n(&sideband->strings, one, len);
}

/* The row of the same event on another instance of a system PMU, unless this instance is in it. */
static struct counter *find_instances(const struct count_plan *plan, const struct counted *event,
				      struct sideband *sideband)
{
	vec_for_each(row, &sideband->counters) {
		bool fits = event->pmu && !event->pmu->core && str_eq(row->name, event->label) &&
			    str_eq(row->metrics, event->metrics);
		for (size_t i = 0; fits && i < plan->groups.len; i++)
			vec_for_each(other, &plan->groups.at[i].members)
				fits &= other->counter != row->id || other->pmu != event->pmu;
		if (fits)
			return row;
	}
	return NULL;
}

static bool has_row(const struct sideband *sideband, const char *name)
{
	vec_for_each(row, &sideband->counters)
		if (str_eq(row->name, name))
			return true;
	return false;
}

size_t describe_counters(struct count_plan *plan, struct sideband *sideband)
{
	bool per_task = !target_is_per_cpu(plan->target);
	vec_for_each(group, &plan->groups)
		vec_for_each(member, &group->members)
			member->counter = SIZE_MAX;
	vec_for_each(group, &plan->groups)
		vec_for_each(member, &group->members) {
			struct counter *row = find_instances(plan, member, sideband);
			if (row) {
				row->sources++;
				row->pmu = common_name(sideband, row->pmu, member->event.pmu);
			}
			member->counter =
				row ? row->id
				    : add_row(sideband, member, COUNTER_EVENT, member->label);
			sideband->counters.at[member->counter].per_task =
				per_task && !group->system;
		}
	vec_for_each(event, &plan->refused)
		if (!has_row(sideband, event->label))
			add_row(sideband, event, COUNTER_EVENT, event->label);
	vec_for_each(event, &plan->latencies)
		add_row(sideband, event, COUNTER_LATENCY,
			readings_latency_name(event->label, &plan->arena));
	struct counted time = { .event.pmu = "", .unit = "ns", .scale = 1, .metrics = "" };
	for (size_t i = 0; i < TIME_EVENT_COUNT; i++) {
		add_row(sideband, &time, COUNTER_TIME, time_names[i]);
		vec_last(&sideband->counters)->per_task = per_task && i != TIME_DURATION;
	}
	return sideband->counters.len - TIME_EVENT_COUNT;
}

static void put_numbers(struct buffer *out, const char *title, const u64_vec *numbers)
{
	vec_for_each(number, numbers)
		buffer_printf(out, "%s%s%" PRIu64, number == numbers->at && out->len ? " on " : "",
			      number == numbers->at ? title : ",", *number);
}

static void put_subject(const struct target *target, struct buffer *out)
{
	put_numbers(out, "process ", &target->pids);
	put_numbers(out, "thread ", &target->tids);
	vec_for_each(list, &target->cgroup_lists)
		buffer_printf(out, "%s%s", out->len ? "," : "cgroup ", *list);
	put_numbers(out, "CPU ", &target->cpus);
	if (target->all_cpus && !out->len)
		buffer_puts(out, "all CPUs");
	if (out->len && target->command.len)
		buffer_puts(out, ", during");
	vec_for_each(word, &target->command)
		shell_append_word(out, *word);
}

void describe_counting(const struct count_plan *plan, uint64_t start, struct sideband *sideband)
{
	SCOPED(buffer_deinit) struct buffer subject = { 0 };
	SCOPED(buffer_deinit) struct buffer metrics = { 0 };
	SCOPED(arena_deinit) struct arena arena = { 0 };
	put_subject(plan->target, &subject);
	vec_for_each(name, &plan->metrics)
		buffer_printf(&metrics, "%s%s", metrics.len ? "," : "", *name);
	const char *cpuid = readings_cpuid(&(struct machine){ .cpuid = plan->host.cpuid }, &arena);
	vec_push(&sideband->countings,
		 (struct counting){ .start = start,
				    .interval = plan->options->interval_ms * 1000000,
				    .by_cpu = plan->options->by_cpu,
				    .cpuid = sideband_keep(sideband, cpuid),
				    .subject = sideband_keep(sideband, buffer_str(&subject)),
				    .metrics = sideband_keep(sideband, buffer_str(&metrics)) });
	vec_for_each(parameter, &plan->facts.parameters)
		vec_push(&sideband->parameters,
			 (struct saved_parameter){ sideband_keep(sideband, parameter->name),
						   keep_number(sideband, parameter->value) });
	vec_for_each(pmu, &plan->facts.pmus)
		vec_push(&sideband->identities,
			 (struct pmu_identity){ sideband_keep(sideband, pmu->name),
						sideband_keep(sideband, pmu->identifier) });
	saved_store(plan->catalog, &plan->needs, sideband);
}
