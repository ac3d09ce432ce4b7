/* The kernel's perf events as a source.
 *
 * plan.h turns the request into attributes, open.h turns those into descriptors, ring.h reads what
 * the kernel writes, and collect.h takes that to the sink. */
#pragma once

#include "record/request.h"
#include "record/source.h"

/* Fails if the request names events that are not known. Opens nothing before it is started. */
struct error *pmu_source_create(const struct request *request, struct source **out);
