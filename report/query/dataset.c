#include "report/query/dataset.h"

#include <fcntl.h>
#include <sys/resource.h>

#include "base/file.h"
#include "base/human.h"
#include "base/parallel.h"
#include "decode/symbol/heap_site.h"
#include "decode/symbol/thread_stack.h"
#include "decode/type/type_set.h"

enum { MOST_JOBS = 256, USUAL_QUANTUM = 100000000 };

static size_t merge_event(struct dataset *dataset, const struct event *event)
{
	vec_for_each(known, &dataset->events) {
		if (str_eq(known->name, event->name) && known->provenance == event->provenance) {
			if (!str_eq(known->model, event->model))
				notes_add(dataset->notes,
					  "the files were simulated with different models");
			known->columns |= event->columns;
			known->min_latency = MAX(known->min_latency, event->min_latency);
			return known - dataset->events.at;
		}
	}
	vec_push(&dataset->events, *event);
	return dataset->events.len - 1;
}

static struct error *add_input(struct dataset *dataset, const char *path)
{
	struct input input = { 0 };
	TRY(trace_open(path,
		       (struct trace_options){ .notes = dataset->notes, .jobs = dataset->jobs },
		       &input.trace));
	const struct sideband *sideband = &input.trace->sideband;
	input.timeline = timeline_create(sideband, dataset->binaries);
	vec_for_each(event, &sideband->events)
		vec_push(&input.event_ids, merge_event(dataset, event));
	vec_for_each(remark, &sideband->remarks)
		notes_add(dataset->notes, "when it was recorded: %s", remark->text);
	vec_push(&dataset->inputs, input);
	return NULL;
}

/* Each input keeps a descriptor or more, and a fleet has more files than the usual soft limit. */
static void allow_many_files(void)
{
	struct rlimit limit;
	if (getrlimit(RLIMIT_NOFILE, &limit) == 0)
		setrlimit(RLIMIT_NOFILE, &(struct rlimit){ limit.rlim_max, limit.rlim_max });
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

struct error *dataset_open(const str_vec *paths, const struct dataset_options *options,
			   struct notes *notes, struct dataset **out)
{
	struct dataset *dataset = xcalloc(1, sizeof(*dataset));
	pthread_mutex_init(&dataset->lock, NULL);
	dataset->notes = notes;
	dataset->jobs = options->jobs ? options->jobs : parallel_cpus();
	dataset->jobs = MIN(dataset->jobs, MOST_JOBS);
	dataset->time_quantum = options->time_quantum ? options->time_quantum : USUAL_QUANTUM;
	allow_many_files();
	dataset->binaries = binary_set_create(&options->search, notes);
	dataset->types = type_set_create(dataset->binaries, notes);
	vec_for_each(path, paths) {
		struct error *err =
			check_room(dataset->inputs.len, paths->len) ?: add_input(dataset, *path);
		if (err) {
			dataset_close(dataset);
			return err;
		}
	}
	*out = dataset;
	return NULL;
}

void dataset_close(struct dataset *dataset)
{
	if (!dataset)
		return;
	vec_for_each(input, &dataset->inputs) {
		thread_stacks_destroy(input->objects.stacks);
		heap_sites_destroy(input->objects.sites);
		heap_destroy(input->objects.heap);
		timeline_destroy(input->timeline);
	}
	type_set_destroy(dataset->types);
	binary_set_destroy(dataset->binaries);
	vec_for_each(input, &dataset->inputs) {
		trace_close(input->trace);
		vec_deinit(&input->event_ids);
	}
	vec_deinit(&dataset->inputs);
	vec_deinit(&dataset->events);
	strset_deinit(&dataset->names);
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

const struct objects *dataset_objects(struct dataset *dataset, const struct input *input)
{
	struct objects *objects = &dataset->inputs.at[input - dataset->inputs.at].objects;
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
		heap_index(objects->heap);
		if (input->trace->allocation_parts)
			objects->sites = heap_sites_create(objects->heap, sideband, input->timeline,
							   dataset->binaries);
		objects->stacks = thread_stacks_create(sideband, input->timeline);
	}
	pthread_mutex_unlock(&dataset->lock);
	return objects;
}

uint64_t dataset_losses(const struct dataset *dataset, enum loss_kind kind)
{
	uint64_t total = 0;
	vec_for_each(input, &dataset->inputs)
		total += sideband_losses(&input->trace->sideband, kind);
	return total;
}
