#include "record/sources/uprobe/uprobe_feed.h"

#include <inttypes.h>

#include "base/file.h"
#include "base/human.h"
#include "decode/binary/mapped_file.h"
#include "record/core/command_files.h"
#include "record/sources/uprobe/hit_queue.h"

#define OTHER_WAYS "use the simulator, or MEMREC_ALLOC() and MEMREC_FREE() from <memrec.h>"

struct uprobe_feed {
	struct heap_feed feed;
	const struct watch_options *options;
	const struct target *target;
	struct watch_finder *finder;
	struct tracefs tracefs;
	struct probe_events events;
	struct hit_queue *queue;
	struct rowmap files;   /* the device and inode of each that has been looked at */
	struct sideband shown; /* mappings and tasks, since the last drain */
	uint64_t started;
	struct probe_cost *cost;
	bool has_failed;
	struct notes notes;
};

static struct error *open_tracefs(struct uprobe_feed *uprobes)
{
	if (uprobes->tracefs.folder >= 0)
		return NULL;
	TRY(probes_check_machine());
	return tracefs_open(&uprobes->tracefs);
}

/* The shim stands in for a library's malloc(), and the kernel tells of mappings. What a function
 * stores through a pointer is not among the registers. */
static void choose_watches(const struct uprobe_feed *uprobes, const watch_vec *found,
			   watch_vec *out)
{
	bool has_shim = false;
	vec_for_each(watch, found)
		has_shim |= watch->is_shimmed && !target_attaches(uprobes->target);
	vec_for_each(watch, found)
		if (watch->action == WATCH_CARVE || watch->action == WATCH_UNCARVE ||
		    (!has_shim && watch->action != WATCH_MAP && watch->action != WATCH_ALLOC_INTO))
			vec_push(out, *watch);
}

static struct error *place_probes(struct uprobe_feed *uprobes, int file, const watch_vec *watches)
{
	struct probe_set set;
	TRY(open_tracefs(uprobes));
	TRY(probe_set_define(&uprobes->tracefs, file, watches,
			     hit_queue_add_watches(uprobes->queue, watches), &set));
	struct error *err = probe_events_add_set(&uprobes->events, set);
	uprobes->has_failed |= err != NULL;
	/* On whole CPUs such time is mostly others'. */
	uprobes->cost->has_probes = !err && !target_is_per_cpu(uprobes->target);
	return err;
}

/* Returns whether it now has probes that it lacked. */
static bool probe_file(struct uprobe_feed *uprobes, int file, const char *path)
{
	struct stat status, named;
	size_t known = uprobes->files.len;
	if (uprobes->has_failed || fstat(file, &status) < 0 ||
	    rowmap_intern(&uprobes->files,
			  (uint64_t[]){ mapped_file_device(&status), status.st_ino }) < known)
		return false;
	/* Its own path leads to a debug file beside it. */
	SCOPED(free_ptr) char *by_number = xasprintf("/proc/self/fd/%d", file);
	bool is_there = stat(path, &named) == 0 && file_is_same(&status, &named);
	const watch_vec *found = watch_finder_find(uprobes->finder, is_there ? path : by_number);
	SCOPED(vec_release) watch_vec watches = { 0 };
	choose_watches(uprobes, found, &watches);
	struct error *err = watches.len ? place_probes(uprobes, file, &watches) : NULL;
	if (err)
		notes_add(&uprobes->notes,
			  "the allocator in %s was not watched, as %s: " OTHER_WAYS,
			  path_base(path), err->message);
	error_free(err);
	return watches.len && !err;
}

static bool probe_mapped(struct uprobe_feed *uprobes, const struct mapping *mapping)
{
	if (!(mapping->flags & MAPPING_EXEC) || mapping->flags & MAPPING_KERNEL ||
	    *mapping->path != '/' ||
	    rowmap_get(&uprobes->files, (uint64_t[]){ mapping->device, mapping->inode }))
		return false;
	struct stat status;
	SCOPED(close_fd)
	int file = mapped_file_open(&(struct mount_roots){ 0 }, mapping, uprobes->started, &status);
	return file >= 0 && probe_file(uprobes, file, mapping->path);
}

static void probe_command(struct uprobe_feed *uprobes)
{
	SCOPED(strset_deinit) struct strset paths = { 0 };
	command_list_programs(&uprobes->target->command, &paths);
	for (size_t i = watch_options_any(uprobes->options) ? paths.strings.len : 0; i--;)
		command_list_libraries(paths.strings.at[i], &paths);
	vec_for_each(path, &paths.strings) {
		SCOPED(close_fd) int file = -1;
		error_free(file_open_regular(*path, &file));
		probe_file(uprobes, file, *path);
	}
}

static void probe_process(struct uprobe_feed *uprobes, uint64_t pid)
{
	SCOPED(sideband_deinit) struct sideband process = { 0 };
	proc_describe(pid, &process);
	vec_for_each(mapping, &process.mappings)
		probe_mapped(uprobes, mapping);
}

static void see_mapping(void *context, const struct mapping *mapping)
{
	struct sideband *shown = &((struct uprobe_feed *)context)->shown;
	if (!(mapping->flags & MAPPING_EXEC) || !mapping->time)
		return;
	vec_push(&shown->mappings, *mapping);
	vec_last(&shown->mappings)->path = sideband_keep(shown, mapping->path ?: "");
}

static void see_task(void *context, const struct task *task)
{
	vec_push(&((struct uprobe_feed *)context)->shown.tasks, *task);
}

static struct error *start(struct heap_feed *feed, pid_t child, int epoll, struct sink *sink)
{
	struct uprobe_feed *uprobes = (struct uprobe_feed *)feed;
	uprobes->started = monotonic_ns();
	uprobes->cost = sink_probe_cost(sink);
	probe_events_init(&uprobes->events, epoll);
	uprobes->queue = hit_queue_create(&uprobes->events, sink);
	sink_watch(sink, (struct sink_watcher){ NULL, see_mapping, uprobes, see_task });
	vec_for_each(pid, &uprobes->target->processes)
		probe_events_add_process(&uprobes->events, *pid);
	vec_for_each(pid, &uprobes->target->processes)
		probe_process(uprobes, *pid);
	if (!target_attaches(uprobes->target)) {
		probe_events_add_process(&uprobes->events, child);
		probe_command(uprobes);
	}
	return NULL;
}

/* With -a the records are of other processes too, which are left alone. */
static void follow_processes(struct uprobe_feed *uprobes)
{
	struct probe_events *events = &uprobes->events;
	struct sideband *shown = &uprobes->shown;
	vec_radix_sort(&shown->tasks);
	vec_for_each(task, &shown->tasks)
		if (task->change == TASK_FORK && task->pid != task->parent_pid &&
		    probe_events_has_process(events, task->parent_pid) &&
		    !probe_events_has_process(events, task->pid))
			probe_events_add_process(events, task->pid);
	vec_for_each(mapping, &shown->mappings)
		if (probe_events_has_process(events, mapping->pid) &&
		    probe_mapped(uprobes, mapping))
			notes_add(&uprobes->notes,
				  "%s is not on the command line, so its allocator was watched "
				  "only from "
				  "%" PRIu64 " ms after it was first loaded",
				  path_base(mapping->path),
				  (monotonic_ns() - mapping->time) / 1000000 + 1);
	vec_for_each(task, &shown->tasks)
		if (task->change == TASK_EXIT)
			probe_events_drop_if_ended(events, task->pid, task->tid);
	sideband_deinit(shown);
}

static void drain(struct heap_feed *feed, uint64_t until, struct backlog *backlog,
		  struct sink *sink UNUSED)
{
	struct uprobe_feed *uprobes = (struct uprobe_feed *)feed;
	hit_queue_drain(uprobes->queue, until, backlog);
	bool had_failed = uprobes->has_failed;
	follow_processes(uprobes);
	if (uprobes->has_failed && !had_failed) {
		hit_queue_drain(uprobes->queue, UINT64_MAX, backlog);
		backlog_end_all(backlog, monotonic_ns());
	}
}

static bool is_active(const struct heap_feed *feed UNUSED)
{
	return true;
}

static void explain(const struct heap_feed *feed, struct notes *notes)
{
	const struct uprobe_feed *uprobes = (const struct uprobe_feed *)feed;
	struct hit_totals totals = hit_queue_totals(uprobes->queue);
	watch_finder_explain(uprobes->finder, notes);
	notes_add_all(notes, &uprobes->notes);
	if (totals.hits)
		notes_add(notes,
			  "uprobes stopped the program %s times, for some microseconds each, and "
			  "disturbed its caches",
			  human_count(totals.hits).text);
	if (uprobes->cost->left_out)
		notes_add(notes,
			  "the timer left out %.3f s that the kernel spent on uprobes, or on "
			  "interrupts",
			  (double)uprobes->cost->left_out / 1e9);
	if (totals.unfinished)
		notes_add(
			notes,
			"calls of an allocator that were not seen to return, so that their blocks "
			"are missing: %" PRIu64,
			totals.unfinished);
	if (totals.gaps)
		notes_add(notes,
			  "memrec fell behind the uprobes %" PRIu64 " time%s, and the blocks that "
			  "lived then lost their sites",
			  totals.gaps, plural(totals.gaps));
}

static void destroy(struct heap_feed *feed)
{
	struct uprobe_feed *uprobes = (struct uprobe_feed *)feed;
	hit_queue_destroy(uprobes->queue);
	probe_events_deinit(&uprobes->events);
	tracefs_close(&uprobes->tracefs);
	watch_finder_destroy(uprobes->finder);
	rowmap_deinit(&uprobes->files);
	sideband_deinit(&uprobes->shown);
	notes_deinit(&uprobes->notes);
	free(uprobes);
}

struct error *uprobe_feed_create(const struct watch_options *options, const struct target *target,
				 struct heap_feed **out)
{
	struct uprobe_feed *uprobes = xcalloc(1, sizeof(*uprobes));
	*uprobes = (struct uprobe_feed){ { start, is_active, drain, explain, destroy },
					 options,
					 target,
					 watch_finder_create(options),
					 .tracefs = TRACEFS_NONE };
	rowmap_init(&uprobes->files, 2, 0);
	*out = &uprobes->feed;
	struct error *err = watch_options_any(options) ? open_tracefs(uprobes) : NULL;
	if (!err)
		return NULL;
	struct error *told = error_new(
		ERR_USAGE, "--alloc-fn works natively through uprobes, and %s: " OTHER_WAYS,
		err->message);
	error_free(err);
	return told;
}
