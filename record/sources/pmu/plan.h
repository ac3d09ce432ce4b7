/* The events to sample, worked out from the options and the sysfs tree that they name. Planning
 * tries none of them, so the plan for any machine can be made and tested on any other. */
#pragma once

#include "record/core/sample_options.h"
#include "record/os/machine.h"
#include "record/os/target.h"
#include "record/sources/event/plan.h"

struct pmu_options {
	const struct machine_options *machine;
	const struct target *target;
	const struct sample_options *sampling;
	uint64_t ruled_out; /* BIT() of FROM_HARDWARE or FROM_SOFTWARE */
	bool timer;	    /* the timer's event takes the place of the usual ones */
	str_vec latencies;  /* the :R events that counting needs sampled besides */
	bool only_latencies;
	const struct sample_options *timing; /* of a timer beside the usual events; or NULL */
};

/* Events without a leader start disabled. Those without enable_on_exec, which is all of them with
 * -p, --tid, -a or -C, and all but the undelayed with -D, are for the caller to enable.
 * Deinitialize the plan whether or not this fails. */
struct error *plan_make(const struct pmu_options *options, struct plan *plan);
