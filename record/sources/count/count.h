/* Counters as a source, alone or around a source of samples.
 *
 * plan.h turns the request into groups of events, probe.h fits them to the kernel, counters.h opens
 * and reads them, and describe.h lists them in the trace. The source prints each interval as it
 * ends, and the result when it finishes, from the same readings that it stores. */
#pragma once

#include "record/core/source.h"
#include "record/request.h"

/* Makes a source of samples, or leaves *out NULL if the request wants none. */
typedef struct error *sampler_maker(const struct request *request, struct notes *notes,
				    struct source **out);

/* Borrows `request`. `notes` get what the user should know before the command runs. */
struct error *count_source_create(const struct request *request, sampler_maker *make_sampler,
				  struct notes *notes, struct source **out);
