#include "record/choose.h"

#include <glob.h>

#include "base/file.h"
#include "record/pmu/pmu.h"
#include "record/sim/sim.h"

#define SOFTWARE_HINT "--source software samples page faults, which give addresses but no levels"

/* What sysfs holds, under bus/event_source/devices, where memory accesses can be sampled. */
static const struct {
	const char *pattern, *name;
} memory_pmus[] = {
	{ "cpu*/events/mem-loads", "mem-loads events" },
	{ "cpu/events/mem_access", "POWER8 marked events" },
	{ "ibs_op", "AMD IBS" },
	{ "arm_spe_*", "Arm SPE" },
};

static bool has_device(const char *sysfs, const char *pattern)
{
	SCOPED(free_ptr) char *path = xasprintf("%s/bus/event_source/devices/%s", sysfs, pattern);
	glob_t found;
	bool any = glob(path, GLOB_NOSORT, NULL, &found) == 0;
	globfree(&found);
	return any;
}

/* For the caller to free. */
static char *why_no_hardware(const char *sysfs)
{
	for (size_t i = 0; i < ARRAY_LEN(memory_pmus); i++)
		if (has_device(sysfs, memory_pmus[i].pattern))
			return xasprintf("this machine has %s, which this memrec cannot program",
					 memory_pmus[i].name);
	if (has_device(sysfs, "cpu*") || has_device(sysfs, "armv*"))
		return xstrdup(
			"this machine's PMU cannot sample memory accesses (no PEBS, IBS or SPE)");
	return xstrdup("this machine has no PMU to sample memory accesses (usual in a VM)");
}

struct error *choose_source(const struct request *request, struct notes *notes, struct source **out)
{
	if (request->source == SOURCE_SIM)
		return sim_source_create(request, out);
	if (request->source == SOURCE_SOFTWARE || request->events.len)
		return pmu_source_create(request, out);

	SCOPED(free_ptr) char *why = why_no_hardware(request_sysfs(request));
	if (request->source == SOURCE_AUTO &&
	    (request_attaches(request) || request_is_per_cpu(request))) {
		notes_add(notes, "%s", why);
		notes_add(notes, "sampling page faults instead: they give addresses, but levels "
				 "are unknown");
		return pmu_source_create(request, out);
	}
	if (request->source == SOURCE_HARDWARE)
		return error_new(ERR_UNSUPPORTED, "%s; --source sim simulates the caches instead",
				 why);
	struct error *err = sim_source_create(request, out);
	if (!err) {
		notes_add(notes, "%s", why);
		notes_add(notes, "using the cache simulator: levels are simulated, and the command "
				 "runs slower");
	} else if (err->code == ERR_UNSUPPORTED) {
		struct error *both =
			error_new(ERR_UNSUPPORTED, "%s, and %s; " SOFTWARE_HINT, why, err->message);
		error_free(err);
		return both;
	}
	return err;
}
