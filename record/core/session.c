#include "record/core/session.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/wait.h>

#include "base/file.h"
#include "decode/save_names.h"
#include "fmt/open.h"
#include "fmt/trace/outcome.h"
#include "fmt/trace/windows.h"
#include "record/core/child.h"
#include "record/core/command_files.h"
#include "record/core/kept_binaries.h"
#include "record/core/trace_file.h"
#include "record/core/window_control.h"
#include "record/os/machine.h"
#include "record/os/orphans.h"

/* A source need not wake us for a few samples, so we also look this often. */
enum { TICK_MS = 100 };
/* What the command killed as it ended, or told to end, needs a moment to do so. */
enum { ORPHAN_GRACE_MS = 100 };
enum { RECORDER_FAILED = W_EXITCODE(EXIT_RECORDER_FAILED, 0) };

struct session {
	const struct target *target;
	struct source *source;
	struct trace_file output;
	struct child child;
	u64_vec inherited; /* see record/os/orphans.h */
	struct kept_binaries *kept;
	struct sink *sink;
	struct window_control window;
	struct link *link;
	int spool; /* a copy of what went to a pipe, or -1 */
	int epoll; /* the signals, and what the source adds */
	bool saves_symbols, begun, published;
	bool is_over; /* the target has ended, or the window for good */
	bool ended_command;
	struct error *failure; /* the first since the command started */
};

static void session_deinit(struct session *session)
{
	sink_destroy(session->sink);
	window_control_deinit(&session->window);
	kept_binaries_destroy(session->kept);
	child_deinit(&session->child);
	vec_deinit(&session->inherited);
	trace_file_deinit(&session->output);
	close_fd(&session->spool);
	close_fd(&session->epoll);
}

/* True if there was no error. */
static bool carry_on(struct session *session, struct error *err)
{
	session->failure = error_first(session->failure, err);
	return !err;
}

/* Otherwise a command only says for how long to record. */
static bool records_command(const struct target *target)
{
	return target->command.len && !target_attaches(target);
}

/* A command that accompanies -p or --tid only says for how long to record, so it ends with them. */
static void watch_for_end(struct session *session)
{
	const char *cause = session->window.ended_by;
	if (session->is_over || !(cause || target_has_ended(session->target)))
		return;
	session->is_over = true;
	if (!session->child.now.pid)
		return;
	if (records_command(session->target)) {
		SCOPED(free_ptr)
		char *text = xasprintf("%s has ended the recording: sending SIGTERM to the command "
				       "(PID %d), and waiting for it",
				       cause, session->child.now.pid);
		session->window.tell(text);
	}
	kill(session->child.now.pid, SIGTERM);
	session->ended_command = true;
}

static bool goes_on(const struct session *session)
{
	if (session->child.now.program)
		return session->child.now.pid;
	bool reader_left = session->failure && session->failure->errnum == EPIPE;
	return !session->child.interrupted && !session->is_over && !reader_left &&
	       !sink_is_broken(session->sink);
}

/* A shell passes a signal on as a status. */
static int final_status(const struct session *session)
{
	int status = session->child.now.status;
	bool obeyed = (WIFSIGNALED(status) && WTERMSIG(status) == SIGTERM) ||
		      status == W_EXITCODE(128 + SIGTERM, 0);
	return session->ended_command && obeyed ? 0 : status;
}

/* An earlier trace is replaced only when there is something to replace it with. */
static void publish_once_begun(struct session *session)
{
	if (session->begun || session->source->is_starting)
		return;
	session->begun = true;
	session->published = carry_on(session, trace_file_publish(&session->output));
}

/* A reader that stalls must not keep signals from the command. */
static bool is_told_to_end(void *context)
{
	struct session *session = context;
	child_take_signals(&session->child);
	return session->child.interrupted;
}

static void obey_program(void *context, bool opens)
{
	struct session *session = context;
	carry_on(session, window_control_ask(&session->window, opens ? WINDOW_START : WINDOW_STOP));
}

static void take_turn(struct session *session, int most_ms)
{
	struct source *source = session->source;
	sink_tick(session->sink);
	struct epoll_event ready[64];
	epoll_wait(session->epoll, ready, ARRAY_LEN(ready),
		   window_control_patience(&session->window, most_ms));
	carry_on(session, source->drain(source, session->sink));
	child_take_signals(&session->child);
	publish_once_begun(session);
	link_serve(session->link, obey_program, session);
	carry_on(session, window_control_tick(&session->window));
	watch_for_end(session);
}

/* A wrapper such as `sh -c` dies of SIGTERM without passing it on. */
static void end_orphans(struct session *session)
{
	SCOPED(u64_vec_deinit) u64_vec told = { 0 };
	while (!session->child.interrupted && orphans_remain(&session->inherited)) {
		orphans_terminate(&session->inherited, &told);
		take_turn(session, TICK_MS);
	}
}

static void follow(struct session *session)
{
	while (goes_on(session))
		take_turn(session, TICK_MS);
	if (!records_command(session->target))
		return;
	if (session->ended_command)
		end_orphans(session);
	for (uint64_t start = monotonic_ns(), waited = 0;
	     waited < ORPHAN_GRACE_MS && orphans_remain(&session->inherited);
	     waited = (monotonic_ns() - start) / 1000000)
		take_turn(session, (int)(ORPHAN_GRACE_MS - waited));
	orphans_report(&session->inherited, sink_outcome(session->sink));
}

/* Reads back what has been written, so that recording need not remember any address. */
static struct error *save_symbols(struct session *session, int written)
{
	int fd = fcntl(written, F_DUPFD_CLOEXEC, 0);
	if (fd < 0)
		return error_system(errno, "cannot read the trace back");
	struct trace *trace = NULL;
	/* Without notes: the trace has no end yet, and memrep will tell of missing binaries. */
	TRY(trace_open_fd(fd, session->output.path, (struct trace_options){ 0 }, &trace));
	struct error *err =
		symbols_save(trace, kept_binaries_set(session->kept), sink_sideband(session->sink));
	trace_close(trace);
	return err;
}

static struct outcome ending(const struct session *session, int status)
{
	if (!records_command(session->target))
		return (struct outcome){ .kind = OUTCOME_DETACHED };
	if (session->ended_command && !status)
		return (struct outcome){ .kind = OUTCOME_DETACHED, .value = DETACHED_COMMAND };
	if (WIFSIGNALED(status))
		return (struct outcome){ OUTCOME_KILLED, WTERMSIG(status),
					 sigabbrev_np(WTERMSIG(status)) };
	return (struct outcome){ .kind = OUTCOME_EXITED, .value = WEXITSTATUS(status) };
}

/* Stores the notes from `first_note` on. */
static struct error *finish_trace(struct session *session, struct notes *notes, size_t first_note,
				  struct sink_totals *totals)
{
	struct sideband *outcome = sink_outcome(session->sink);
	if (session->failure && !outcome_has(outcome, OUTCOME_SIMULATOR_FAILED))
		outcome_add_gap(outcome, OUTCOME_RECORDER_FAILED, "memrec failed: %s",
				session->failure->message);
	TRY(sink_flush(session->sink));
	kept_binaries_finish(session->kept, sink_sideband(session->sink));
	int written = session->output.regular ? session->output.fd : session->spool;
	if (session->saves_symbols && (session->output.regular || sink_has_copy(session->sink)))
		carry_on(session,
			 error_wrap(save_symbols(session, written), "cannot save the symbols"));
	else if (session->saves_symbols && session->output.piped)
		notes_add(
			notes,
			"no symbols were appended, because %s could not hold a copy of the trace: "
			"memrep will need the binaries",
			file_temp_dir());
	sink_add_remarks(session->sink, notes, first_note);
	TRY(sink_finish(session->sink, totals));
	return file_check_written(session->output.fd, "the last part");
}

static struct child_program program_of(const struct source *source, const struct target *target)
{
	return (struct child_program){ source->argv ?: (char *const *)target->command.at,
				       source->envp, source->passed_fds };
}

static struct error *fork_command(struct session *session, const struct source *second)
{
	struct child_program first = program_of(session->source, session->target);
	struct child_program next = second ? program_of(second, session->target) : first;
	if (!session->source->window) {
		link_set_mark(session->link);
		if (command_has_section(&session->target->command, MEMREC_SECTION_))
			first.envp = link_environment(session->link, first.envp);
	}
	TRY(child_fork(&session->child, &first, second ? &next : NULL));
	if (second)
		orphans_exempt(&session->inherited, session->child.next.pid);
	return NULL;
}

/* A recording is of use without it, so its failure is only a note. */
static void open_link(struct session *session, struct notes *notes)
{
	struct error *err =
		session->source->window ? NULL : link_listen(session->link, session->epoll);
	if (err)
		notes_add(notes, "%s", err->message);
	else
		vec_for_each(pid, &session->target->processes)
			link_attach(session->link, *pid, notes);
	error_free(err);
}

static struct error *prepare(struct session *session, const struct session_options *options,
			     const struct source *second)
{
	const struct target *target = session->target;
	struct source *source = session->source;
	TRY(trace_file_open(&session->output, options->output));
	if (records_command(target))
		orphans_adopt(&session->inherited);
	TRY(target->command.len ? fork_command(session, second)
				: child_do_without(&session->child));
	file_raise_open_limit(); /* the command, which is already forked, keeps its own */
	session->epoll = epoll_create1(EPOLL_CLOEXEC);
	if (session->epoll < 0 || epoll_ctl(session->epoll, EPOLL_CTL_ADD, session->child.signals,
					    &(struct epoll_event){ .events = EPOLLIN }) < 0)
		return error_system(errno, "cannot watch for signals");
	TRY(window_control_init(&session->window, target, options->tell, session->epoll));
	session->kept = kept_binaries_create(session->saves_symbols);
	source->stop = (struct stop_check){ is_told_to_end, session };
	if (session->output.piped && session->saves_symbols)
		error_free(file_create_temp(&session->spool));
	session->sink =
		sink_create(session->output.fd, session->spool, session->kept,
			    session->output.piped ? source->stop : (struct stop_check){ 0 });
	machine_describe(options->sysfs, options->argv, sink_sideband(session->sink));
	if (records_command(target))
		sink_sideband(session->sink)->machine.program = sideband_keep(
			sink_sideband(session->sink), path_base(target->command.at[0]));
	if (!target_is_command(target) && !source->has_own_clock)
		sink_sideband(session->sink)->machine.attached = monotonic_ns();
	TRY(source->start(source, session->child.now.pid, session->epoll, session->sink));
	window_control_begin(&session->window, source, session->sink);
	/* A disk that is full already is a failure to start. */
	return session->output.regular
		       ? error_wrap(sink_flush(session->sink), "%s", options->output)
		       : NULL;
}

/* From its exec on. Returns the command's status. */
static int record_run(struct session *session, const struct session_options *options,
		      struct notes *notes)
{
	struct source *source = session->source;
	options->started(options->context, source->is_rerun);
	follow(session);
	int status = final_status(session);
	outcome_add(sink_outcome(session->sink), ending(session, status));
	window_control_end(&session->window);
	carry_on(session, source->finish(source, status, session->sink, notes));
	link_close(session->link);
	return status;
}

static const char *why_no_rerun(struct session *session, int status)
{
	child_take_signals(&session->child);
	return session->child.interrupted ? "memrec was told to end"
	       : WIFSIGNALED(status)	  ? "the first was killed"
	       : session->failure	  ? "the first could not be recorded"
	       : !session->child.next.pid ? "the process that waited for it was killed"
					  : NULL;
}

static struct error *start_rerun(struct session *session, struct source *source)
{
	session->source = source;
	source->is_rerun = true;
	child_advance(&session->child);
	orphans_adopt(&session->inherited);
	TRY(source->start(source, session->child.now.pid, session->epoll, session->sink));
	window_control_begin(&session->window, source, session->sink);
	return child_release(&session->child);
}

/* Gives the trace the first run's ending again, and a gap unless the second was its like. Returns
 * the status for both. */
static int compare_runs(struct session *session, int first, int second)
{
	struct sideband *outcome = sink_outcome(session->sink);
	struct outcome_text text = outcome_describe(outcome);
	bool aborted = outcome_ending(outcome)->kind == OUTCOME_ABORTED;
	outcome_add(outcome, ending(session, first));
	if (session->child.interrupted) {
		outcome_add_gap(outcome, OUTCOME_RERUN, "the second run was interrupted");
		return second ?: session->child.interrupted;
	}
	if (session->source->is_starting || aborted) {
		outcome_add_gap(outcome, OUTCOME_RERUN, "the simulator did not %s the second run",
				aborted ? "finish" : "start");
		return RECORDER_FAILED;
	}
	if (!windows_match(outcome, outcome) && !outcome_has(outcome, OUTCOME_NO_WINDOW))
		outcome_add_gap(outcome, OUTCOME_RERUN,
				"the program marked a window in only one of the two runs");
	if (first == second)
		return first;
	outcome_add_gap(outcome, OUTCOME_RERUN,
			"the two runs ended differently: in the first %s, and in the second %s",
			outcome_describe(outcome).text, text.text);
	return outcome_has(outcome, OUTCOME_DISTURBED) ? RECORDER_FAILED : first ?: second;
}

/* `first` is the first run's status. Returns the one for both. */
static int record_rerun(struct session *session, const struct session_options *options,
			struct run_sources *sources, int first, struct notes *notes)
{
	carry_on(session, error_wrap(sink_end_run(session->sink), "%s", session->output.path));
	source_destroy(&sources->first);
	session->source = NULL;
	const char *why = why_no_rerun(session, first);
	if (!why && !carry_on(session, start_rerun(session, sources->second)))
		why = "the simulator could not start";
	if (!why)
		return compare_runs(session, first, record_run(session, options, notes));
	outcome_add_gap(sink_outcome(session->sink), OUTCOME_RERUN,
			"there was no second run, because %s", why);
	/* Half of what was asked for is no success. */
	return first ?: session->child.interrupted ?: RECORDER_FAILED;
}

struct error *session_record(const struct session_options *options, struct run_sources *sources,
			     struct notes *notes, struct session_result *result)
{
	SCOPED(session_deinit)
	struct session session = { .target = options->target,
				   .source = sources->first,
				   .link = sources->link,
				   .saves_symbols = !options->no_symbols,
				   .output = TRACE_FILE_NONE,
				   .child = CHILD_NONE,
				   .window = WINDOW_CONTROL_NONE,
				   .spool = -1,
				   .epoll = -1 };
	TRY(prepare(&session, options, sources->second));
	size_t first_note = notes->set.strings.len;
	open_link(&session, notes);
	struct error *err = session.child.now.pid ? child_release(&session.child) : NULL;
	if (err) {
		result->exec_failed = true;
		return err;
	}

	publish_once_begun(&session);
	result->status = record_run(&session, options, notes);
	publish_once_begun(&session);
	if (sources->second)
		result->status = record_rerun(&session, options, sources, result->status, notes);
	outcome_copy(sink_outcome(session.sink), &result->outcome);
	if (!session.begun)
		return session.failure;
	err = error_wrap(finish_trace(&session, notes, first_note, &result->totals),
			 "%s is incomplete", session.output.path);
	result->written = carry_on(&session, err) && session.published &&
			  carry_on(&session, trace_file_check_kept(&session.output));
	result->readable = session.output.regular;
	return session.failure;
}
