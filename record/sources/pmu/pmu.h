/* The kernel's perf events as a source.
 *
 * plan.h turns the request into attributes, negotiate.h fits them to the kernel, open.h and
 * attach.h turn them into descriptors, ring.h reads what the kernel writes, and collect.h takes
 * that to the sink. */
#pragma once

#include "record/core/source.h"
#include "record/os/host.h"
#include "record/sources/pmu/plan.h"

/* Fails with ERR_UNSUPPORTED and a diagnosis if the kernel refuses the events, so that another
 * source can still be chosen. Keeps nothing open before it is started. Borrows what the
 * request points to. */
struct error *pmu_source_create(const struct request *request, struct source **out);

/* The bytes of data that each CPU's ring is first tried with. */
size_t pmu_ring_size(const struct request *request, const struct host *host,
		     const struct plan *plan);
