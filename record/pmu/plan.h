/* The events to open, worked out from the request and the sysfs tree that it names. Planning asks
 * the kernel nothing, so the plan for any machine can be made and tested on any other. */
#pragma once

#include <linux/perf_event.h>

#include "base/arena.h"
#include "base/error.h"
#include "fmt/perf/record.h"
#include "record/request.h"

#define NO_LEADER SIZE_MAX

/* PERF_FORMAT_LOST, which headers before Linux 6.0 lack. */
#define READ_FORMAT_LOST BIT(4)

struct planned_event {
	const char *name, *pmu; /* static, or in the plan's arena */
	enum provenance provenance;
	struct perf_event_attr attr;
	u64_vec cpus;
	size_t leader; /* an earlier event on the same CPUs, or NO_LEADER */
	/* The user chose between user and kernel mode, so a refusal must not change that. */
	bool modes_chosen;
};

/* The zero value is an empty plan. */
struct plan {
	VEC(struct planned_event) events;
	u64_vec cpus; /* those online */
	struct arena arena;
};

/* Deinitialize the plan whether or not this fails. */
struct error *plan_make(const struct request *request, struct plan *plan);
void plan_deinit(struct plan *plan);

/* How the event's records are laid out. */
struct perf_layout planned_layout(const struct planned_event *event);
/* The event as the trace lists it. Borrows its strings. */
struct event planned_description(const struct planned_event *event);
