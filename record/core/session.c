#include "record/core/session.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/wait.h>

#include "base/file.h"
#include "decode/save_names.h"
#include "fmt/open.h"
#include "fmt/trace/outcome.h"
#include "record/core/child.h"
#include "record/core/kept_binaries.h"
#include "record/core/trace_file.h"
#include "record/os/descriptors.h"
#include "record/os/machine.h"
#include "record/os/orphans.h"

/* A source need not wake us for a few samples, so we also look this often. */
enum { TICK_MS = 100 };
/* What the command killed as it ended, or told to end, needs a moment to do so. */
enum { ORPHAN_GRACE_MS = 100 };

struct session {
	struct source *source;
	struct trace_file output;
	struct child child;
	struct orphans orphans;
	struct kept_binaries *kept;
	struct sink *sink;
	int spool; /* a copy of what went to a pipe, or -1 */
	bool begun, published, targets_ended;
	struct error *failure; /* the first since the command started */
};

static void session_deinit(struct session *session)
{
	sink_destroy(session->sink);
	kept_binaries_destroy(session->kept);
	child_deinit(&session->child);
	orphans_deinit(&session->orphans);
	trace_file_deinit(&session->output);
	close_fd(&session->spool);
}

/* True if there was no error. */
static bool carry_on(struct session *session, struct error *err)
{
	if (session->failure)
		error_free(err);
	else
		session->failure = err;
	return !err;
}

/* A command that accompanies -p or --tid only says for how long to record, so it ends with them. */
static void watch_targets(struct session *session)
{
	struct source *source = session->source;
	if (session->targets_ended || !source->has_ended || !source->has_ended(source))
		return;
	session->targets_ended = true;
	if (session->child.pid)
		kill(session->child.pid, SIGTERM);
}

static bool goes_on(const struct session *session)
{
	if (session->child.program)
		return session->child.pid;
	bool reader_left = session->failure && session->failure->errnum == EPIPE;
	return !session->child.interrupted && !session->targets_ended && !reader_left &&
	       !sink_is_broken(session->sink);
}

static int final_status(const struct session *session)
{
	int status = session->child.status;
	return session->targets_ended && WIFSIGNALED(status) && WTERMSIG(status) == SIGTERM
		       ? 0
		       : status;
}

/* An earlier trace is replaced only when there is something to replace it with. */
static void publish_once_begun(struct session *session)
{
	struct source *source = session->source;
	if (session->begun || (source->has_begun && !source->has_begun(source)))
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

static void take_turn(struct session *session, struct pollfd watched[2], int most_ms)
{
	struct source *source = session->source;
	sink_tick(session->sink);
	poll(watched, 2, most_ms);
	bool drained = carry_on(session, source->drain(source, session->sink));
	/* A source that has failed or hung up would be ready for ever. It is still drained at each
	 * tick, lest the command wait for room. */
	if (!drained || (watched[1].revents && !(watched[1].revents & POLLIN)))
		watched[1].fd = -1;
	if (watched[0].revents)
		child_take_signals(&session->child);
	publish_once_begun(session);
	watch_targets(session);
}

/* Otherwise a command only says for how long to record. */
static bool records_command(const struct request *request)
{
	return request->command.len && !request_attaches(request);
}

static void follow(struct session *session, const struct request *request)
{
	struct pollfd watched[] = { { .fd = session->child.signals, .events = POLLIN },
				    { .fd = session->source->fd, .events = POLLIN } };
	while (goes_on(session))
		take_turn(session, watched, TICK_MS);
	if (!records_command(request))
		return;
	for (uint64_t start = monotonic_ns(), waited = 0;
	     waited < ORPHAN_GRACE_MS && orphans_remain(&session->orphans);
	     waited = (monotonic_ns() - start) / 1000000)
		take_turn(session, watched, (int)(ORPHAN_GRACE_MS - waited));
	orphans_report(&session->orphans, sink_outcome(session->sink));
}

/* Reads back what has been written, so that recording need not remember any address. */
static struct error *save_symbols(struct session *session, int written)
{
	int fd = fcntl(written, F_DUPFD_CLOEXEC, 0);
	if (fd < 0)
		return error_system(errno, "cannot read the trace back");
	struct trace *trace = NULL;
	/* Without notes: the trace has no end yet, and memrep will tell of missing binaries. */
	TRY(trace_open_fd(fd, trace_file_name(&session->output), NULL, &trace));
	struct binary_search search = { .stand_in = kept_binaries_stand_in,
					.context = session->kept };
	struct binary_set *binaries = binary_set_create(&search, NULL);
	struct error *err = symbols_save(trace, binaries, sink_sideband(session->sink));
	binary_set_destroy(binaries);
	trace_close(trace);
	return err;
}

static struct outcome ending(const struct request *request, int status)
{
	if (!records_command(request))
		return (struct outcome){ .kind = OUTCOME_DETACHED };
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
	if (session->output.regular || sink_has_copy(session->sink))
		carry_on(session,
			 error_wrap(save_symbols(session, written), "cannot save the symbols"));
	else if (session->output.piped)
		notes_add(
			notes,
			"no symbols were appended, because %s could not hold a copy of the trace: "
			"memrep will need the binaries",
			file_temp_dir());
	sink_add_remarks(session->sink, notes, first_note);
	TRY(sink_finish(session->sink, totals));
	return file_check_written(session->output.fd, "the last part");
}

static struct error *prepare(struct session *session, const struct request *request,
			     char *const *argv)
{
	struct source *source = session->source;
	TRY(trace_file_open(&session->output, request->output));
	if (records_command(request))
		orphans_adopt(&session->orphans);
	if (request->command.len)
		TRY(child_fork(&session->child, source->argv ?: (char *const *)request->command.at,
			       source->envp));
	else
		TRY(child_do_without(&session->child));
	descriptors_raise_limit();
	session->kept = kept_binaries_create();
	session->sink = sink_create(session->output.fd, session->kept);
	if (session->output.piped) {
		error_free(file_create_temp(&session->spool));
		sink_copy_to(session->sink, session->spool);
	}
	machine_describe(request_sysfs(request), argv, sink_sideband(session->sink));
	if (records_command(request))
		sink_sideband(session->sink)->machine.program = sideband_keep(
			sink_sideband(session->sink), path_base(request->command.at[0]));
	TRY(source->start(source, session->child.pid, session->sink));
	/* A disk that is full already is a failure to start. */
	return session->output.regular
		       ? error_wrap(sink_flush(session->sink), "%s", request->output)
		       : NULL;
}

struct error *session_record(const struct request *request, char *const *argv,
			     struct source *source, struct notes *notes,
			     struct session_result *result)
{
	SCOPED(session_deinit)
	struct session session = {
		.source = source, .output = TRACE_FILE_NONE, .child = CHILD_NONE, .spool = -1
	};
	TRY(prepare(&session, request, argv));
	struct error *err = session.child.pid ? child_release(&session.child) : NULL;
	if (err) {
		result->exec_failed = true;
		return err;
	}

	source->stop = (struct stop_check){ is_told_to_end, &session };
	if (session.output.piped)
		sink_set_stop_check(session.sink, source->stop);
	publish_once_begun(&session);
	if (result->started)
		result->started(request);
	follow(&session, request);
	result->status = final_status(&session);
	outcome_add(sink_outcome(session.sink), ending(request, result->status));
	size_t first_note = notes->set.strings.len;
	carry_on(&session, source->finish(source, result->status, session.sink, notes));
	outcome_copy(sink_outcome(session.sink), &result->outcome);
	publish_once_begun(&session);
	if (!session.begun)
		return session.failure;
	err = error_wrap(finish_trace(&session, notes, first_note, &result->totals),
			 "%s is incomplete", trace_file_name(&session.output));
	result->written = carry_on(&session, err) && session.published &&
			  carry_on(&session, trace_file_check_kept(&session.output));
	result->readable = session.output.regular;
	return session.failure;
}
