#include "record/sources/count/plan.h"

#include "base/file.h"
#include "base/parse.h"
#include "decode/metric/saved.h"
#include "record/sources/count/fit.h"
#include "record/sources/count/group.h"
#include "record/sources/count/parameters.h"
#include "record/sources/count/times.h"
#include "record/sources/event/generic.h"

#define DEFAULT_EVENTS \
	"context-switches,cpu-migrations,page-faults,cycles,instructions,branches,branch-misses"

static const char *with_modifier(const char *name, char letter, struct arena *arena)
{
	return arena_printf(arena, "%s%s%c", name, syntax_find_modifiers(name) ? "" : ":", letter);
}

void counted_limit_to(struct counted *counted, char mode, struct arena *arena)
{
	struct planned_event *event = &counted->event;
	event->attr.exclude_user = mode != 'u';
	event->attr.exclude_kernel = mode != 'k';
	event->attr.exclude_hv = 1;
	event->name = with_modifier(event->name, mode, arena);
	counted->label = with_modifier(counted->label, mode, arena);
	counted->text = with_modifier(counted->text, mode, arena);
}

/* The alias in sysfs that the text names, or NULL. */
static const char *find_alias(const struct sysfs_pmu *pmu, const struct event_spec *spec,
			      struct arena *arena)
{
	SCOPED(str_vec_deinit) str_vec words = { 0 };
	vec_push(&words, spec->name);
	parse_split(spec->terms ?: "", ",", arena, &words);
	vec_for_each(word, &words)
		vec_for_each(alias, &pmu->aliases)
			if (!strcasecmp(alias->name, *word))
				return alias->name;
	return NULL;
}

static struct error *find_unit(struct count_plan *plan, const struct event_spec *spec,
			       const struct event_entry *entry, struct counted *counted)
{
	const struct perf_event_attr *attr = &counted->event.attr;
	if (attr->type == PERF_TYPE_SOFTWARE && generic_is_clock(attr)) {
		counted->unit = "msec";
		counted->scale = 1e-6;
	} else if (entry) {
		counted->unit = entry->unit;
		counted->scale = entry->scale > 0 ? entry->scale : 1;
		counted->per_package = entry->per_package;
	}
	const char *alias = counted->pmu ? find_alias(counted->pmu, spec, &plan->arena) : NULL;
	if (!alias)
		return NULL;
	const char *dir = counted->pmu->dir;
	/* A level, such as a temperature, falls as well as rises: its intervals have no sum. */
	if (plan->options->interval_ms && file_exists("%s/events/%s.snapshot", dir, alias))
		return error_new(ERR_USAGE,
				 "%s is a level, not a count, so it is read only at the end: "
				 "leave out -I",
				 spec->text);
	SCOPED(free_ptr) char *unit = file_read_text("%s/events/%s.unit", dir, alias);
	SCOPED(free_ptr) char *scale = file_read_text("%s/events/%s.scale", dir, alias);
	if (unit)
		counted->unit = arena_strdup(&plan->arena, unit);
	if (scale && !parse_double(scale, &counted->scale))
		return error_new(ERR_FORMAT, "%s/events/%s.scale: '%s' is not a number", dir, alias,
				 scale);
	counted->per_package |= file_exists("%s/events/%s.per-pkg", dir, alias);
	return NULL;
}

/* Appends the event once for each PMU that has it. */
static struct error *encode(struct count_plan *plan, const struct event_spec *spec,
			    counted_vec *events)
{
	SCOPED(vec_release) draft_vec drafts = { 0 };
	TRY(error_wrap(encode_event(&plan->host, spec, &plan->arena, &drafts), "%s", spec->text));
	bool renamed = spec->terms && strcasestr(spec->terms, "name=");
	vec_for_each(draft, &drafts) {
		bool core = !draft->pmu || draft->pmu->core;
		struct counted counted = { .event = draft->event,
					   .pmu = draft->pmu,
					   .limit = draft->limit,
					   .label =
						   core || renamed ? draft->event.name : spec->text,
					   .text = renamed ? spec->text : draft->event.name,
					   .unit = "",
					   .scale = 1,
					   .metrics = "" };
		struct perf_event_attr *attr = &counted.event.attr;
		attr->size = sizeof(*attr);
		attr->sample_period = attr->freq = attr->precise_ip = 0;
		counted.event.counted = true;
		TRY(find_unit(plan, spec, draft->entry, &counted));
		fit_classify(plan, draft->entry, &counted);
		if (core && !counted.event.modes_chosen &&
		    (plan->target->all_user || plan->target->all_kernel)) {
			counted_limit_to(&counted, plan->target->all_user ? 'u' : 'k',
					 &plan->arena);
			counted.event.modes_chosen = true;
		}
		vec_push(events, counted);
	}
	return NULL;
}

static void push_once(counted_vec *events, const struct counted *event)
{
	vec_for_each(known, events)
		if (!strcasecmp(known->label, event->label))
			return;
	vec_push(events, *event);
}

static void add_latencies(struct count_plan *plan, counted_vec *events)
{
	enum cpu_vendor vendor = plan->host.cpu.vendor;
	vec_for_each(event, events) {
		event->refused |= !event->pmu || !event->pmu->core ||
				  (vendor != CPU_INTEL && vendor != CPU_UNKNOWN);
		event->event.counted = false;
		push_once(&plan->latencies, event);
	}
}

/* The times are always stored, for all that is counted, so none can be kept to some CPUs. */
static struct error *read_time(const struct event_spec *spec, struct arena *arena, bool *is_time)
{
	SCOPED(vec_release) term_vec terms = { 0 };
	*is_time = times_has(spec->name);
	if (!spec->terms || !(*is_time || !strcasecmp(spec->name, PMU_TOOL)))
		return NULL;
	TRY(error_wrap(syntax_parse_terms(spec->terms, arena, &terms), "%s", spec->text));
	bool limited = false;
	vec_for_each(term, &terms) {
		*is_time |= times_has(term->name);
		limited |= cpu_limit_is_term(term);
	}
	return *is_time && limited ? error_new(ERR_USAGE, "%s: a time takes no cpu=", spec->text)
				   : NULL;
}

static struct error *add_listed(struct count_plan *plan, const char *list)
{
	SCOPED(vec_release) event_spec_vec specs = { 0 };
	TRY(syntax_parse_events(list, &plan->arena, &specs));
	SCOPED(vec_release) counted_vec together = { 0 };
	vec_for_each(spec, &specs) {
		SCOPED(vec_release) counted_vec sampled = { 0 };
		bool is_time;
		TRY(read_time(spec, &plan->arena, &is_time));
		if (!is_time)
			TRY(encode(plan, spec,
				   strchr(spec->modifiers, 'R') ? &sampled : &together));
		add_latencies(plan, &sampled);
		if (spec < vec_last(&specs) && spec[1].joins)
			continue;
		TRY(group_add_listed(plan, &together, spec->joins, strchr(spec->modifiers, 'W')));
		together.len = 0;
	}
	return NULL;
}

/* What the metric's events are on this machine, which may lack some. */
static struct error *encode_need(struct count_plan *plan, const struct metric_need *need,
				 counted_vec *events)
{
	vec_for_each(wanted, &need->events) {
		const char *text = wanted->is_latency
					   ? with_modifier(wanted->text, 'R', &plan->arena)
					   : wanted->text;
		SCOPED(vec_release) event_spec_vec specs = { 0 };
		TRY(error_wrap(syntax_parse_events(text, &plan->arena, &specs), "%s",
			       need->metric->name));
		SCOPED(vec_release) counted_vec sampled = { 0 };
		struct error *err = encode(plan, specs.at, wanted->is_latency ? &sampled : events);
		/* The selection has vouched for the name, unless the user wrote it. */
		if (err && need->metric->is_users && err->code == ERR_USAGE)
			return error_wrap(err, "%s: %s", need->metric->file, need->metric->name);
		if (err) {
			struct counted absent = { .event = { .name = text, .pmu = "" },
						  .label = text,
						  .unit = "",
						  .scale = 1,
						  .refused = true,
						  .metrics = "" };
			push_once(wanted->is_latency ? &plan->latencies : &plan->refused, &absent);
			notes_add(&plan->absences, "not supported: %s", err->message);
			error_free(err);
		}
		add_latencies(plan, &sampled);
	}
	return NULL;
}

static bool machine_has(void *context, const char *text)
{
	struct count_plan *plan = context;
	SCOPED(vec_release) event_spec_vec specs = { 0 };
	SCOPED(vec_release) draft_vec drafts = { 0 };
	struct error *err = syntax_parse_events(text, &plan->arena, &specs)
				    ?: encode_event(&plan->host, specs.at, &plan->arena, &drafts);
	bool encoded = !err;
	error_free(err);
	return encoded && (drafts.at->pmu || drafts.at->event.provenance == FROM_SOFTWARE);
}

static void note_missing_parameters(const struct count_plan *plan, struct notes *notes)
{
	SCOPED(saved_use_deinit) struct saved_use use = { 0 };
	saved_find_use(plan->catalog, &plan->needs, &use);
	vec_for_each(name, &use.parameters.strings) {
		bool known = false;
		vec_for_each(parameter, &plan->facts.parameters)
			known |= str_eq(parameter->name, *name);
		if (!known)
			notes_add(notes,
				  "the metrics use #%s, which is not known: give --param %s=VALUE "
				  "or --board FILE, now or later to `memrep stat`",
				  *name, *name);
	}
}

static struct error *add_metrics(struct count_plan *plan, struct notes *notes)
{
	TRY(metric_select(plan->catalog, &plan->metrics, &plan->facts, machine_has, plan, notes,
			  &plan->selection));
	metric_needs(plan->selection, &plan->needs);
	note_missing_parameters(plan, notes);
	counted_vec *events = xcalloc(plan->needs.len + 1, sizeof(*events));
	struct error *err = NULL;
	for (size_t i = 0; i < plan->needs.len && !err; i++)
		err = encode_need(plan, &plan->needs.at[i], &events[i]);
	if (!err)
		err = group_add_metrics(plan, events);
	for (size_t i = 0; i < plan->needs.len; i++)
		vec_deinit(&events[i]);
	free(events);
	return err;
}

/* Another machine's watchdog is taken to be on: groups that leave it room always run. */
static bool watchdog_is_on(const struct machine_options *machine)
{
	uint64_t on;
	if (machine->sysfs && !machine->procfs)
		return true;
	return file_read_u64(&on, "%s/sys/kernel/nmi_watchdog", machine->procfs ?: "/proc") && on;
}

struct error *count_plan_make(const struct count_options *options,
			      const struct machine_options *machine, const struct target *target,
			      struct notes *notes, struct count_plan *plan)
{
	plan->options = options;
	plan->target = target;
	TRY(sysfs_read(machine, &plan->host));
	TRY(plan_check_cpus(&target->cpus, &plan->host.cpus));
	plan->watchdog = watchdog_is_on(machine);
	vec_for_each(list, &options->metrics)
		parse_split(*list, ",", &plan->arena, &plan->metrics);
	if (options->metrics.len && !plan->metrics.len)
		return error_new(ERR_USAGE, "-M needs the name of a metric or of a group");
	TRY(sysfs_catalog(&plan->host, &plan->metrics, notes, &plan->catalog));
	parameters_gather(target, &plan->host, plan->catalog, &plan->facts);

	if (options->stat && !options->events.len && !plan->metrics.len)
		TRY(add_listed(plan, target_is_per_cpu(target) ? "cpu-clock," DEFAULT_EVENTS
							       : "task-clock," DEFAULT_EVENTS));
	vec_for_each(list, &options->events)
		TRY(add_listed(plan, *list));
	if (plan->metrics.len)
		TRY(add_metrics(plan, notes));
	group_choose_cpus(plan);
	return NULL;
}

void count_plan_deinit(struct count_plan *plan)
{
	notes_deinit(&plan->absences);
	vec_for_each(group, &plan->groups) {
		vec_deinit(&group->members);
		vec_deinit(&group->cpus);
	}
	vec_deinit(&plan->groups);
	vec_deinit(&plan->refused);
	vec_deinit(&plan->latencies);
	vec_deinit(&plan->metrics);
	metric_need_vec_deinit(&plan->needs);
	metric_selection_destroy(plan->selection);
	counts_deinit(&plan->facts);
	sysfs_deinit(&plan->host);
	arena_deinit(&plan->arena);
}

void count_plan_list(const struct count_plan *plan, struct plan *list)
{
	vec_for_each(group, &plan->groups) {
		size_t leader = list->events.len;
		vec_for_each(member, &group->members) {
			struct planned_event event = member->event;
			event.leader = member == group->members.at ? NO_LEADER : leader;
			vec_append(&event.cpus, &group->cpus);
			if (event.cpus.len)
				vec_push(&list->events, event);
		}
	}
}

void count_plan_latencies(const struct count_plan *plan, str_vec *latencies)
{
	vec_for_each(event, &plan->latencies)
		if (!event->refused && !plan->options->no_retire_latency)
			vec_push(latencies, event->text);
}
