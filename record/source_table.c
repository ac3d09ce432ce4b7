#include "record/source_table.h"

#include "record/sources/count/count.h"
#include "record/sources/heap/heap.h"
#include "record/sources/pmu/family/family.h"
#include "record/sources/pmu/pmu.h"
#include "record/sources/sim/geometry.h"
#include "record/sources/sim/sim.h"

#define SOFTWARE_HINT "--source software samples page faults, which give addresses but no levels"

struct choice {
	bool simulate;
	const char *why; /* the hardware is not used although the user left that open; or NULL */
};

/* The simulator runs only a command that it starts. */
static struct choice fallback(const struct request *request, const char *why)
{
	return (struct choice){ !request_attaches(request) && !request_is_per_cpu(request), why };
}

static struct error *check_simulation(const struct request *request, struct notes *notes)
{
	if (request->all_kernel)
		return error_new(ERR_UNSUPPORTED, "--all-kernel needs a PMU or --source software: "
						  "the simulator sees user mode only");
	if (request->delay_ms)
		return error_new(ERR_UNSUPPORTED, "-D needs a PMU or --source software: the "
						  "simulator samples from the start");
	if (request->frequency)
		notes_add(notes, "-F was ignored: the simulator samples by count, which -c sets");
	if (request->mmap_pages)
		notes_add(notes, "-m has no effect on the simulator, which loses no samples");
	if (request->ldlat)
		notes_add(notes, "--ldlat has no effect on the simulator");
	if (request->phys_data)
		notes_add(notes, "--phys-data has no effect on the simulator");
	if (request->data_page_size)
		notes_add(notes, "--data-page-size has no effect on the simulator");
	return NULL;
}

static struct error *choose(const struct request *request, struct notes *notes,
			    struct choice *choice)
{
	SCOPED(sysfs_deinit) struct sysfs host = { 0 };
	TRY(sysfs_read(request, &host));
	const char *why = family_why_none(&host);
	*choice = (struct choice){ .simulate = request_simulates(request) };
	if (why && !request->events.len && request->source == SOURCE_HARDWARE)
		return error_new(ERR_UNSUPPORTED, "%s; --source sim simulates the caches instead",
				 why);
	if (why && !request->events.len && request->source == SOURCE_AUTO && !choice->simulate)
		*choice = fallback(request, why);
	return choice->simulate ? check_simulation(request, notes) : NULL;
}

static void note_fallback(struct choice choice, struct notes *notes)
{
	if (!choice.why)
		return;
	notes_add(notes, "%s", choice.why);
	notes_add(notes, "%s",
		  choice.simulate ? "using the cache simulator: levels are simulated, and the "
				    "command runs slower"
				  : "sampling page faults instead: they give addresses, but levels "
				    "are unknown");
}

static struct error *create(const struct request *request, struct choice choice,
			    struct notes *notes, struct source **out)
{
	struct request asked = *request;
	if (choice.why)
		asked.source = SOURCE_SOFTWARE;
	struct error *err =
		choice.simulate ? sim_source_create(request, out) : pmu_source_create(&asked, out);
	if (!err && !choice.simulate && request->heap)
		err = heap_source_wrap(out);
	if (!err)
		note_fallback(choice, notes);
	if (!err || err->code != ERR_UNSUPPORTED || !choice.why)
		return err;
	struct error *both = error_new(ERR_UNSUPPORTED, "%s, and %s%s", choice.why, err->message,
				       choice.simulate ? "; " SOFTWARE_HINT : "");
	error_free(err);
	return both;
}

static struct error *choose_sampler(const struct request *request, struct notes *notes,
				    struct source **out)
{
	if (!request_samples(request))
		return request->latencies.len ? pmu_source_create(request, out) : NULL;
	struct choice choice;
	TRY(choose(request, notes, &choice));
	struct error *refusal = create(request, choice, notes, out);
	if (!refusal || refusal->code != ERR_UNSUPPORTED || choice.simulate || choice.why ||
	    request->source != SOURCE_AUTO || request->events.len)
		return refusal;

	/* The machine has the hardware, but the kernel does not let us use it. */
	choice = fallback(request, refusal->message);
	struct error *err = choice.simulate ? check_simulation(request, notes) : NULL;
	err = err ? error_wrap(err, "%s", choice.why) : create(request, choice, notes, out);
	error_free(refusal);
	return err;
}

struct error *choose_source(const struct request *request, struct notes *notes, struct source **out)
{
	return request_counts(request) ? count_source_create(request, choose_sampler, notes, out)
				       : choose_sampler(request, notes, out);
}

static struct error *choose_plan(const struct request *request, struct plan *plan)
{
	if (!request_samples(request))
		return request->latencies.len ? plan_make(request, plan) : NULL;
	struct choice choice;
	TRY(choose(request, &plan->notes, &choice));
	note_fallback(choice, &plan->notes);
	if (!choice.simulate)
		return plan_make(request, plan);
	notes_add(&plan->notes, "the simulator opens no events");
	struct sim_geometry geometry;
	return sim_geometry_requested(request, &geometry);
}

struct error *choose_plans(const struct request *request, struct count_plan *counting,
			   struct plan *plan)
{
	if (!request_counts(request))
		return choose_plan(request, plan);
	TRY(count_plan_make(request, &plan->notes, counting));
	notes_add_all(&plan->notes, &counting->absences);
	SCOPED(str_vec_deinit) str_vec latencies = { 0 };
	struct request sampling = count_plan_sampling(counting, request, &latencies);
	TRY(choose_plan(&sampling, plan));
	count_plan_list(counting, plan);
	return NULL;
}
