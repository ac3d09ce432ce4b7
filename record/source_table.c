#include "record/source_table.h"

#include "record/sources/count/count.h"
#include "record/sources/heap/header_feed.h"
#include "record/sources/perf/diagnose.h"
#include "record/sources/pmu/family/family.h"
#include "record/sources/pmu/pmu.h"
#include "record/sources/timer/timer.h"
#include "record/sources/uprobe/uprobe_feed.h"

struct choice {
	const struct request *request;
	enum source_id id;
	const char *why;    /* the hardware is not used although the user left that open; or NULL */
	const char *remedy; /* for that, where one is likely to help; or NULL */
	str_vec latencies;  /* that counting needs sampled */
	struct link *link;
};

/* Why the hardware gives no levels. */
struct lack {
	const char *why;    /* NULL if it does give them */
	const char *advice; /* or NULL */
	bool samples;	    /* it can be sampled all the same */
	bool unusual;	    /* machines of this kind mostly have it */
};

static struct error *find_hardware(const struct request *request, struct lack *lack)
{
	SCOPED(sysfs_deinit) struct sysfs host = { 0 };
	TRY(family_read_host(&request->machine, &host));
	*lack = (struct lack){ .why = family_why_none(&host) };
	lack->samples = !lack->why;
	vec_for_each(pmu, &host.pmus)
		lack->why = lack->why ?: family_why_no_levels(&host, pmu);
	if (lack->samples)
		return NULL;
	struct host machine = host_read(&request->machine);
	lack->advice = diagnose_no_pmu(&machine);
	lack->unusual = machine.amd && !machine.hypervisor;
	return NULL;
}

static struct pmu_options pmu_options(const struct choice *choice)
{
	const struct request *request = choice->request;
	enum source_id id = request->sampling.events.len ? request->source : choice->id;
	bool twice = request_runs_twice(request);
	return (struct pmu_options){ &request->machine,
				     &request->target,
				     twice ? &request->timing : &request->sampling,
				     .ruled_out = id == SOURCE_SOFTWARE	  ? BIT(FROM_HARDWARE)
						  : id == SOURCE_HARDWARE ? BIT(FROM_SOFTWARE)
									  : 0,
				     .timer = id == SOURCE_TIMER,
				     .latencies = choice->latencies,
				     .only_latencies = !request_samples(request),
				     .timing = request->with_timer && !twice ? &request->timing
									     : NULL };
}

static struct error *plan_pmu(const struct choice *choice, struct plan *plan)
{
	struct pmu_options options = pmu_options(choice);
	return plan_make(&options, plan);
}

static enum heap_shim choose_shim(const struct request *request)
{
	if (target_attaches(&request->target) || request->sim.no_heap)
		return SHIM_NONE;
	if (request->heap)
		return SHIM_ASKED_FOR;
	return request_samples(request) && header_wants_shim(&request->target.command)
		       ? SHIM_IF_POSSIBLE
		       : SHIM_NONE;
}

static struct error *follow_blocks(const struct choice *choice, struct source **source)
{
	const struct request *request = choice->request;
	struct heap_options options = {
		choose_shim(request), { header_feed_create(choice->link, !request->sim.no_heap) }
	};
	struct error *err = request->heap ? uprobe_feed_create(&request->watch, &request->target,
							       &options.feeds[1])
					  : NULL;
	return error_first(err, heap_source_wrap(&options, source));
}

static struct error *create_pmu(const struct choice *choice, struct source **out)
{
	struct pmu_options options = pmu_options(choice);
	TRY(options.timer || options.timing ? timer_source_create(&options, out)
					    : pmu_source_create(&options, out));
	return follow_blocks(choice, out);
}

static struct error *check_hardware(const struct request *request, struct source_verdict *verdict)
{
	struct lack lack = { 0 };
	if (request->sampling.events.len)
		verdict->topic = "events";
	else
		TRY(find_hardware(request, &lack));
	verdict->advice = lack.advice;
	if (lack.why)
		return error_new(ERR_UNSUPPORTED, "%s", lack.why);
	struct pmu_options options =
		pmu_options(&(struct choice){ request, .id = SOURCE_HARDWARE });
	return pmu_check(&options, &verdict->plan, &verdict->gives);
}

static struct error *check_software(const struct request *request, struct source_verdict *verdict)
{
	return pmu_check_software(&request->machine, "page-faults",
				  &(struct target){ .all_user = true }, &verdict->plan,
				  &verdict->gives);
}

static struct error *check_timer(const struct request *request, struct source_verdict *verdict)
{
	return timer_check(&request->machine, &verdict->plan, &verdict->gives);
}

static struct error *plan_sim(const struct choice *choice, struct plan *plan)
{
	const struct request *request = choice->request;
	notes_add(&plan->notes, "the simulator opens no events");
	struct sim_geometry geometry;
	return sim_geometry_choose(machine_sysfs(&request->machine), &request->sim, &geometry);
}

static struct error *create_sim(const struct choice *choice, struct source **out)
{
	const struct request *request = choice->request;
	return sim_source_create(&request->sim, &request->sampling,
				 machine_sysfs(&request->machine), &request->target.command, out);
}

static struct error *check_sim(const struct request *request, struct source_verdict *verdict)
{
	static const char *command[] = { "true", NULL };
	buffer_puts(&verdict->gives,
		    "simulated levels for a command that memrec starts; needs no permission");
	SCOPED(source_destroy) struct source *source = NULL;
	return sim_source_create(&(struct sim_options){ .cache = request->sim.cache },
				 &(struct sample_options){ 0 }, machine_sysfs(&request->machine),
				 &(str_vec){ .at = command, .len = 1 }, &source);
}

static const struct source_type {
	const char *topic;	 /* of its line in --check */
	bool attaches;		 /* it can record running tasks and whole CPUs */
	const char *as_fallback; /* the note, where it takes the hardware's place */
	/* Whether it may take that place with these options; NULL if always. */
	bool (*suits)(const struct sample_options *sampling);
	struct error *(*check)(const struct request *request, struct source_verdict *verdict);
	struct error *(*plan)(const struct choice *choice, struct plan *plan);
	struct error *(*create)(const struct choice *choice, struct source **out);
} sources[SOURCE_ID_COUNT] = {
	[SOURCE_HARDWARE] = { "hardware", .attaches = true, .check = check_hardware,
			      .plan = plan_pmu, .create = create_pmu },
	[SOURCE_SIM] = { "simulator",
			 .as_fallback = "using the cache simulator: levels are simulated, and the "
					"command runs slower",
			 .check = check_sim, .plan = plan_sim, .create = create_sim },
	[SOURCE_TIMER] = { "timer", .attaches = true,
			   .as_fallback = "using the timer: it measures where time goes and on "
					  "which data, but levels are unknown",
			   .suits = timer_suits, .check = check_timer, .plan = plan_pmu,
			   .create = create_pmu },
	[SOURCE_SOFTWARE] = { "software", .attaches = true,
			      .as_fallback = "sampling page faults instead: they give addresses, "
					     "but levels are unknown",
			      .check = check_software, .plan = plan_pmu, .create = create_pmu },
};

/* A setting of the simulator asks for it, even where there is hardware. */
static enum source_id asked_for(const struct request *request)
{
	const struct sim_options *sim = &request->sim;
	return sim->cache || sim->numa_nodes || sim->no_prefetch ? SOURCE_SIM : request->source;
}

static bool may_fall_back(const struct request *request)
{
	return asked_for(request) == SOURCE_AUTO && !request->sampling.events.len;
}

static bool can_stand_in(const struct source_type *type, const struct request *request)
{
	return (type->attaches || target_is_command(&request->target)) &&
	       (!type->suits || type->suits(&request->sampling));
}

/* To the next source that can record the target. The last always can. */
static void fall_back(struct choice *choice, const char *why)
{
	choice->why = why;
	do
		choice->id++;
	while (!can_stand_in(&sources[choice->id], choice->request));
}

/* A trace has one size of line. */
static struct error *check_model_fits(const struct request *request)
{
	const char *sysfs = machine_sysfs(&request->machine);
	struct sim_geometry model, host;
	TRY(sim_geometry_choose(sysfs, &request->sim, &model));
	TRY(sim_geometry_choose(sysfs, &(struct sim_options){ 0 }, &host));
	if (model.line == host.line)
		return NULL;
	return error_new(ERR_USAGE,
			 "--cache: the timer measures this machine, so the model must have its "
			 "lines of %u bytes; --source sim models any",
			 (unsigned)host.line);
}

static struct error *accept_options(const struct choice *choice, struct notes *notes)
{
	const struct request *request = choice->request;
	if (request_runs_twice(request))
		TRY(check_model_fits(request));
	return choice->id == SOURCE_SIM || request_runs_twice(request)
		       ? sim_check_options(&request->sampling, &request->target, notes)
		       : NULL;
}

/* As far as sysfs tells. Retire latencies alone leave nothing to choose. */
static struct error *choose(struct choice *choice, struct notes *notes)
{
	const struct request *request = choice->request;
	choice->id = request_runs_twice(request) ? SOURCE_TIMER : asked_for(request) ?: SOURCE_HARDWARE;
	if (!request_samples(request))
		return NULL;
	struct lack lack;
	TRY(find_hardware(request, &lack));
	choice->remedy = lack.unusual ? lack.advice : NULL;
	if (lack.why && may_fall_back(request))
		fall_back(choice, lack.why);
	else if (!lack.samples && choice->id == SOURCE_HARDWARE && !request->sampling.events.len)
		return error_new(ERR_UNSUPPORTED, "%s; %s%s%s", lack.why, choice->remedy ?: "",
				 choice->remedy ? "; " : "",
				 request->with_timer
					 ? "--source timer,sim simulates a command's caches "
					   "instead, and --source timer measures only time"
					 : "--source sim simulates the caches instead, and "
					   "--source timer measures time");
	return accept_options(choice, notes);
}

static void note_fallback(const struct choice *choice, struct notes *notes)
{
	if (!choice->why)
		return;
	notes_add(notes, "%s", choice->why);
	if (choice->remedy)
		notes_add(notes, "%s", choice->remedy);
	notes_add(notes, "%s", sources[choice->id].as_fallback);
}

static struct error *create_chosen(const struct choice *choice, struct notes *notes,
				   struct source **out)
{
	struct error *err = sources[choice->id].create(choice, out);
	if (!err)
		note_fallback(choice, notes);
	if (!err || err->code != ERR_UNSUPPORTED || !choice->why)
		return err;
	struct error *both = error_new(ERR_UNSUPPORTED, "%s, and %s", choice->why, err->message);
	error_free(err);
	return both;
}

/* The kernel may refuse hardware that the machine has, and the simulator may not be installed.
 * Whatever keeps the timer from working keeps page faults too. */
static struct error *create_or_fall_back(struct choice choice, struct notes *notes,
					 struct source **out)
{
	struct error *refusal = create_chosen(&choice, notes, out);
	if (!refusal || refusal->code != ERR_UNSUPPORTED || choice.id >= SOURCE_TIMER ||
	    !may_fall_back(choice.request) || !request_samples(choice.request))
		return refusal;
	source_destroy(out);
	fall_back(&choice, refusal->message);
	struct error *err = error_wrap(accept_options(&choice, notes), "%s", choice.why)
				    ?: create_or_fall_back(choice, notes, out);
	error_free(refusal);
	return err;
}

/* Leaves *out NULL if nothing is to be sampled. */
static struct error *create_sampler(struct choice choice, struct notes *notes, struct source **out)
{
	if (!request_samples(choice.request) && !choice.latencies.len)
		return NULL;
	TRY(choose(&choice, notes));
	return create_or_fall_back(choice, notes, out);
}

static struct error *create_first(const struct request *request, struct link *link,
				  struct notes *notes, struct source **out)
{
	if (!request_counts(request))
		return create_sampler((struct choice){ request, .link = link }, notes, out);
	SCOPED(str_vec_deinit) str_vec latencies = { 0 };
	SCOPED(source_destroy) struct source *sampler = NULL;
	TRY(count_source_create(&request->counting, &request->machine, &request->target, notes,
				&latencies, out));
	TRY(create_sampler((struct choice){ request, .latencies = latencies, .link = link }, notes,
			   &sampler));
	count_source_wrap(*out, &sampler, notes);
	return NULL;
}

struct error *source_create(const struct request *request, struct notes *notes,
			    struct run_sources *out)
{
	out->link = link_create();
	TRY(create_first(request, out->link, notes, &out->first));
	if (!request_runs_twice(request))
		return NULL;
	return create_sim(&(struct choice){ request, .id = SOURCE_SIM }, &out->second);
}

struct error *source_plan(const struct request *request, struct count_plan *counting,
			  struct plan *plan)
{
	SCOPED(str_vec_deinit) str_vec latencies = { 0 };
	if (request_counts(request)) {
		TRY(count_plan_make(&request->counting, &request->machine, &request->target,
				    &plan->notes, counting));
		notes_add_all(&plan->notes, &counting->absences);
		count_plan_latencies(counting, &latencies);
	}
	if (request_samples(request) || latencies.len) {
		struct choice choice = { request, .latencies = latencies };
		TRY(choose(&choice, &plan->notes));
		note_fallback(&choice, &plan->notes);
		TRY(sources[choice.id].plan(&choice, plan));
	}
	count_plan_list(counting, plan);
	return NULL;
}

struct error *source_check(const struct request *request, enum source_id id,
			   struct source_verdict *verdict)
{
	verdict->topic = sources[id].topic;
	return sources[id].check(request, verdict);
}

void source_verdict_deinit(struct source_verdict *verdict)
{
	buffer_deinit(&verdict->gives);
	plan_deinit(&verdict->plan);
}

struct error *source_check_usage(const struct request *request)
{
	const struct sample_options *sampling = &request->sampling;
	enum source_id id = asked_for(request);
	if (!request_samples(request) &&
	    (id == SOURCE_SIM || id == SOURCE_TIMER || request->with_timer || request->heap ||
	     sampling->types || sampling->ldlat || sampling->phys_data || sampling->data_page_size))
		return error_new(ERR_USAGE,
				 "--stat samples no accesses, so the simulator, the timer, --heap, "
				 "-t and the like have nothing to do: add -d to sample as well");
	if (id == SOURCE_TIMER)
		return timer_check_options(sampling);
	if (id != SOURCE_SIM)
		return NULL;
	if (!target_is_command(&request->target))
		return error_new(ERR_USAGE, "the simulator runs only a command that it starts, so "
					    "it cannot be used with -p, --tid, -a, -C or -G");
	const struct target *target = &request->target;
	if (request_runs_twice(request) &&
	    (target->delay_ms > 0 || target->duration_ns || target->control))
		return error_new(
			ERR_USAGE,
			"%s: the simulator's run is slower, so the two would not be of the "
			"same work: mark the region with MEMREC_START() and MEMREC_STOP(), "
			"or record with one source at a time",
			target->control	      ? "--control"
			: target->duration_ns ? "--duration"
					      : "-D");
	if (request->source == id && sampling->events.len)
		return error_new(ERR_USAGE, "the simulator has no events to choose with -e; "
					    "-t chooses loads or stores");
	if (request->source != id && (request->source || sampling->events.len))
		return error_new(ERR_USAGE,
				 "--cache, --numa-nodes and --no-prefetch are settings "
				 "of the simulator, which is not used with -e or another --source");
	return NULL;
}
