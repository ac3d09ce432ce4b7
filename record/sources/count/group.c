#include "record/sources/count/group.h"

#include "base/file.h"
#include "base/parse.h"
#include "record/sources/count/fit.h"

/* Whether they are on one PMU and the same CPUs. */
static bool same_place(const struct counted *one, const struct counted *other)
{
	return one->pmu == other->pmu && cpu_limit_equal(one->limit, other->limit);
}

static struct counted *find(const counted_vec *events, const struct counted *wanted)
{
	vec_for_each(event, events)
		if (same_place(event, wanted) && !strcasecmp(event->label, wanted->label))
			return event;
	return NULL;
}

/* Moves slots to the head, or puts it there, if a topdown-* event needs it. */
static struct error *lead_with_slots(struct count_plan *plan, counted_vec *events)
{
	struct counted *needy = NULL, *slots = NULL;
	vec_for_each(event, events) {
		needy = needy ?: event->needs_slots ? event : NULL;
		slots = slots ?: event->is_slots ? event : NULL;
	}
	if (!needy)
		return NULL;
	if (!slots) {
		struct counted added = *needy;
		SCOPED(vec_release) draft_vec drafts = { 0 };
		const char *modifiers = !needy->event.modes_chosen	   ? ""
					: needy->event.attr.exclude_user   ? "k"
					: needy->event.attr.exclude_kernel ? "u"
									   : "";
		struct event_spec spec = { .name = needy->pmu->name,
					   .terms = "slots",
					   .modifiers = modifiers };
		spec.text = arena_printf(&plan->arena, "%s/slots%s/%s", spec.name,
					 needy->limit ? needy->limit->terms : "", modifiers);
		TRY(encode_event(&plan->host, &spec, &plan->arena, &drafts));
		added.event.attr.config = drafts.at[0].event.attr.config;
		added.label = added.event.name = spec.text;
		added.metrics = added.unit = "";
		added.scale = 1;
		fit_classify(plan, NULL, &added);
		vec_push(events, added);
		slots = vec_last(events);
	}
	struct counted leader = *slots;
	memmove(events->at + 1, events->at, (slots - events->at) * sizeof(leader));
	events->at[0] = leader;
	return NULL;
}

static struct error *add_group(struct count_plan *plan, const counted_vec *events, bool weak,
			       bool closed)
{
	vec_push(&plan->groups, (struct count_group){ .weak = weak, .closed = closed });
	vec_append(&vec_last(&plan->groups)->members, events);
	return lead_with_slots(plan, &vec_last(&plan->groups)->members);
}

static bool share_cpus(const struct sysfs_pmu *one, const struct sysfs_pmu *other)
{
	vec_for_each(cpu, &one->cpus)
		if (u64_vec_has(&other->cpus, *cpu))
			return true;
	return false;
}

/* Braces may hold events of several kinds of core, or of several instances of one system PMU. */
static struct error *check_braces(const counted_vec *events)
{
	vec_for_each(one, events)
		vec_for_each(other, events) {
			TRY(cpu_limit_check_group(one->label, one->limit, other->label,
						  other->limit));
			if (!one->pmu || !other->pmu || one->pmu == other->pmu)
				continue;
			struct counted moved = *one;
			moved.pmu = other->pmu;
			bool kinds = one->pmu->core && other->pmu->core &&
				     !share_cpus(one->pmu, other->pmu);
			if (!kinds && !find(events, &moved))
				return error_new(ERR_USAGE,
						 "%s cannot be in a group with %s, which is of "
						 "another PMU",
						 one->label, other->label);
		}
	return NULL;
}

static bool is_first_of_its_place(const counted_vec *events, const struct counted *event)
{
	const struct counted *first = events->at;
	while (!same_place(first, event))
		first++;
	return first == event;
}

struct error *group_add_listed(struct count_plan *plan, const counted_vec *events, bool braces,
			       bool weak)
{
	if (braces)
		TRY(check_braces(events));
	/* Software joins the hardware's group, unless that would split it among several. */
	const struct sysfs_pmu *only = NULL;
	size_t pmus = 0;
	vec_for_each(event, events)
		if (event->pmu && is_first_of_its_place(events, event)) {
			only = event->pmu;
			pmus++;
		}
	if (pmus != 1 || !only->core || plan->host.cores > 1)
		only = NULL;
	vec_for_each(first, events) {
		if (!is_first_of_its_place(events, first) || (only && !first->pmu))
			continue;
		SCOPED(vec_release) counted_vec members = { 0 };
		vec_for_each(event, events)
			if (only || event->pmu == first->pmu)
				vec_push(&members, *event);
		/* One register holds all topdown-* events, so they need only one group. */
		struct count_group *home = NULL;
		vec_for_each(group, &plan->groups)
			if (!braces && first->needs_slots && !group->closed &&
			    group->members.at->is_slots && same_place(group->members.at, first))
				home = group;
		if (home)
			vec_append(&home->members, &members);
		else
			TRY(add_group(plan, &members, weak || !braces, braces));
	}
	return NULL;
}

/* The events of one metric in one place. */
struct metric_part {
	const struct metric_entry *metric;
	counted_vec events;
	size_t order;
	bool whole; /* they may be in one group, and fit there */
};

static bool parameter_is_set(const struct count_plan *plan, const char *name)
{
	vec_for_each(parameter, &plan->facts.parameters)
		if (str_eq(parameter->name, name))
			return parameter->value != 0;
	return true;
}

static bool forbids_groups(struct count_plan *plan, const struct metric_entry *metric)
{
	/* The last applies only if the threshold's events are counted, which they always are. */
	static const char with_watchdog[] =
		"NO_GROUP_EVENTS_NMI;NO_NMI_WATCHDOG;NO_THRESHOLD_AND_NMI";
	const char *rule = metric->constraint;
	if (str_eq(rule, "NO_GROUP_EVENTS") ||
	    (str_eq(rule, "NO_GROUP_EVENTS_SMT") && parameter_is_set(plan, "smt_on")) ||
	    (parse_list_has(with_watchdog, ';', rule) && plan->watchdog))
		return true;
	SCOPED(str_vec_deinit) str_vec groups = { 0 };
	parse_split(metric->no_group, ";", &plan->arena, &groups);
	vec_for_each(group, &groups)
		vec_for_each(asked, &plan->metrics)
			if (!strcasecmp(*group, *asked))
				return true;
	return false;
}

static void credit(struct counted *event, const struct metric_entry *metric, struct arena *arena)
{
	event->metrics = arena_printf(arena, "%s%s%s", event->metrics, *event->metrics ? "," : "",
				      metric->name);
}

/* The members, and those of the events that they lack. */
static void unite(const counted_vec *members, const counted_vec *events, counted_vec *all)
{
	vec_append(all, members);
	vec_for_each(event, events)
		if (!find(all, event))
			vec_push(all, *event);
}

/* The group that has most of the events already, among those with room for the rest. */
static struct count_group *find_room(const struct count_plan *plan, const counted_vec *events,
				     bool may_grow)
{
	struct count_group *best = NULL;
	size_t fewest = SIZE_MAX;
	vec_for_each(group, &plan->groups) {
		if (!same_place(group->members.at, events->at))
			continue;
		SCOPED(vec_release) counted_vec all = { 0 };
		unite(&group->members, events, &all);
		size_t added = all.len - group->members.len;
		if (added < fewest &&
		    (!added || (may_grow && !group->closed && fit_together(plan, &all)))) {
			best = group;
			fewest = added;
		}
	}
	return best;
}

static struct error *place(struct count_plan *plan, const struct metric_entry *metric,
			   const counted_vec *events, bool alone)
{
	struct count_group *group = find_room(plan, events, !alone);
	if (group) {
		counted_vec all = { 0 };
		unite(&group->members, events, &all);
		vec_deinit(&group->members);
		group->members = all;
		TRY(lead_with_slots(plan, &group->members));
	} else {
		TRY(add_group(plan, events, true, alone));
		group = vec_last(&plan->groups);
	}
	vec_for_each(event, events)
		credit(find(&group->members, event), metric, &plan->arena);
	return NULL;
}

/* Events that are split anyway gain nothing from being counted a second time. */
static struct error *place_apart(struct count_plan *plan, const struct metric_part *part)
{
	bool alone = !part->events.at->pmu || forbids_groups(plan, part->metric);
	SCOPED(vec_release) counted_vec topdown = { 0 };
	vec_for_each(event, &part->events)
		if (event->is_slots || event->needs_slots)
			vec_push(&topdown, *event);
	if (topdown.len)
		TRY(place(plan, part->metric, &topdown, false));
	vec_for_each(event, &part->events)
		if (!find(&topdown, event))
			TRY(place(plan, part->metric, &(counted_vec){ event, 1, 1 }, alone));
	return NULL;
}

/* Large ones first: small ones then tend to find their events placed. */
static int compare_parts(const void *a, const void *b)
{
	const struct metric_part *left = a, *right = b;
	return COMPARE(right->whole, left->whole)	     ?:
	       COMPARE(right->events.len, left->events.len) ?:
							      COMPARE(left->order, right->order);
}

struct error *group_add_metrics(struct count_plan *plan, const counted_vec *events)
{
	VEC(struct metric_part) parts = { 0 };
	for (size_t i = 0; i < plan->needs.len; i++)
		vec_for_each(first, &events[i]) {
			if (!is_first_of_its_place(&events[i], first))
				continue;
			struct metric_part part = { plan->needs.at[i].metric, .order = parts.len };
			vec_for_each(event, &events[i])
				if (same_place(event, first) && !find(&part.events, event))
					vec_push(&part.events, *event);
			part.whole = first->pmu && !forbids_groups(plan, part.metric) &&
				     fit_together(plan, &part.events);
			vec_push(&parts, part);
		}
	vec_sort(&parts, compare_parts);
	struct error *err = NULL;
	vec_for_each(part, &parts) {
		if (!err)
			err = part->whole ? place(plan, part->metric, &part->events, false)
					  : place_apart(plan, part);
		vec_deinit(&part->events);
	}
	vec_deinit(&parts);
	return err;
}

/* Whether no CPU in `packages` is in this one's package, which is then added. */
static bool opens_package(const char *sysfs, uint64_t cpu, u64_vec *packages)
{
	uint64_t package = machine_die(sysfs, cpu);
	if (package == VALUE_UNKNOWN)
		return true;
	bool first = !u64_vec_has(packages, package);
	vec_push(packages, package);
	u64_vec_sort_unique(packages);
	return first;
}

void group_choose_cpus(struct count_plan *plan)
{
	const u64_vec *wanted = &plan->target->cpus;
	vec_for_each(group, &plan->groups) {
		const struct sysfs_pmu *pmu = NULL;
		bool per_package = true;
		vec_for_each(member, &group->members) {
			pmu = pmu ?: member->pmu;
			per_package &= member->per_package;
		}
		/* A cpumask already names one CPU for each counter, however many a package has. */
		bool masked = pmu && !pmu->core && file_exists("%s/cpumask", pmu->dir);
		group->system = masked || per_package;
		const struct cpu_limit *limit = group->members.at->limit;
		plan->limits_tasks |= limit && !group->system;
		SCOPED(u64_vec_deinit) u64_vec packages = { 0 };
		vec_for_each(cpu, pmu ? &pmu->cpus : &plan->host.cpus) {
			if (!cpu_limit_allows(limit, *cpu))
				continue;
			bool asked = !wanted->len || u64_vec_has(wanted, *cpu);
			if (masked ||
			    (per_package ? opens_package(plan->host.root, *cpu, &packages) : asked))
				vec_push(&group->cpus, *cpu);
		}
	}
}
