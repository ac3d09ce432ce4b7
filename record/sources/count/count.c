#include "record/sources/count/count.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "decode/metric/readings.h"
#include "decode/metric/stat_document.h"
#include "fmt/trace/outcome.h"
#include "record/os/descriptors.h"
#include "record/os/timerfd.h"
#include "record/sources/count/counters.h"
#include "record/sources/count/describe.h"
#include "record/sources/count/exec_watch.h"
#include "record/sources/count/print_queue.h"
#include "record/sources/count/times.h"

enum { MAX_LISTINGS = 4 };

struct count_source {
	struct source source;
	const struct count_options *options;
	const struct target *target;
	struct source *sampler; /* or NULL */
	struct host host;
	struct count_plan plan;
	struct counters counters;
	struct exec_watch execs;
	struct notes remarks; /* for every reader of the trace */

	int timer;		 /* for the intervals */
	bool is_counting;	 /* the window has opened once */
	bool is_open;		 /* and is so now */
	uint64_t start, elapsed; /* the latter at the last reading */
	uint64_t unread;	 /* for how long it has been open since, until `open_since` */
	uint64_t open_since;
	struct cpu_times times_at_opening, times; /* the latter of the windows that have closed */
	size_t first_time;			  /* the counter that is duration_time */

	/* What the trace has too, but the sink does not keep. */
	struct sideband own;
	struct readings sums;
	int out; /* a copy, as memrec lets go of stdout once the command has it */
	struct print_queue *queue;
	bool has_printed;
};

/* Only the simulator runs something in the command's place. Counters would measure that. */
static bool is_simulated(const struct count_source *count)
{
	return count->source.argv;
}

static void print(struct count_source *count, const struct counts *counts, bool last,
		  struct notes *notes)
{
	const struct count_options *options = count->options;
	SCOPED(document_deinit) struct document document = { .continues = count->has_printed };
	stat_document_build(
		counts, count->plan.selection, count->plan.catalog,
		&(struct stat_document_options){ .for_people = options->format == FORMAT_TABLE },
		notes, &document);
	if (last)
		outcome_add_facts(&count->own, NULL, &document);
	else
		document.facts.len = 0;
	count->has_printed = true;
	if (options->silent)
		return;
	struct printer printer = { .fd = PRINTER_IN_MEMORY,
				   .text = *print_queue_text(count->queue) };
	if (document.continues && options->format == FORMAT_TABLE)
		buffer_putc(&printer.text, '\n');
	render_to(&document, options->format, text_options_for(count->out, options->color), notes,
		  &printer);
	*print_queue_text(count->queue) = printer.text;
}

/* JSON is one document, so it waits for the end. */
static bool prints_intervals(const struct count_options *options)
{
	return options->interval_ms && options->format != FORMAT_JSON;
}

static void print_interval(struct count_source *count)
{
	SCOPED(counts_deinit) struct counts counts = { 0 };
	SCOPED(notes_deinit) struct notes notes = { 0 };
	readings_describe(&count->sums, &counts);
	readings_sum(&count->sums, count->sums.ends.len - 1, &counts);
	print(count, &counts, false, &notes);
}

static void note_starved(const struct count_source *count, const struct count_set *whole,
			 struct notes *notes)
{
	vec_for_each(event, &whole->counts)
		if (event->state == COUNT_NOT_COUNTED && event->coverage == 0)
			notes_add(notes,
				  "some events never got a counter: count fewer, or for longer%s",
				  count->plan.watchdog ? ", or free the watchdog's with `sysctl "
							 "kernel.nmi_watchdog=0`"
						       : "");
}

static void print_result(struct count_source *count, struct notes *notes)
{
	SCOPED(counts_deinit) struct counts counts = { 0 };
	readings_describe(&count->sums, &counts);
	if (prints_intervals(count->options))
		readings_sum(&count->sums, WHOLE_RUN, &counts);
	else
		readings_sum_all(&count->sums, &counts);
	note_starved(count, vec_last(&counts.sets), notes);
	/* JSON has these as its warnings. */
	SCOPED(notes_deinit) struct notes all = { 0 };
	notes_add_all(&all, notes);
	vec_for_each(row, &count->own.outcomes)
		if (outcome_is_gap(row))
			notes_add(&all, "%s", row->text);
	print(count, &counts, true, &all);
}

static void add_time(struct count_source *count, enum time_event event, uint64_t time,
		     uint64_t value)
{
	uint64_t span = event == TIME_DURATION ? value : count->elapsed;
	vec_push(&count->own.readings,
		 (struct counter_reading){ .time = time,
					   .counter = count->first_time + event,
					   .cpu = VALUE_UNKNOWN,
					   .value = value,
					   .enabled = span,
					   .running = span });
}

/* The readings are partial from the one just taken on. */
static struct error *look_for_privileged_execs(struct count_source *count, struct sink *sink)
{
	struct error *err = exec_watch_drain(&count->execs);
	SCOPED(free_ptr) char *dropped = privileged_execs_explain(&count->execs.privileged);
	if (dropped && !outcome_has(&count->own, OUTCOME_PARTIAL_COUNT))
		outcome_add(sink_outcome(sink),
			    (struct outcome){ OUTCOME_PARTIAL_COUNT, count->elapsed, dropped });
	outcome_copy(sink_outcome(sink), &count->own);
	return err;
}

static void account_open_time(struct count_source *count)
{
	uint64_t now = monotonic_ns();
	count->unread += count->is_open ? MAX(now - count->open_since, 1) : 0;
	count->open_since = now;
}

static void pause_counting(struct count_source *count, bool command_runs)
{
	counters_stop(&count->counters);
	account_open_time(count);
	count->is_open = false;
	struct cpu_times start = count->times_at_opening;
	struct cpu_times end = times_read(count->target, command_runs);
	count->times.known &=
		start.known && end.known && end.user >= start.user && end.system >= start.system;
	count->times.user += end.user - start.user;
	count->times.system += end.system - start.system;
}

/* Whether an interval that ends now has anything in it. */
static bool has_unread(const struct count_source *count)
{
	return count->is_open || count->unread;
}

/* The duration is that of the windows, so that rates are theirs too. */
static struct error *take_readings(struct count_source *count, bool last, struct sink *sink)
{
	struct error *err = NULL;
	if (has_unread(count)) {
		account_open_time(count);
		count->elapsed = MAX(count->open_since - count->start, count->elapsed + 1);
		err = counters_read(&count->counters, count->elapsed, &count->own);
		add_time(count, TIME_DURATION, count->elapsed, count->unread);
		count->unread = 0;
	}
	if (last && count->times.known) {
		add_time(count, TIME_USER, VALUE_UNKNOWN, count->times.user);
		add_time(count, TIME_SYSTEM, VALUE_UNKNOWN, count->times.system);
	}
	vec_for_each(reading, &count->own.readings) {
		vec_push(&sink_sideband(sink)->readings, *reading);
		readings_add_reading(&count->sums, reading);
	}
	count->own.readings.len = 0;
	return error_first(err, look_for_privileged_execs(count, sink));
}

static void describe(struct count_source *count, struct sink *sink)
{
	bool own_clock = count->sampler && count->sampler->has_own_clock;
	struct sideband *both[] = { &count->own, sink_sideband(sink) };
	for (size_t i = 0; i < ARRAY_LEN(both); i++)
		describe_counting(&count->plan, own_clock ? VALUE_UNKNOWN : count->start, both[i]);
}

static struct error *resume_counting(struct count_source *count, bool command_runs,
				     struct sink *sink)
{
	count->times_at_opening = times_read(count->target, command_runs);
	TRY(counters_start(&count->counters, command_runs));
	count->open_since = monotonic_ns();
	count->is_open = true;
	if (count->is_counting)
		return NULL;
	count->is_counting = count->times.known = true;
	count->start = count->open_since;
	describe(count, sink);
	return timerfd_set(count->timer, count->options->interval_ms, true);
}

static struct error *discard_counts(struct count_source *count, struct sink *sink)
{
	struct error *err = take_readings(count, false, sink);
	sink_show_samples(sink);
	readings_deinit(&count->sums);
	readings_init(&count->sums, &count->own);
	count->times = (struct cpu_times){ .known = true };
	return err;
}

/* The counters run only while the sampler does, and so do not count its switching. */
static struct error *set_window(struct source *source, enum window_change change, struct sink *sink)
{
	struct count_source *count = (struct count_source *)source;
	if (change == WINDOW_CLOSES)
		pause_counting(count, true);
	struct error *err =
		count->sampler ? count->sampler->set_window(count->sampler, change, sink) : NULL;
	return error_first(err, change == WINDOW_OPENS	    ? resume_counting(count, true, sink)
				: change == WINDOW_DISCARDS ? discard_counts(count, sink)
							    : NULL);
}

/* A thread that starts meanwhile may or may not have inherited counters, and giving it its own
 * could count it twice. So all are opened again. */
static struct error *open_on_tasks(struct count_source *count, u64_vec *tids)
{
	for (int listing = 0;; listing++) {
		SCOPED(u64_vec_deinit) u64_vec now = { 0 };
		vec_for_each(pid, &count->target->pids)
			proc_list_threads(*pid, &now);
		vec_append(&now, &count->target->tids);
		u64_vec_sort_unique(&now);
		bool fresh = false;
		vec_for_each(tid, &now)
			fresh |= !u64_vec_has(tids, *tid);
		if (fresh && listing == MAX_LISTINGS)
			notes_add(&count->remarks,
				  "threads kept starting while memrec attached, so "
				  "a few may not be counted");
		if (!fresh || listing == MAX_LISTINGS)
			break;
		counters_close(&count->counters);
		count->counters.tasks = now.len;
		tids->len = 0;
		vec_for_each(tid, &now) {
			vec_push(tids, *tid);
			TRY(counters_add_task(&count->counters, (pid_t)*tid, &count->remarks));
		}
	}
	return NULL;
}

static struct error *open_counters(struct count_source *count, pid_t child, int epoll)
{
	SCOPED(fd_vec_close) fd_vec reserve UNUSED = descriptors_reserve();
	const struct target *target = count->target;
	SCOPED(u64_vec_deinit) u64_vec tids = { 0 };
	TRY(target_attaches(target) ? open_on_tasks(count, &tids)
				    : counters_add_task(&count->counters, child, &count->remarks));
	TRY(counters_add_cpus(&count->counters, &count->remarks));
	if (target_is_command(target))
		vec_push(&tids, child);
	vec_for_each(tid, &tids)
		exec_watch_add(&count->execs, (pid_t)*tid, !target->tids.len,
			       &count->plan.host.cpus, epoll);
	return NULL;
}

static void see_samples(void *sums, const struct batch *batch, size_t first)
{
	readings_add_samples(sums, batch, first);
}

/* The sink still holds the machine and the events, as nothing has been handed over yet. */
static void announce(struct count_source *count, struct sink *sink)
{
	struct sideband *pending = sink_sideband(sink), *own = &count->own;
	own->machine.arch = sideband_keep(own, pending->machine.arch);
	own->machine.recorder = sideband_keep(own, pending->machine.recorder);
	vec_for_each(event, &pending->events)
		vec_push(&own->events, (struct event){ .name = sideband_keep(own, event->name),
						       .pmu = sideband_keep(own, event->pmu),
						       .columns = event->columns });
	describe_counters(&count->plan, own);
	count->first_time = describe_counters(&count->plan, pending);
	sink_add_remarks(sink, &count->remarks, 0);
	sink_watch(sink, (struct sink_watcher){ see_samples, .context = &count->sums });
}

static struct error *start(struct source *source, pid_t child, int epoll, struct sink *sink)
{
	struct count_source *count = (struct count_source *)source;
	struct source *sampler = count->sampler;
	if (sampler)
		TRY(sampler->start(sampler, child, epoll, sink));
	TRY(timerfd_open(epoll, &count->timer));
	if (!is_simulated(count))
		TRY(open_counters(count, child, epoll));
	announce(count, sink);
	return is_simulated(count) || count->target->delay_ms ? NULL
							      : resume_counting(count, false, sink);
}

static struct error *drain(struct source *source, struct sink *sink)
{
	struct count_source *count = (struct count_source *)source;
	bool interval_ends = timerfd_take(count->timer) && has_unread(count);
	struct error *err = exec_watch_drain(&count->execs);
	if (interval_ends)
		err = error_first(err, take_readings(count, false, sink));
	/* After the reading, so that the interval has all its samples. */
	if (count->sampler)
		err = error_first(err, count->sampler->drain(count->sampler, sink));
	source->is_starting = count->sampler && count->sampler->is_starting;
	if (interval_ends && prints_intervals(count->options)) {
		sink_show_samples(sink);
		print_interval(count);
	}
	return error_first(err, print_queue_tick(count->queue));
}

static struct error *finish(struct source *source, int status, struct sink *sink,
			    struct notes *notes)
{
	struct count_source *count = (struct count_source *)source;
	struct error *err = NULL;
	if (count->is_open)
		pause_counting(count, false);
	bool interval_ends = has_unread(count);
	if (count->is_counting) {
		err = take_readings(count, true, sink);
		counters_explain(&count->counters, notes);
		if (count->execs.tasks.is_blind || count->execs.privileged.has_losses)
			notes_add(notes, "memrec could not follow every exec, so it cannot tell "
					 "whether a privileged program dropped out of the counts");
	} else {
		describe(count, sink);
	}
	if (count->sampler)
		err = error_first(err, count->sampler->finish(count->sampler, status, sink, notes));
	source->is_starting = count->sampler && count->sampler->is_starting;
	outcome_copy(sink_outcome(sink), &count->own);
	sink_show_samples(sink);
	readings_close(&count->sums);
	notes_add_all(notes, &count->remarks);
	if (interval_ends && prints_intervals(count->options))
		print_interval(count);
	print_result(count, notes);
	return error_first(err, print_queue_flush(count->queue, source->stop));
}

static void destroy(struct source *source)
{
	struct count_source *count = (struct count_source *)source;
	source_destroy(&count->sampler);
	counters_close(&count->counters);
	exec_watch_deinit(&count->execs);
	close_fd(&count->timer);
	print_queue_destroy(count->queue);
	close_fd(&count->out);
	readings_deinit(&count->sums);
	sideband_deinit(&count->own);
	notes_deinit(&count->remarks);
	count_plan_deinit(&count->plan);
	free(count);
}

struct error *count_source_create(const struct count_options *options,
				  const struct machine_options *machine,
				  const struct target *target, struct notes *notes,
				  str_vec *latencies, struct source **out)
{
	struct count_source *count = xcalloc(1, sizeof(*count));
	count->source = (struct source){ .start = start,
					 .drain = drain,
					 .set_window = set_window,
					 .finish = finish,
					 .destroy = destroy };
	count->options = options;
	count->target = target;
	count->host = host_read(machine);
	count->timer = count->out = -1;
	count->counters =
		(struct counters){ &count->plan, &count->host, .open_event = kernel_event_open };
	exec_watch_init(&count->execs);
	readings_init(&count->sums, &count->own);
	*out = &count->source;

	count->out = fcntl(options->to_stderr ? STDERR_FILENO : STDOUT_FILENO, F_DUPFD_CLOEXEC,
			   STDERR_FILENO + 1);
	if (count->out < 0)
		return error_system(errno, "cannot keep stdout for the counts");
	count->queue = print_queue_create(count->out);
	TRY(count_plan_make(options, machine, target, notes, &count->plan));
	notes_add_all(&count->remarks, &count->plan.absences);
	TRY(count_plan_probe(&count->plan, &count->host, kernel_event_open, &count->remarks));
	count->counters.exec_drops = privilege_drops_events(target, &count->remarks);
	count_plan_latencies(&count->plan, latencies);
	return NULL;
}

void count_source_wrap(struct source *source, struct source **sampler, struct notes *notes)
{
	struct count_source *count = (struct count_source *)source;
	count->sampler = *sampler;
	*sampler = NULL;
	if (count->sampler) {
		source->argv = count->sampler->argv;
		source->envp = count->sampler->envp;
		memcpy(source->passed_fds, count->sampler->passed_fds, sizeof(source->passed_fds));
		source->is_starting = count->sampler->is_starting;
		source->window = count->sampler->window;
	}
	if (is_simulated(count))
		notes_add(&count->remarks,
			  "nothing is counted, as the counters would measure Valgrind and not the "
			  "command: count in a run of its own, with --stat");
	vec_for_each(group, &count->plan.groups)
		if (group->system && group->members.len && !count->target->all_cpus)
			notes_add(&count->remarks, "system PMUs count all that happens on the "
						   "machine, whoever causes it");
	notes_add_all(notes, &count->remarks);
}
