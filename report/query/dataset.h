/* The traces that a report is about, opened and ready to be asked questions.
 *
 * Events of the same name and origin are one event, whichever file they are in. Once open, a
 * dataset may be shared by threads. */
#pragma once

#include <pthread.h>

#include "decode/symbol/timeline.h"
#include "fmt/trace.h"

/* What names an input's data beyond its symbols. */
struct objects {
	struct heap *heap;
	struct heap_sites *sites;     /* NULL without allocations */
	struct thread_stacks *stacks; /* NULL if there are none */
};

struct input {
	struct trace *trace;
	struct timeline *timeline;
	u64_vec event_ids;	/* the dataset's index of each of the trace's events */
	struct objects objects; /* see dataset_objects() */
};

struct dataset_options {
	struct binary_search search;
	uint64_t jobs;	       /* 0 is one for each CPU */
	uint64_t time_quantum; /* of the key `time`, in nanoseconds; 0 is 100 ms */
};

struct dataset {
	VEC(struct input) inputs;
	VEC(struct event) events; /* `columns` has what any of the files has */
	struct binary_set *binaries;
	struct type_set *types;
	struct notes *notes; /* borrowed */
	size_t jobs;
	uint64_t time_quantum;
	const struct filter *filter; /* borrowed; what sweeps let through; may be NULL */

	pthread_mutex_t lock; /* for `names`, and the inputs' `objects` */
	struct strset names;
};

struct error *dataset_open(const str_vec *paths, const struct dataset_options *options,
			   struct notes *notes, struct dataset **out);
void dataset_close(struct dataset *dataset);

/* For keys whose values are texts. The IDs depend on how threads ran, so never order by them. */
uint64_t dataset_name_id(struct dataset *dataset, const char *text);
const char *dataset_name(struct dataset *dataset, uint64_t id);

/* Builds them on the first call. */
const struct objects *dataset_objects(struct dataset *dataset, const struct input *input);

uint64_t dataset_losses(const struct dataset *dataset, enum loss_kind kind);
