#include "report/dataset/dataset.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/resource.h>

#include "base/human.h"
#include "base/parallel.h"
#include "base/rowmap.h"
#include "decode/heap/range_name.h"
#include "decode/holder/data_name.h"
#include "decode/name/name_clash.h"
#include "decode/process/thread_stack.h"
#include "decode/stall/stall_stage.h"
#include "decode/type/type_set.h"
#include "decode/unwind/unwind_stage.h"
#include "fmt/open.h"
#include "fmt/trace/outcome.h"
#include "fmt/trace/windows.h"
#include "report/dataset/chains.h"

enum { MOST_JOBS = 256, USUAL_QUANTUM = 100000000 };

bool event_is_dummy(const struct event *event)
{
	return str_starts(event->name, "dummy");
}

/* What two recordings of one event do not have in common is unknown of their sum. */
static void merge_event(struct event *known, const struct event *event, struct notes *notes)
{
	if (!str_eq(known->model, event->model))
		notes_add(notes, "the files were simulated with different models");
	if (known->period != event->period || known->frequency != event->frequency)
		known->period = known->frequency = 0;
	uint64_t partial = (known->columns ^ event->columns) & (BIT(COL_DURATION) | BIT(COL_STALL));
	if (partial)
		notes_add(notes,
			  "only some of the files have modelled time, so none of it is used");
	known->columns = (known->columns | event->columns) & ~partial;
}

static bool are_namesakes(const struct event *a, const struct event *b)
{
	return str_eq(a->name, b->name) && a->provenance == b->provenance;
}

/* No share would be right if only some samples had a period or a latency, or passed a threshold. */
static uint64_t unshared_columns(const struct event *a, const struct event *b)
{
	return (a->columns ^ b->columns) & (BIT(COL_WEIGHT1) | BIT(COL_PERIOD));
}

static size_t add_event(struct dataset *dataset, const struct event *event,
			struct event_sampling sampling)
{
	vec_for_each(known, &dataset->events) {
		struct event_sampling its = dataset_sampling(dataset, known);
		bool adds_up = !unshared_columns(known, event) &&
			       known->min_latency == event->min_latency &&
			       its.unit == sampling.unit && its.filters == sampling.filters;
		if (are_namesakes(known, event) && (adds_up || event_is_dummy(event))) {
			merge_event(known, event, event_is_dummy(event) ? NULL : dataset->notes);
			return known - dataset->events.at;
		}
	}
	vec_push(&dataset->events, *event);
	vec_push(&dataset->samplings, sampling);
	return dataset->events.len - 1;
}

static const char *distinct_name(struct dataset *dataset, const struct event *event)
{
	uint64_t lacking = 0;
	bool thresholds_differ = false, units_differ = false, filters_differ = false;
	struct event_sampling own = dataset_sampling(dataset, event);
	vec_for_each(other, &dataset->events) {
		if (are_namesakes(event, other)) {
			lacking |= unshared_columns(event, other) & other->columns;
			thresholds_differ |= event->min_latency != other->min_latency;
			units_differ |= own.unit != dataset_sampling(dataset, other).unit;
			filters_differ |= event->min_latency == other->min_latency &&
					  own.filters != dataset_sampling(dataset, other).filters;
		}
	}
	SCOPED(buffer_deinit) struct buffer name = { 0 };
	buffer_puts(&name, event->name);
	if (thresholds_differ)
		buffer_printf(&name, " (ldlat=%" PRIu64 ")", event->min_latency);
	if (units_differ)
		buffer_printf(&name, " (by %s)", period_unit_name(own.unit));
	bits_for_each(filter, filters_differ ? own.filters : 0)
		buffer_printf(&name, " (%s)", sample_filter_name(filter));
	bits_for_each(column, lacking)
		buffer_puts(&name, column == COL_PERIOD ? " (no periods)" : " (no latencies)");
	return strset_keep(&dataset->names, buffer_str(&name));
}

static void tell_namesakes_apart(struct dataset *dataset)
{
	SCOPED(str_vec_deinit) str_vec names = { 0 };
	vec_for_each(event, &dataset->events)
		vec_push(&names, distinct_name(dataset, event));
	for (size_t i = 0; i < names.len; i++)
		dataset->events.at[i].name = names.at[i];
}

struct recorded_event {
	struct event event;
	struct event_sampling sampling;
	size_t place; /* in its file */
	uint64_t *id;
};

static int compare_events(const void *left, const void *right)
{
	const struct recorded_event *a = left, *b = right;
	int order = COMPARE(a->place, b->place) ?: strcmp(a->event.name, b->event.name);
	order = order ?: COMPARE(a->event.provenance, b->event.provenance);
	order = order ?: COMPARE(a->sampling.unit, b->sampling.unit);
	order = order ?: COMPARE(a->sampling.filters, b->sampling.filters);
	order = order ?: COMPARE(b->event.columns, a->event.columns);
	order = order ?: COMPARE(a->event.min_latency, b->event.min_latency);
	return order ?: strcmp(a->event.model, b->event.model);
}

/* In the order in which they were recorded, whatever the order of the files. */
static void list_events(struct dataset *dataset)
{
	VEC(struct recorded_event) all = { 0 };
	vec_for_each(input, &dataset->inputs) {
		const struct sideband *sideband = &input->trace->sideband;
		input->event_ids = xcalloc(sideband->events.len, sizeof(*input->event_ids));
		const struct machine *machine = &sideband->machine;
		for (size_t i = 0; i < sideband->events.len; i++) {
			struct event event = sideband->events.at[i];
			struct event_sampling sampling = event_sampling(machine, &event);
			event.min_latency = sampling.min_latency;
			vec_push(&all, (struct recorded_event){ event, sampling, i,
								&input->event_ids[i] });
		}
	}
	vec_sort(&all, compare_events);
	vec_for_each(recorded, &all)
		*recorded->id = add_event(dataset, &recorded->event, recorded->sampling);
	vec_deinit(&all);
	if (dataset->inputs.len > 1)
		tell_namesakes_apart(dataset);
}

/* Overlapping patterns such as `-i run*.data *0.data` do that unnoticed. */
static void note_repeated_files(const struct dataset *dataset)
{
	SCOPED(rowmap_deinit) struct rowmap seen;
	rowmap_init(&seen, 2, 1);
	vec_for_each(input, &dataset->inputs) {
		const struct stat *file = input->trace->files.at;
		if (input->trace->files.len &&
		    ++*rowmap_at(&seen, (uint64_t[]){ file->st_dev, file->st_ino }) > 1)
			notes_add(dataset->notes,
				  "%s is given more than once, and counts each time",
				  input->trace->path);
	}
}

/* Where a timer's trace does not say how its run ended, it may have been of any part of one. */
static bool is_simulated_in_part(const struct sideband *simulated, const struct sideband *timed)
{
	const struct outcome *end = outcome_ending(simulated), *timed_end = outcome_ending(timed);
	if (outcome_has(simulated, OUTCOME_RERUN) || outcome_has(simulated, OUTCOME_DISTURBED) ||
	    outcome_has(simulated, OUTCOME_SIMULATOR_FAILED) ||
	    outcome_has(simulated, OUTCOME_RECORDER_FAILED) || !windows_match(timed, simulated))
		return true;
	if (!end)
		return simulated == timed;
	return timed_end && timed_end->kind != OUTCOME_DETACHED &&
	       outcomes_differ(simulated, timed);
}

/* An instruction's levels in the first part of a run say nothing of its time in the rest. */
static void find_partial_simulations(struct dataset *dataset, bool is_excerpt)
{
	vec_for_each(input, &dataset->inputs) {
		const struct sideband *own = &input->trace->sideband;
		if (!sideband_has_source(own, FROM_SIMULATOR))
			continue;
		vec_for_each(other, &dataset->inputs)
			if ((other == input || !sideband_has_source(own, FROM_TIMER)) &&
			    sideband_has_source(&other->trace->sideband, FROM_TIMER))
				input->simulated_in_part |=
					is_excerpt ||
					is_simulated_in_part(own, &other->trace->sideband);
		if (input->simulated_in_part)
			notes_add(dataset->notes,
				  "the simulation in %s is not of the whole run that was timed, so "
				  "its levels are not joined to the measured time",
				  input->trace->path);
	}
}

static void add_trace(struct dataset *dataset, struct trace *trace)
{
	struct input input = { trace,
			       .timeline = timeline_create(&trace->sideband, dataset->binaries) };
	unwind_stage_add(trace, input.timeline);
	stall_stage_add(trace, input.timeline);
	outcome_warn(&trace->sideband, trace->path, dataset->notes);
	vec_push(&dataset->inputs, input);
}

static struct error *add_input(struct dataset *dataset, const char *path)
{
	struct trace *trace;
	TRY(trace_open(path,
		       (struct trace_options){ .notes = dataset->notes, .jobs = dataset->jobs },
		       &trace));
	add_trace(dataset, trace);
	return NULL;
}

/* Without descriptors to spare, binaries would seem to be missing. They are given out lowest first,
 * so the next one's number tells how many are left. */
static struct error *check_room(size_t opened, size_t wanted)
{
	enum { SPARE = 32 };
	SCOPED(close_fd) int next = open("/", O_PATH | O_CLOEXEC);
	struct rlimit limit;
	if (!opened || getrlimit(RLIMIT_NOFILE, &limit) < 0 ||
	    (next >= 0 && (rlim_t)next + SPARE < limit.rlim_cur))
		return NULL;
	return error_new(ERR_UNSUPPORTED,
			 "too few descriptors for %s files: the hard limit of %s leaves room for "
			 "%s; raise ulimit -Hn, or give fewer files",
			 human_count(wanted).text, human_count(limit.rlim_cur).text,
			 human_count(opened).text);
}

static struct dataset *create(const struct dataset_options *options, struct notes *notes)
{
	struct dataset *dataset = xcalloc(1, sizeof(*dataset));
	pthread_mutex_init(&dataset->lock, NULL);
	dataset->chains = chains_create();
	dataset->max_stack = options->max_stack;
	rowmap_init(&dataset->joined, 2, JOINED_VALUES);
	rowmap_init(&dataset->rerun_steps, RERUN_STEP_WORDS, 0);
	dataset->notes = notes;
	dataset->jobs = options->jobs ? options->jobs : parallel_cpus();
	dataset->jobs = MIN(dataset->jobs, MOST_JOBS);
	dataset->time_quantum = options->time_quantum ? options->time_quantum : USUAL_QUANTUM;
	return dataset;
}

struct dataset *dataset_of_trace(struct trace *trace, bool is_excerpt,
				 const struct dataset_options *options, struct notes *notes,
				 const struct dataset *lender)
{
	struct dataset *dataset = create(options, notes);
	dataset->binaries = lender->binaries;
	dataset->types = lender->types;
	dataset->clashes = lender->clashes;
	dataset->borrows = true;
	add_trace(dataset, trace);
	list_events(dataset);
	find_partial_simulations(dataset, is_excerpt);
	return dataset;
}

struct error *dataset_open(const str_vec *paths, const struct dataset_options *options,
			   struct notes *notes, struct dataset **out)
{
	struct dataset *dataset = create(options, notes);
	dataset->binaries = binary_set_create(&options->search, notes);
	dataset->types = type_set_create(dataset->binaries, notes);
	dataset->clashes = name_clashes_create(dataset->binaries);
	vec_for_each(path, paths) {
		struct error *err =
			check_room(dataset->inputs.len, paths->len) ?: add_input(dataset, *path);
		if (err) {
			dataset_close(dataset);
			return err;
		}
	}
	list_events(dataset);
	note_repeated_files(dataset);
	find_partial_simulations(dataset, false);
	*out = dataset;
	return NULL;
}

void dataset_close(struct dataset *dataset)
{
	if (!dataset)
		return;
	vec_for_each(input, &dataset->inputs) {
		thread_stacks_destroy(input->objects.stacks);
		data_names_destroy(input->objects.names);
		heap_sites_destroy(input->objects.sites);
		range_names_destroy(input->objects.ranges);
		heap_destroy(input->objects.heap);
		timeline_destroy(input->timeline);
	}
	if (!dataset->borrows) {
		type_set_destroy(dataset->types);
		name_clashes_destroy(dataset->clashes);
		binary_set_destroy(dataset->binaries);
	}
	vec_for_each(input, &dataset->inputs) {
		trace_close(input->trace);
		free(input->event_ids);
		vec_deinit(&input->changes);
	}
	vec_deinit(&dataset->inputs);
	vec_deinit(&dataset->events);
	vec_deinit(&dataset->samplings);
	strset_deinit(&dataset->names);
	chains_destroy(dataset->chains);
	rowmap_deinit(&dataset->joined);
	rowmap_deinit(&dataset->rerun_steps);
	pthread_mutex_destroy(&dataset->lock);
	free(dataset);
}

uint64_t dataset_name_id(struct dataset *dataset, const char *text)
{
	pthread_mutex_lock(&dataset->lock);
	uint64_t id = strset_id(&dataset->names, text, strlen(text));
	pthread_mutex_unlock(&dataset->lock);
	return id;
}

const char *dataset_name(struct dataset *dataset, uint64_t id)
{
	pthread_mutex_lock(&dataset->lock);
	const char *text = dataset->names.strings.at[id];
	pthread_mutex_unlock(&dataset->lock);
	return text;
}

const u64_vec *dataset_changes(struct dataset *dataset, const struct input *input)
{
	u64_vec *changes = &dataset->inputs.at[dataset_index(dataset, input)].changes;
	const struct sideband *sideband = &input->trace->sideband;
	pthread_mutex_lock(&dataset->lock);
	if (!changes->len) {
		vec_for_each(mapping, &sideband->mappings)
			vec_push(changes, mapping->time);
		vec_for_each(task, &sideband->tasks)
			vec_push(changes, task->time);
		if (changes->len)
			u64_vec_sort_unique(changes);
	}
	pthread_mutex_unlock(&dataset->lock);
	return changes;
}

const struct objects *dataset_objects(struct dataset *dataset, const struct input *input)
{
	struct objects *objects = &dataset->inputs.at[dataset_index(dataset, input)].objects;
	const struct sideband *sideband = &input->trace->sideband;
	pthread_mutex_lock(&dataset->lock);
	if (!objects->heap) {
		objects->heap = heap_create(sideband);
		struct error *err = heap_read(objects->heap, input->trace);
		if (err)
			notes_add(dataset->notes,
				  "allocations are missing, so some names may be wrong: %s",
				  err->message);
		error_free(err);
		heap_index(objects->heap, dataset->jobs);
		if (input->trace->allocation_parts)
			objects->sites = heap_sites_create(objects->heap, sideband, input->timeline,
							   dataset->binaries, NULL);
		objects->ranges = range_names_create(objects->heap, input->timeline);
		objects->stacks = thread_stacks_create(sideband, input->timeline);
	}
	pthread_mutex_unlock(&dataset->lock);
	return objects;
}

const struct data_names *dataset_data_names(struct dataset *dataset, const struct input *input)
{
	struct objects *objects = (struct objects *)dataset_objects(dataset, input);
	pthread_mutex_lock(&dataset->lock);
	if (!objects->names)
		objects->names =
			data_names_create(objects->heap, objects->sites, &input->trace->sideband,
					  dataset->binaries, NULL);
	pthread_mutex_unlock(&dataset->lock);
	return objects->names;
}

bool dataset_has(const struct dataset *dataset, unsigned capabilities)
{
	vec_for_each(event, &dataset->events)
		if (event_has(event, capabilities))
			return true;
	return false;
}

bool dataset_joins(const struct dataset *dataset, const struct event *event)
{
	return event_has(event, CAP_LEVELS) && dataset_has(dataset, CAP_CLOCK | CAP_STALLS);
}

bool dataset_is_rerun(const struct dataset *dataset, const struct event *event)
{
	return event->provenance == FROM_SIMULATOR && dataset_has(dataset, CAP_CLOCK | CAP_STALLS);
}

bool dataset_has_stall(const struct dataset *dataset)
{
	vec_for_each(event, &dataset->events)
		if (event_has(event, CAP_LEVELS) && !event_has(event, CAP_MODELLED_TIME))
			return false;
	return dataset->joined.len || dataset_models_time(dataset);
}

bool dataset_models_time(const struct dataset *dataset)
{
	vec_for_each(event, &dataset->events)
		if (!event_has(event, CAP_MODELLED_TIME) && !event_is_dummy(event))
			return false;
	return dataset_has(dataset, CAP_MODELLED_TIME) && !dataset_has(dataset, CAP_CLOCK);
}

const char *dataset_time_name(const struct dataset *dataset)
{
	return dataset_has(dataset, CAP_CLOCK) ? "CPU time" : "modelled CPU time";
}

bool dataset_has_time(const struct dataset *dataset)
{
	return dataset_models_time(dataset) || dataset_has(dataset, CAP_CLOCK | CAP_STALLS) ||
	       (dataset_has(dataset, CAP_CLOCK) && !dataset_has(dataset, CAP_LEVELS) &&
		!dataset_has(dataset, CAP_DATA_ADDRESS));
}

bool dataset_has_activities(const struct dataset *dataset)
{
	vec_for_each(event, &dataset->events)
		if (event->columns & BIT(COL_ACTIVITY))
			return true;
	return false;
}

bool dataset_counts_time(const struct dataset *dataset, const struct event *event)
{
	return dataset_has(dataset, CAP_CLOCK) ? event_has(event, CAP_CLOCK)
					       : dataset_has_time(dataset);
}

struct unsampled_time dataset_unsampled_time(const struct dataset *dataset)
{
	struct unsampled_time sum = { 0 };
	for (size_t i = 0; !dataset->filter && i < dataset->inputs.len; i++) {
		vec_for_each(row, &dataset->inputs.at[i].trace->sideband.unsampled) {
			sum.kernel += row->kernel;
			sum.other += row->other;
			if (__builtin_add_overflow(sum.page_faults, row->page_faults,
						   &sum.page_faults))
				sum.page_faults = VALUE_UNKNOWN;
		}
	}
	sum.other = dataset_models_time(dataset) ? sum.other : 0;
	return sum;
}

uint64_t dataset_time_without_samples(const struct dataset *dataset)
{
	struct unsampled_time time = dataset_unsampled_time(dataset);
	return time.kernel + time.other;
}

uint64_t dataset_losses(const struct dataset *dataset, enum loss_kind kind)
{
	uint64_t total = 0;
	vec_for_each(input, &dataset->inputs)
		total += sideband_losses(&input->trace->sideband, kind);
	return total;
}

uint64_t dataset_lost_samples(const struct dataset *dataset)
{
	return dataset_losses(dataset, LOSS_RING) + dataset_losses(dataset, LOSS_SAMPLES);
}
