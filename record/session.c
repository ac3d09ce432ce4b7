#include "record/session.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>

#include "decode/symbol/save.h"
#include "record/child.h"
#include "record/machine.h"
#include "record/output.h"

/* A source need not wake us for a few samples, so we also look this often. */
enum { TICK_MS = 100 };

struct session {
	struct source *source;
	struct output output;
	struct child child;
	struct sink *sink;
	struct error *failure; /* the first since the command started */
};

static void session_deinit(struct session *session)
{
	sink_destroy(session->sink);
	child_deinit(&session->child);
	output_deinit(&session->output);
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

static void follow_command(struct session *session)
{
	struct source *source = session->source;
	struct pollfd watched[] = { { .fd = session->child.signals, .events = POLLIN },
				    { .fd = source->fd, .events = POLLIN } };
	while (session->child.pid) {
		sink_tick(session->sink);
		poll(watched, ARRAY_LEN(watched), TICK_MS);
		bool drained = carry_on(session, source->drain(source, session->sink));
		/* A source that has failed or hung up would be ready for ever. It is still drained
		 * at each tick, lest the command wait for room. */
		if (!drained || (watched[1].revents && !(watched[1].revents & POLLIN)))
			watched[1].fd = -1;
		if (watched[0].revents)
			child_take_signals(&session->child);
	}
}

/* Reads back what has been written, so that recording need not remember any address. */
static struct error *save_symbols(struct session *session)
{
	int fd = fcntl(session->output.fd, F_DUPFD_CLOEXEC, 0);
	if (fd < 0)
		return error_system(errno, "cannot read the trace back");
	struct trace *trace = NULL;
	/* Without notes: the trace has no end yet, and memrep will tell of missing binaries. */
	TRY(trace_open_fd(fd, output_name(&session->output), NULL, &trace));
	struct binary_set *binaries = binary_set_create(&(struct binary_search){ 0 }, NULL);
	struct error *err = symbols_save(trace, binaries, sink_sideband(session->sink));
	binary_set_destroy(binaries);
	trace_close(trace);
	return err;
}

static struct error *finish_trace(struct session *session, struct sink_totals *totals)
{
	TRY(sink_flush(session->sink));
	if (session->output.regular)
		carry_on(session, error_wrap(save_symbols(session), "cannot save the symbols"));
	return sink_finish(session->sink, totals);
}

struct error *session_record(const struct request *request, char *const *argv,
			     struct source *source, struct notes *notes, struct outcome *outcome)
{
	SCOPED(session_deinit)
	struct session session = { .source = source, .output = OUTPUT_NONE, .child = CHILD_NONE };
	TRY(output_open(&session.output, request->output));
	TRY(child_fork(&session.child, source->argv ?: (char *const *)request->command.at,
		       source->envp));
	session.sink = sink_create(session.output.fd);
	machine_describe(request_sysfs(request), argv, sink_sideband(session.sink));
	TRY(source->start(source, session.child.pid, session.sink));
	struct error *err = child_release(&session.child);
	if (err) {
		outcome->exec_failed = true;
		return err;
	}

	bool published = carry_on(&session, output_publish(&session.output));
	follow_command(&session);
	outcome->status = session.child.status;
	carry_on(&session, source->finish(source, outcome->status, session.sink, notes));
	err = error_wrap(finish_trace(&session, &outcome->totals), "%s is incomplete",
			 output_name(&session.output));
	outcome->written = carry_on(&session, err) && published;
	outcome->readable = session.output.regular;
	return session.failure;
}
