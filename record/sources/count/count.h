/* Counters as a source, alone or around a source of samples.
 *
 * plan.h turns the options into groups of events, probe.h fits them to the kernel, counters.h opens
 * and reads them, and describe.h lists them in the trace. The source prints each interval as it
 * ends, and the result when it finishes, from the same readings that it stores. */
#pragma once

#include "record/core/source.h"
#include "record/sources/count/plan.h"

/* Borrows the options and the target. Appends to `latencies` the events that it needs sampled. */
struct error *count_source_create(const struct count_options *options,
				  const struct machine_options *machine,
				  const struct target *target, struct notes *notes,
				  str_vec *latencies, struct source **out);
/* Completes it, and takes over the source of samples, which may be NULL. In both calls `notes` get
 * what the user should know before the command runs. */
void count_source_wrap(struct source *source, struct source **sampler, struct notes *notes);
