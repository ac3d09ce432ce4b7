#include "record/sources/event/plan.h"

#include <inttypes.h>

#include "record/sources/event/sysfs.h"

void plan_deinit(struct plan *plan)
{
	vec_for_each(event, &plan->events)
		vec_deinit(&event->cpus);
	vec_deinit(&plan->events);
	vec_deinit(&plan->cpus);
	notes_deinit(&plan->notes);
	arena_deinit(&plan->arena);
}

struct error *plan_check_cpus(const u64_vec *asked, const u64_vec *online)
{
	vec_for_each(cpu, asked)
		if (!u64_vec_has(online, *cpu))
			return error_new(ERR_USAGE, "-C: CPU %" PRIu64 " is not online", *cpu);
	return NULL;
}

void planned_silence(struct planned_event *event)
{
	struct perf_event_attr *attr = &event->attr;
	event->silent = true;
	event->precise_ladder = false;
	event->optional_fields = event->min_latency = 0;
	attr->sample_period = attr->freq = attr->precise_ip = 0;
	attr->sample_type &= COMMON_SAMPLE_FIELDS;
}

void plan_limit_call_chain(struct perf_event_attr *attr)
{
	if (attr->sample_type & PERF_SAMPLE_CALLCHAIN)
		attr->exclude_callchain_kernel |= attr->exclude_kernel;
}

struct perf_layout planned_layout(const struct planned_event *event)
{
	const struct perf_event_attr *attr = &event->attr;
	return (struct perf_layout){ .sample_type = attr->sample_type,
				     .read_format = attr->read_format,
				     .regs_user = attr->sample_regs_user,
				     .regs_intr = attr->sample_regs_intr,
				     .period = attr->freq ? 0 : attr->sample_period,
				     .sample_id_all = attr->sample_id_all,
				     .precise = perf_is_precise(event->provenance, event->pmu,
								attr->precise_ip),
				     .power = event->power };
}

struct event planned_description(const struct planned_event *event)
{
	const struct perf_event_attr *attr = &event->attr;
	struct perf_layout layout = planned_layout(event);
	return (struct event){ .name = event->name,
			       .pmu = event->pmu,
			       .provenance = event->provenance,
			       .columns = perf_layout_columns(&layout),
			       .type = attr->type,
			       .config = attr->config,
			       .config1 = attr->config1,
			       .config2 = attr->config2,
			       .config3 = sysfs_get_term(NULL, "config3", attr),
			       .precise_ip = attr->precise_ip,
			       .min_latency = event->min_latency,
			       .period = layout.period,
			       .frequency = attr->freq ? attr->sample_freq : 0 };
}
