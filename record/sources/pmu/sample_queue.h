/* The samples that have user registers, on their way from the rings to the sink.
 *
 * They wait until the mappings of their time have come from all rings. Then a copy of the stack
 * gives callers, and a timer's registers an instruction and an address, by the files that the
 * recorder has kept hold of. Registers and stacks go no further. */
#pragma once

#include "record/core/sink.h"
#include "record/sources/event/plan.h"

/* What the timer's event needs. */
struct timer_sampling {
	const char *name;   /* for the trace */
	uint64_t frequency; /* likewise: what was asked for, if that was no period */
	bool finds_addresses;
};

struct sample_queue;

/* NULL if none of the plan's events needs one. From now on it is one of the sink's watchers. */
struct sample_queue *sample_queue_create(const struct plan *plan, struct timer_sampling timer,
					 const char *sysfs, struct sink *sink);
void sample_queue_destroy(struct sample_queue *queue);

/* Whether the event's samples are to be added. `queue` may be NULL. */
bool sample_queue_takes(const struct sample_queue *queue, size_t event);
/* Changes the description of such an event to that of what reaches the sink. The queue describes
 * the kernel itself, if a timer's samples need that. */
void sample_queue_describe(const struct sample_queue *queue, size_t event,
			   struct event *description);

/* Copies the record. False if it is malformed. */
bool sample_queue_add(struct sample_queue *queue, size_t event, const struct perf_record *record);
/* The time of the latest sample that was added, or change that the sink has shown. */
uint64_t sample_queue_latest(const struct sample_queue *queue);
/* Stores the samples up to that time. The sink must have shown all changes until then. */
void sample_queue_store(struct sample_queue *queue, uint64_t time, struct sink *sink);
/* Tells of the call chains that were cut short. */
void sample_queue_add_notes(const struct sample_queue *queue, struct notes *notes);

/* These two are as of that time. */
void sample_queue_list_processes(const struct sample_queue *queue, u64_vec *pids);
uint64_t sample_queue_time_stored(const struct sample_queue *queue);
