/* The kernel's perf events as a source.
 *
 * plan.h turns the options into attributes, negotiate.h fits them to the kernel, open.h
 * turns them into descriptors, ring.h reads what the kernel writes, and collect.h takes
 * that to the sink. */
#pragma once

#include "base/buffer.h"
#include "record/core/source.h"
#include "record/os/host.h"
#include "record/sources/pmu/collect.h"
#include "record/sources/pmu/plan.h"

/* Fails with ERR_UNSUPPORTED and a diagnosis if the kernel refuses the events, so that another
 * source can still be chosen. Keeps nothing open before it is started. Borrows what the
 * options point to. */
struct error *pmu_source_create(const struct pmu_options *options, struct source **out);

/* For a source that is built around this one. Until the start, it may change the negotiated plan
 * and say what becomes of the timer's samples. From then on there is a queue for them. */
struct plan *pmu_source_plan(struct source *source);
void pmu_source_set_timer(struct source *source, struct timer_sampling timer);
const struct sample_queue *pmu_source_queue(const struct source *source);
/* How far the event has counted, sampled or not. */
uint64_t pmu_source_count(const struct source *source, size_t event);

/* The bytes of data that each CPU's ring is first tried with. */
size_t pmu_ring_size(const struct sample_options *sampling, const struct host *host,
		     const struct plan *plan);

/* For --check: makes the plan, and fails as pmu_source_create() would. Where the options describe
 * another machine, nothing is opened. Appends the events' names to `names`. */
struct error *pmu_check(const struct pmu_options *options, struct plan *plan, struct buffer *names);
/* The same for one software event, which needs no CPU ID and no catalogue. */
struct error *pmu_check_software(const struct machine_options *machine, const char *event,
				 const struct target *target, struct plan *plan,
				 struct buffer *names);
