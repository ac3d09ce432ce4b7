#include "record/pmu/generic.h"

#include "base/buffer.h"

enum { DEFAULT_HZ = 4000 };

enum nature {
	FAULT,	    /* rare enough to sample each, and has a data address */
	OCCASIONAL, /* rare enough to sample each */
	CLOCK,
	COUNTER, /* of the hardware */
};

static const struct generic_event {
	const char *name, *alias;
	enum nature nature;
	uint64_t config;
} events[] = {
	{ "page-faults", "faults", FAULT, PERF_COUNT_SW_PAGE_FAULTS },
	{ "minor-faults", NULL, FAULT, PERF_COUNT_SW_PAGE_FAULTS_MIN },
	{ "major-faults", NULL, FAULT, PERF_COUNT_SW_PAGE_FAULTS_MAJ },
	{ "alignment-faults", NULL, FAULT, PERF_COUNT_SW_ALIGNMENT_FAULTS },
	{ "emulation-faults", NULL, OCCASIONAL, PERF_COUNT_SW_EMULATION_FAULTS },
	{ "context-switches", "cs", OCCASIONAL, PERF_COUNT_SW_CONTEXT_SWITCHES },
	{ "cpu-migrations", "migrations", OCCASIONAL, PERF_COUNT_SW_CPU_MIGRATIONS },
	{ "cpu-clock", NULL, CLOCK, PERF_COUNT_SW_CPU_CLOCK },
	{ "task-clock", NULL, CLOCK, PERF_COUNT_SW_TASK_CLOCK },
	{ "cycles", "cpu-cycles", COUNTER, PERF_COUNT_HW_CPU_CYCLES },
	{ "instructions", NULL, COUNTER, PERF_COUNT_HW_INSTRUCTIONS },
	{ "cache-references", NULL, COUNTER, PERF_COUNT_HW_CACHE_REFERENCES },
	{ "cache-misses", NULL, COUNTER, PERF_COUNT_HW_CACHE_MISSES },
	{ "branches", "branch-instructions", COUNTER, PERF_COUNT_HW_BRANCH_INSTRUCTIONS },
	{ "branch-misses", NULL, COUNTER, PERF_COUNT_HW_BRANCH_MISSES },
	{ "bus-cycles", NULL, COUNTER, PERF_COUNT_HW_BUS_CYCLES },
	{ "ref-cycles", NULL, COUNTER, PERF_COUNT_HW_REF_CPU_CYCLES },
	{ "stalled-cycles-frontend", "idle-cycles-frontend", COUNTER,
	  PERF_COUNT_HW_STALLED_CYCLES_FRONTEND },
	{ "stalled-cycles-backend", "idle-cycles-backend", COUNTER,
	  PERF_COUNT_HW_STALLED_CYCLES_BACKEND },
};

static const struct generic_event *find(const char *name)
{
	for (const struct generic_event *row = events; row < events + ARRAY_LEN(events); row++)
		if (str_eq(name, row->name) || (row->alias && str_eq(name, row->alias)))
			return row;
	return NULL;
}

static struct error *unknown_event(const char *name)
{
	SCOPED(buffer_deinit) struct buffer names = { 0 };
	for (size_t i = 0; i < ARRAY_LEN(events); i++)
		buffer_printf(&names, "%s%s", i ? ", " : "", events[i].name);
	return error_new(ERR_USAGE, "unknown event '%s'; the events are %s", name,
			 buffer_str(&names));
}

static struct error *apply_modifiers(const char *letters, struct planned_event *event)
{
	if (!*letters || letters[strspn(letters, "uk")])
		return error_new(ERR_USAGE, "expected u (user) or k (kernel) after ':', not '%s'",
				 letters);
	event->attr.exclude_user = !strchr(letters, 'u');
	event->attr.exclude_kernel = !strchr(letters, 'k');
	event->attr.exclude_hv = 1;
	event->modes_chosen = true;
	return NULL;
}

struct error *generic_event_parse(const char *text, struct planned_event *event)
{
	const char *colon = strchrnul(text, ':');
	SCOPED(free_ptr) char *name = xasprintf("%.*s", (int)(colon - text), text);
	const struct generic_event *row = find(name);
	if (!row)
		return unknown_event(name);

	bool hardware = row->nature == COUNTER;
	event->pmu = hardware ? "cpu" : "software";
	event->provenance = hardware ? FROM_HARDWARE : FROM_SOFTWARE;
	struct perf_event_attr *attr = &event->attr;
	attr->type = hardware ? PERF_TYPE_HARDWARE : PERF_TYPE_SOFTWARE;
	attr->config = row->config;
	attr->freq = hardware || row->nature == CLOCK;
	attr->sample_period = attr->freq ? DEFAULT_HZ : 1;
	/* None of these events knows a data source or a latency. */
	attr->sample_type = row->nature == FAULT ? PERF_SAMPLE_ADDR : 0;
	return *colon ? error_wrap(apply_modifiers(colon + 1, event), "%s", text) : NULL;
}
