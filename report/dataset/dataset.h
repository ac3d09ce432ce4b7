/* The traces that a report is about, opened and ready to be asked questions.
 *
 * Events of the same name and origin are one event, whichever file they are in, as long as their
 * samples can be added up. Once open, a dataset may be shared by threads. */
#pragma once

#include <pthread.h>

#include "base/rowmap.h"
#include "decode/level/capability.h"
#include "decode/level/sampling.h"
#include "decode/process/timeline.h"
#include "fmt/trace/trace.h"

/* What names an input's data beyond its symbols. */
struct objects {
	struct heap *heap;
	struct heap_sites *sites;     /* NULL without allocations */
	struct data_names *names;     /* see dataset_data_names() */
	struct thread_stacks *stacks; /* NULL if there are none */
	struct range_names *ranges;   /* likewise */
};

/* Both ends are included. */
struct value_range {
	uint64_t first, last;
};

struct input {
	struct trace *trace;
	struct timeline *timeline;
	uint64_t *event_ids;	/* the dataset's index of each of the trace's events */
	struct objects objects; /* see dataset_objects() */
	u64_vec changes;	/* see dataset_changes() */
	/* After sweep_find_times(): those of its samples, without a rerun's, and when its run
	 * began. */
	struct value_range times;
	uint64_t start;
	/* Its simulation missed a part of the run that a timer measured, so it gets none of that
	 * time. */
	bool simulated_in_part;
};

/* The instruction's measured time, and the sums of slice_join_part() over its other samples. */
enum joined { JOINED_TIME, JOINED_WEIGHT, JOINED_DURATION, JOINED_STALL, JOINED_VALUES };
enum { RERUN_STEP_WORDS = 5 };

struct dataset_options {
	struct binary_search search;
	uint64_t jobs;	       /* 0 is one for each CPU */
	uint64_t time_quantum; /* of the key `time`, in nanoseconds; 0 is 100 ms */
	uint64_t max_stack;    /* the innermost frames that count of each stack; 0 is all */
};

struct dataset {
	VEC(struct input) inputs;
	VEC(struct event) events;	      /* `columns` has what any file has; time if all do */
	VEC(struct event_sampling) samplings; /* of each of the events */
	struct binary_set *binaries;
	struct type_set *types;
	struct name_clashes *clashes;
	bool borrows;	     /* those three */
	struct notes *notes; /* borrowed */
	size_t jobs;
	uint64_t time_quantum, max_stack;
	struct chains *chains;	     /* see chains.h */
	bool has_times;		     /* see sweep_find_times() */
	bool time_is_clock;	     /* the numbers of --time do not count from the start */
	const struct filter *filter; /* borrowed; what sweeps let through; may be NULL */
	/* Where one event measures time and another tells levels: the instructions that both saw,
	 * by binary and address, with the values of enum joined. See report/query/join.h. */
	struct rowmap joined;
	struct rowmap rerun_steps; /* that --time selects: see report/query/rerun.h */

	pthread_mutex_t lock; /* for `names`, and what inputs gain after opening */
	struct strset names;
};

struct error *dataset_open(const str_vec *paths, const struct dataset_options *options,
			   struct notes *notes, struct dataset **out);
/* Takes over the trace, which may hold only some of its run's samples, and borrows the lender's
 * binaries, types and clashes. */
struct dataset *dataset_of_trace(struct trace *trace, bool is_excerpt,
				 const struct dataset_options *options, struct notes *notes,
				 const struct dataset *lender);
void dataset_close(struct dataset *dataset);

/* For keys whose values are texts. The IDs depend on how threads ran, so never order by them. */
uint64_t dataset_name_id(struct dataset *dataset, const char *text);
const char *dataset_name(struct dataset *dataset, uint64_t id);

static inline size_t dataset_index(const struct dataset *dataset, const struct input *input)
{
	return input - dataset->inputs.at;
}

/* `event` is one of the dataset's. */
static inline struct event_sampling dataset_sampling(const struct dataset *dataset,
						     const struct event *event)
{
	return dataset->samplings.at[event - dataset->events.at];
}

/* The sorted times at which an address may change its meaning. Made on the first call. */
const u64_vec *dataset_changes(struct dataset *dataset, const struct input *input);
/* Made on the first call. */
const struct objects *dataset_objects(struct dataset *dataset, const struct input *input);
/* Likewise. The input must have allocations. */
const struct data_names *dataset_data_names(struct dataset *dataset, const struct input *input);

/* Whether some event has all these capabilities. */
bool dataset_has(const struct dataset *dataset, unsigned capabilities);
/* Whether the event's samples get their time from another event, which measured it. */
bool dataset_joins(const struct dataset *dataset, const struct event *event);
/* Whether the event is of a simulation beside a timer, so that its times are of another run. */
bool dataset_is_rerun(const struct dataset *dataset, const struct event *event);
/* Whether the run's time is the simulator's: no clock measured it, and every event models it. */
bool dataset_models_time(const struct dataset *dataset);
/* Whether the run's time, modelled or joined, has a known part that is stall. */
bool dataset_has_stall(const struct dataset *dataset);
/* "CPU time", or "modelled CPU time". */
const char *dataset_time_name(const struct dataset *dataset);
/* Whether time is known of the instructions that matter, so that views should rank by it. */
bool dataset_has_time(const struct dataset *dataset);
/* Whether some event tells the kernel's time from the program's own. */
bool dataset_has_activities(const struct dataset *dataset);
/* Whether the time of the event's samples, if they have any, counts towards the run's. Beside a
 * clock no other event's does: that would be the same time again. */
bool dataset_counts_time(const struct dataset *dataset, const struct event *event);
/* The part of the run's time that has no samples, summed; none where a filter might exclude it. */
struct unsampled_time dataset_unsampled_time(const struct dataset *dataset);
/* The same in all, in ns. */
uint64_t dataset_time_without_samples(const struct dataset *dataset);

uint64_t dataset_losses(const struct dataset *dataset, enum loss_kind kind);
/* In the rings and before them. */
uint64_t dataset_lost_samples(const struct dataset *dataset);

/* perf's event for the side-band, which has no samples and says nothing of the others. */
bool event_is_dummy(const struct event *event);
