#include "record/pmu/plan.h"

#include <time.h>

#include "base/parse.h"
#include "record/machine.h"
#include "record/pmu/generic.h"

static void set_rate(const struct request *request, struct perf_event_attr *attr)
{
	if (request->period || request->frequency) {
		attr->freq = request->frequency != 0;
		attr->sample_period = attr->freq ? request->frequency : request->period;
	}
	/* A software event that is asked for its period samples every time, whatever that is. */
	if (attr->freq)
		attr->sample_type |= PERF_SAMPLE_PERIOD;
}

/* What all events share, whichever PMU they are on. */
static void complete(const struct request *request, struct planned_event *event)
{
	struct perf_event_attr *attr = &event->attr;
	attr->size = sizeof(*attr);
	attr->sample_type |= PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID |
			     PERF_SAMPLE_TIME | PERF_SAMPLE_CPU;
	if (request->call_chains)
		attr->sample_type |= PERF_SAMPLE_CALLCHAIN;
	set_rate(request, attr);
	attr->read_format = READ_FORMAT_LOST;
	attr->sample_id_all = 1;
	attr->inherit = !request_is_per_cpu(request);
	attr->disabled = event->leader == NO_LEADER;
	attr->enable_on_exec = attr->disabled && attr->inherit && !request_attaches(request) &&
			       !request->cpus.len && (!request->delay_ms || event->undelayed);
	attr->use_clockid = 1;
	attr->clockid = CLOCK_MONOTONIC;
}

/* One event reports what processes do: from several, each record would come several times.
 * attr.build_id stays off, because on some kernels it garbles the records of other sessions. */
static void add_tracking(struct perf_event_attr *attr)
{
	attr->mmap = attr->mmap2 = attr->mmap_data = 1;
	attr->comm = attr->comm_exec = attr->task = 1;
}

static struct error *add_named(const struct request *request, const char *name, struct plan *plan)
{
	struct planned_event event = { .name = name, .leader = NO_LEADER };
	TRY(generic_event_parse(name, &event));
	bool software = event.provenance == FROM_SOFTWARE;
	if (request->source == (software ? SOURCE_HARDWARE : SOURCE_SOFTWARE))
		return error_new(ERR_USAGE, "%s is a %s event, which --source rules out", name,
				 software ? "software" : "hardware");
	if (request->types == ACCESS_LOAD || request->types == ACCESS_STORE)
		return error_new(ERR_USAGE, "%s does not tell loads from stores: leave out -t",
				 name);
	vec_for_each(cpu, &plan->cpus)
		if (!request->cpus.len || u64_vec_has(&request->cpus, *cpu))
			vec_push(&event.cpus, *cpu);
	vec_push(&plan->events, event);
	return NULL;
}

struct error *plan_make(const struct request *request, struct plan *plan)
{
	machine_online_cpus(request_sysfs(request), &plan->cpus);
	SCOPED(str_vec_deinit) str_vec names = { 0 };
	vec_for_each(list, &request->events)
		parse_split(*list, ",", &plan->arena, &names);
	if (!request->events.len)
		vec_push(&names, "page-faults");
	vec_for_each(name, &names)
		TRY(add_named(request, *name, plan));
	if (!plan->events.len)
		return error_new(ERR_USAGE, "-e needs the name of an event, such as page-faults");

	size_t tracker = 0;
	if (request->delay_ms || plan->events.at[0].cpus.len < plan->cpus.len) {
		struct planned_event dummy = { .name = "dummy",
					       .pmu = "software",
					       .provenance = FROM_SOFTWARE,
					       .attr = { .type = PERF_TYPE_SOFTWARE,
							 .config = PERF_COUNT_SW_DUMMY,
							 .sample_period = 1,
							 .exclude_kernel = 1,
							 .exclude_hv = 1 },
					       .leader = NO_LEADER,
					       .silent = true,
					       .undelayed = true };
		vec_for_each(cpu, &plan->cpus)
			vec_push(&dummy.cpus, *cpu);
		tracker = plan->events.len;
		vec_push(&plan->events, dummy);
	}
	vec_for_each(event, &plan->events)
		complete(request, event);
	add_tracking(&plan->events.at[tracker].attr);
	return NULL;
}

void plan_deinit(struct plan *plan)
{
	vec_for_each(event, &plan->events)
		vec_deinit(&event->cpus);
	vec_deinit(&plan->events);
	vec_deinit(&plan->cpus);
	notes_deinit(&plan->notes);
	arena_deinit(&plan->arena);
}

struct perf_layout planned_layout(const struct planned_event *event)
{
	const struct perf_event_attr *attr = &event->attr;
	return (struct perf_layout){ .sample_type = attr->sample_type,
				     .read_format = attr->read_format,
				     .regs_intr = attr->sample_regs_intr,
				     .period = attr->freq ? 0 : attr->sample_period,
				     .sample_id_all = attr->sample_id_all };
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
			       .precise_ip = attr->precise_ip,
			       .period = layout.period,
			       .frequency = attr->freq ? attr->sample_freq : 0 };
}
