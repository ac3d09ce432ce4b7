#include "record/sources/pmu/plan.h"

#include <time.h>

#include "decode/arch/insn.h"
#include "record/sources/event/generic.h"
#include "record/sources/pmu/family/family.h"
#include "record/sources/pmu/stack_copies.h"

enum { DEFAULT_HZ = 4000, TIMER_HZ = 1000 };

/* Of software events, only faults have an address, and none has a source or a latency. */
static void choose_fields(const struct sample_options *sampling, struct planned_event *event)
{
	struct perf_event_attr *attr = &event->attr;
	if (event->provenance == FROM_HARDWARE)
		attr->sample_type = PERF_SAMPLE_ADDR | PERF_SAMPLE_DATA_SRC | SAMPLE_WEIGHT_STRUCT;
	else if (attr->type == PERF_TYPE_SOFTWARE && generic_is_fault(attr))
		attr->sample_type = PERF_SAMPLE_ADDR;
	if (attr->sample_type)
		attr->sample_type |= (sampling->phys_data ? PERF_SAMPLE_PHYS_ADDR : 0) |
				     (sampling->data_page_size ? SAMPLE_DATA_PAGE_SIZE : 0);
	event->optional_fields = attr->sample_type & (PERF_SAMPLE_PHYS_ADDR |
						      SAMPLE_DATA_PAGE_SIZE | SAMPLE_WEIGHT_STRUCT);
	if (sampling->call_chains)
		attr->sample_type |= PERF_SAMPLE_CALLCHAIN;
}

/* What an event's own text says comes before the options. */
static void apply_options(const struct planning *planning, struct planned_event *event)
{
	const struct sample_options *sampling = planning->sampling;
	const struct target *target = planning->target;
	struct perf_event_attr *attr = &event->attr;
	if (!attr->sample_period) {
		attr->freq = sampling->frequency != 0;
		attr->sample_period = sampling->frequency ?: sampling->period;
	}
	if (!event->modes_chosen && (target->all_user || target->all_kernel)) {
		attr->exclude_user = target->all_kernel;
		attr->exclude_kernel = target->all_user;
		attr->exclude_hv = event->modes_chosen = true;
	}
	choose_fields(sampling, event);
}

static struct error *check_types(const struct planning *planning, const struct draft *draft)
{
	unsigned wanted = planning->sampling->types;
	if ((wanted != ACCESS_LOAD && wanted != ACCESS_STORE) || draft->types == wanted)
		return NULL;
	if (draft->event.provenance == FROM_SOFTWARE)
		return error_new(ERR_USAGE, "it does not tell loads from stores: leave out -t");
	const char *type = wanted == ACCESS_LOAD ? "load" : "store";
	if (draft->types && !(draft->types & wanted))
		return error_new(ERR_USAGE, "it samples no %ss, which -t asks for", type);
	notes_add(&planning->plan->notes,
		  "%s cannot be limited to %ss: `memrep -t %s` picks them out", draft->event.name,
		  type, type);
	return NULL;
}

static struct error *adjust(const struct planning *planning, struct draft *draft)
{
	bool software = draft->event.provenance == FROM_SOFTWARE;
	if (planning->ruled_out & BIT(draft->event.provenance))
		return error_new(ERR_USAGE, "it is a %s event, which --source rules out",
				 software ? "software" : "hardware");
	apply_options(planning, &draft->event);
	amd_forward_to_ibs(planning, draft);
	const struct family *family = family_of(planning->host, draft->pmu);
	if (family)
		TRY(family->adjust(planning, draft));
	const char *lack = family_why_no_levels(planning->host, draft->pmu);
	if (lack)
		notes_add(&planning->plan->notes, "%s", lack);
	return check_types(planning, draft);
}

/* EVENT:R wants nothing of a sample but its latencies, so no view takes it for an access. */
static struct error *adjust_for_latency(const struct planning *planning, struct draft *draft)
{
	struct planned_event *event = &draft->event;
	struct perf_event_attr *attr = &event->attr;
	if (event->provenance != FROM_HARDWARE)
		return error_new(ERR_USAGE, "only the CPU's own events have a retire latency");
	apply_options(planning, event);
	if (!attr->sample_period && draft->entry)
		attr->sample_period = draft->entry->period;
	attr->precise_ip = attr->precise_ip ?: 1;
	family_keep_pebs_from_guests(attr);
	attr->sample_type = (attr->sample_type & PERF_SAMPLE_CALLCHAIN) | SAMPLE_WEIGHT_STRUCT;
	event->optional_fields = 0;
	event->least_precise = 1;
	return NULL;
}

static struct error *make_drafts(const struct planning *planning, const struct event_spec *spec,
				 draft_vec *drafts)
{
	size_t first = drafts->len;
	struct error *err = encode_event(planning->host, spec, &planning->plan->arena, drafts);
	for (size_t i = first; !err && i < drafts->len; i++)
		err = strchr(spec->modifiers, 'R') ? adjust_for_latency(planning, &drafts->at[i])
						   : adjust(planning, &drafts->at[i]);
	return error_wrap(err, "%s", spec->text);
}

/* Adds the event on those of the PMU's CPUs that are asked for. `leader` is where its group starts.
 */
static void place(const struct planning *planning, const struct sysfs_pmu *pmu, size_t leader,
		  const struct draft *draft)
{
	struct planned_event event = draft->event;
	const u64_vec *asked = &planning->target->cpus;
	struct plan *plan = planning->plan;
	vec_for_each(cpu, pmu ? &pmu->cpus : &plan->cpus)
		if ((!asked->len || u64_vec_has(asked, *cpu)) &&
		    cpu_limit_allows(draft->limit, *cpu))
			vec_push(&event.cpus, *cpu);
	event.leader = leader == plan->events.len ? NO_LEADER : leader;
	/* The kernel takes these from a leader only. */
	if (event.leader != NO_LEADER)
		event.attr.pinned = event.attr.exclusive = 0;
	if (event.cpus.len)
		vec_push(&plan->events, event);
}

/* Puts the event that a member depends on at the head of the group, unless the user has. The same
 * code under another name is an event that the user wants samples of. */
static struct error *place_helper(const struct planning *planning, const draft_vec *drafts,
				  const struct draft *member)
{
	const struct sysfs_pmu *pmu = member->pmu;
	for (struct draft *earlier = drafts->at; earlier < member; earlier++) {
		if (earlier->pmu != pmu)
			continue;
		if (earlier->alias && !strcasecmp(earlier->alias, member->helper))
			planned_silence(&earlier->event);
		if (earlier->helper || encode_is_alias(pmu, member->helper, &earlier->event.attr))
			return NULL;
	}
	struct event_spec spec = { .text = arena_printf(&planning->plan->arena, "%s/%s/", pmu->name,
							member->helper),
				   .name = pmu->name,
				   .terms = member->helper,
				   .modifiers = "" };
	SCOPED(vec_release) draft_vec helpers = { 0 };
	TRY(make_drafts(planning, &spec, &helpers));
	vec_for_each(helper, &helpers) {
		planned_silence(&helper->event);
		/* It must need no more privilege than the member. */
		struct perf_event_attr *attr = &helper->event.attr;
		attr->exclude_user = member->event.attr.exclude_user;
		attr->exclude_kernel = member->event.attr.exclude_kernel;
		attr->exclude_hv = member->event.attr.exclude_hv;
		attr->exclude_guest = member->event.attr.exclude_guest;
		attr->pinned = member->event.attr.pinned;
		attr->exclusive = member->event.attr.exclusive;
		helper->event.modes_chosen = member->event.modes_chosen;
		helper->limit = member->limit;
		place(planning, pmu, planning->plan->events.len, helper);
	}
	return NULL;
}

/* Software events join the group of any PMU. */
static struct error *place_group(const struct planning *planning, const draft_vec *drafts,
				 const struct sysfs_pmu *pmu)
{
	size_t leader = planning->plan->events.len;
	vec_for_each(draft, drafts)
		if (pmu && draft->pmu == pmu && draft->helper)
			TRY(place_helper(planning, drafts, draft));
	vec_for_each(draft, drafts)
		if (draft->pmu == pmu || !draft->pmu)
			place(planning, pmu, leader, draft);
	return NULL;
}

/* A group cannot span PMUs, so on a hybrid CPU it becomes one group for each kind of core. */
static struct error *place_groups(const struct planning *planning, const draft_vec *drafts,
				  bool braces)
{
	SCOPED(u64_vec_deinit) u64_vec served = { 0 };
	bool hardware = false;
	vec_for_each(draft, drafts)
		TRY(cpu_limit_check_group(draft->event.name, draft->limit, drafts->at->event.name,
					  drafts->at->limit));
	vec_for_each(pmu, &planning->host->pmus) {
		bool used = false;
		vec_for_each(draft, drafts)
			used |= draft->pmu == pmu;
		if (!used)
			continue;
		vec_for_each(cpu, &pmu->cpus) {
			if (u64_vec_has(&served, *cpu) && braces)
				return error_new(ERR_USAGE,
						 "%s cannot be in a group with events of "
						 "another PMU",
						 pmu->name);
			vec_push(&served, *cpu);
		}
		u64_vec_sort_unique(&served);
		hardware = true;
		TRY(place_group(planning, drafts, pmu));
	}
	return hardware ? NULL : place_group(planning, drafts, NULL);
}

static struct error *add_events(const struct planning *planning, const str_vec *lists)
{
	SCOPED(vec_release) event_spec_vec specs = { 0 };
	vec_for_each(list, lists)
		TRY(syntax_parse_events(*list, &planning->plan->arena, &specs));
	SCOPED(vec_release) draft_vec drafts = { 0 };
	bool ldlat_taken = false;
	vec_for_each(spec, &specs) {
		TRY(make_drafts(planning, spec, &drafts));
		if (spec < vec_last(&specs) && spec[1].joins)
			continue;
		vec_for_each(draft, &drafts)
			ldlat_taken |= draft->takes_ldlat;
		size_t before = planning->plan->events.len;
		TRY(place_groups(planning, &drafts, spec->joins));
		if (planning->plan->events.len == before && planning->sampling->events.len)
			return error_new(ERR_USAGE, "%s is on none of the CPUs to be sampled",
					 spec->text);
		drafts.len = 0;
	}
	if (planning->sampling->ldlat && !ldlat_taken)
		notes_add(&planning->plan->notes,
			  "--ldlat has no effect: none of these events takes its threshold");
	return NULL;
}

/* Says which CPUs the memory events miss: a kind of core may have none. */
static void note_unsampled_cpus(const struct planning *planning)
{
	const u64_vec *asked = &planning->target->cpus;
	size_t missed = 0;
	vec_for_each(cpu, asked->len ? asked : &planning->plan->cpus) {
		bool sampled = false;
		vec_for_each(event, &planning->plan->events)
			sampled |= u64_vec_has(&event->cpus, *cpu);
		missed += !sampled;
	}
	if (missed)
		notes_add(&planning->plan->notes,
			  "%zu of the CPUs cannot sample these accesses: "
			  "what runs there is missed",
			  missed);
}

static struct error *add_default_events(const struct planning *planning)
{
	SCOPED(str_vec_deinit) str_vec events = { 0 };
	if (planning->ruled_out & BIT(FROM_HARDWARE) || family_why_none(planning->host)) {
		vec_push(&events, "page-faults");
		return add_events(planning, &events);
	}
	vec_for_each(pmu, &planning->host->pmus) {
		const struct family *family = family_of(planning->host, pmu);
		if (family)
			family->choose(planning, pmu, &events);
	}
	TRY(add_events(planning, &events));
	if (!events.len)
		return error_new(ERR_UNSUPPORTED,
				 "this CPU has no event that samples %s: leave out -t",
				 planning->sampling->types == ACCESS_STORE ? "stores" : "loads");
	if (!planning->plan->events.len)
		return error_new(ERR_UNSUPPORTED,
				 "none of the CPUs to be sampled can sample memory accesses");
	note_unsampled_cpus(planning);
	return NULL;
}

/* The idle task's time is no CPU time, and the kernel's is charged to user code. */
static struct error *add_timer(const struct planning *planning)
{
	struct draft draft = { .event = { .name = "cpu-clock",
					  .pmu = "software",
					  .provenance = FROM_TIMER,
					  .attr = { .type = PERF_TYPE_SOFTWARE,
						    .config = PERF_COUNT_SW_CPU_CLOCK,
						    .exclude_idle = 1,
						    .exclude_callchain_kernel = 1 } } };
	struct perf_event_attr *attr = &draft.event.attr;
	apply_options(planning, &draft.event);
	if (!attr->sample_period) {
		attr->freq = 1;
		attr->sample_freq = TIMER_HZ;
	}
	const struct instruction_set *set = machine_instruction_set();
	attr->sample_regs_user = set ? set->sampled_mask : 0;
	attr->sample_type |= attr->sample_regs_user ? PERF_SAMPLE_REGS_USER : 0;
	place(planning, NULL, planning->plan->events.len, &draft);
	if (planning->sampling->ldlat)
		notes_add(&planning->plan->notes, "--ldlat has no effect on the timer");
	return check_types(planning, &draft);
}

/* attr.build_id stays off, because on some kernels it garbles the records of other sessions. */
static void set_tracking(struct perf_event_attr *attr)
{
	attr->mmap = attr->mmap2 = attr->mmap_data = 1;
	attr->comm = attr->comm_exec = attr->task = 1;
	plan_track_cgroups(attr, true);
}

/* Finds events that between them are on each CPU once, and that run whenever the command does. */
static bool find_trackers(const struct plan *plan, u64_vec *trackers)
{
	SCOPED(u64_vec_deinit) u64_vec covered = { 0 };
	vec_for_each(event, &plan->events) {
		bool fit = event->leader == NO_LEADER && !event->attr.pinned;
		vec_for_each(cpu, &event->cpus)
			fit &= !u64_vec_has(&covered, *cpu);
		if (!fit)
			continue;
		vec_push(trackers, event - plan->events.at);
		vec_append(&covered, &event->cpus);
		u64_vec_sort_unique(&covered);
	}
	return covered.len == plan->cpus.len;
}

/* On each CPU one event reports what processes do: from several, each record would come several
 * times. An AUX event cannot, since it is disabled whenever its area fills; and its packets name
 * no task, so they need the context switches. Nor can one that is to pause, or that samples only
 * the threads of --tid, since any thread of the process may map what those touch. Nor one of a
 * cgroup, since a process may move there with all that it has mapped. */
static void add_tracking(const struct target *target, bool aux, struct plan *plan)
{
	SCOPED(u64_vec_deinit) u64_vec trackers = { 0 };
	if (!aux && !target->delay_ms && !target->control && !target->tids.len &&
	    !target->cgroup_lists.len && find_trackers(plan, &trackers)) {
		vec_for_each(index, &trackers)
			set_tracking(&plan->events.at[*index].attr);
		return;
	}
	struct planned_event dummy = { .name = "dummy",
				       .pmu = "software",
				       .provenance = FROM_SOFTWARE,
				       .attr = { DUMMY_ATTR, .sample_period = 1,
						 .context_switch = aux },
				       .leader = NO_LEADER,
				       .silent = true,
				       .undelayed = true };
	set_tracking(&dummy.attr);
	vec_append(&dummy.cpus, &plan->cpus);
	vec_push(&plan->events, dummy);
}

/* What all events share, whichever PMU they are on. */
static void complete(const struct target *target, bool aux, struct planned_event *event)
{
	struct perf_event_attr *attr = &event->attr;
	attr->size = sizeof(*attr);
	attr->sample_type |=
		COMMON_SAMPLE_FIELDS | (event->silent || event->aux ? 0 : SAMPLE_CGROUP);
	/* Software events other than clocks are rare enough to sample each. */
	if (!attr->sample_period && !event->silent) {
		attr->freq = event->provenance == FROM_HARDWARE ||
			     (attr->type == PERF_TYPE_SOFTWARE && generic_is_clock(attr));
		attr->sample_period = attr->freq ? DEFAULT_HZ : 1;
	}
	/* A software event that is asked for its period samples every time, whatever that is. */
	if (attr->freq)
		attr->sample_type |= PERF_SAMPLE_PERIOD;
	plan_limit_call_chain(attr);
	attr->read_format = READ_FORMAT_LOST;
	attr->sample_id_all = 1;
	attr->inherit = target->tids.len ? event->undelayed : !target_is_per_cpu(target);
	attr->disabled = event->leader == NO_LEADER;
	attr->enable_on_exec = attr->disabled && target_is_command(target) &&
			       (!target->delay_ms || event->undelayed);
	/* The timestamps in packets convert only to perf's own clock. */
	attr->use_clockid = !aux;
	attr->clockid = aux ? 0 : CLOCK_MONOTONIC;
}

/* The rate and the threshold that the user gave for accesses are not meant for these. */
static struct error *add_latency_events(struct planning planning, const struct pmu_options *options)
{
	struct sample_options own = *planning.sampling;
	own.events.len = own.ldlat = 0;
	if (!options->only_latencies)
		own.period = own.frequency = 0;
	planning.sampling = &own;
	return add_events(&planning, &options->latencies);
}

struct error *plan_make(const struct pmu_options *options, struct plan *plan)
{
	const struct sample_options *sampling = options->sampling;
	const struct target *target = options->target;
	SCOPED(sysfs_deinit) struct sysfs host = { 0 };
	TRY(family_read_host(options->machine, &host));
	vec_append(&plan->cpus, &host.cpus);
	TRY(plan_check_cpus(&target->cpus, &plan->cpus));

	struct planning planning = { sampling, &host, plan, target, options->ruled_out };
	if (options->timer)
		TRY(add_timer(&planning));
	else if (!options->only_latencies)
		TRY(sampling->events.len ? add_events(&planning, &sampling->events)
					 : add_default_events(&planning));
	if (options->timing)
		TRY(add_timer(
			&(struct planning){ options->timing, &host, plan, .target = target }));
	TRY(add_latency_events(planning, options));
	sysfs_catalog_notes(&host, &plan->notes);
	bool aux = false;
	vec_for_each(event, &plan->events)
		aux |= event->aux;
	add_tracking(target, aux, plan);
	vec_for_each(event, &plan->events)
		complete(target, aux, event);
	struct host limits = host_read(options->machine);
	return stack_copies_plan(sampling, &limits, plan);
}
