/* memrec: runs a command and records samples of its memory accesses. */
#include <errno.h>
#include <signal.h>
#include <unistd.h>

#include "base/file.h"
#include "base/human.h"
#include "base/memory.h"
#include "base/text/text.h"
#include "fmt/trace/outcome.h"
#include "fmt/trace/windows.h"
#include "record/check.h"
#include "record/core/child.h"
#include "record/core/session.h"
#include "record/options.h"
#include "record/os/shell.h"
#include "record/source_table.h"
#include "record/sources/pmu/show.h"
#include "record/sources/sim/calibrate/calibrate.h"

PRINTF_LIKE(1, 2) static void say(const char *format, ...)
{
	SCOPED(free_ptr) char *text = FORMATTED(format);
	text_message("memrec", text);
}

static void tell(const char *text)
{
	say("%s", text);
}

/* Prints and frees the error, and returns `code` as waitpid() would give it. */
static int fail(struct error *err, int code)
{
	say("%s", err->message);
	error_free(err);
	return code << 8;
}

/* Prints those from `first` on. */
static void print_notes(const struct notes *notes, size_t first)
{
	for (size_t i = first; i < notes->set.strings.len; i++)
		say("%s", notes->set.strings.at[i]);
}

/* Even a quiet memrec says what the simulator did to the command. */
static void print_gaps(const struct sideband *outcome, bool quiet)
{
	SCOPED(notes_deinit) struct notes texts = { 0 };
	vec_for_each(row, &outcome->outcomes)
		if (outcome_is_gap(row) &&
		    (!quiet || row->kind == OUTCOME_SIMULATOR_FAILED ||
		     row->kind == OUTCOME_DISTURBED || row->kind == OUTCOME_RERUN ||
		     row->kind == OUTCOME_NO_WINDOW))
			notes_add(&texts, "%s", row->text);
	print_notes(&texts, 0);
}

/* memrep is named as memrec was, so that the line also works in a build directory. */
static void print_next_command(const char *self, const char *trace, bool counts)
{
	SCOPED(free_ptr)
	char *sibling = xasprintf("%.*smemrep", (int)(path_base(self) - self), self);
	SCOPED(buffer_deinit) struct buffer line = { 0 };
	shell_append_word(&line, file_exists("%s", sibling) ? sibling : "memrep");
	if (counts)
		shell_append_word(&line, "stat");
	if (!str_eq(trace, DEFAULT_OUTPUT)) {
		shell_append_word(&line, "-i");
		shell_append_word(&line, trace);
	}
	say("to see the %s, run: %s", counts ? "counts again" : "report", buffer_str(&line));
}

/* Gaps of which the kernel tells how many there were, but not how many samples they took. */
static const struct {
	enum loss_kind kind;
	const char *name;
} gaps[] = {
	{ LOSS_THROTTLE, "throttled" },
	{ LOSS_TRUNCATED, "truncated" },
	{ LOSS_COLLISION, "collided" },
};

/* "5 samples", or "2 timer samples and 3 simulated samples". */
static void put_sample_counts(const struct request *request, const struct sink_totals *totals,
			      struct buffer *out)
{
	uint64_t timed = request->with_timer ? totals->samples_from[FROM_TIMER] : 0;
	uint64_t rest = totals->samples - timed;
	if (request->with_timer)
		buffer_printf(out, "%s timer sample%s and ", human_count(timed).text,
			      plural(timed));
	const char *kind = request_runs_twice(request) || totals->origins & BIT(FROM_SIMULATOR)
				   ? "simulated "
			   : !request->with_timer		? ""
			   : request->source == SOURCE_HARDWARE ? "hardware "
								: "software ";
	buffer_printf(out, "%s %ssample%s", human_count(rest).text, kind, plural(rest));
}

static void print_samples(const char *self, const struct request *request,
			  const struct session_result *result)
{
	const char *trace = request->output;
	const struct sink_totals *totals = &result->totals;
	uint64_t lost = totals->losses[LOSS_RING] + totals->losses[LOSS_SAMPLES];
	SCOPED(buffer_deinit) struct buffer more = { 0 };
	for (size_t i = 0; i < ARRAY_LEN(gaps); i++) {
		uint64_t count = totals->losses[gaps[i].kind];
		if (count)
			buffer_printf(&more, "%s %s time%s, ", gaps[i].name,
				      human_count(count).text, plural(count));
	}
	SCOPED(buffer_deinit) struct buffer counts = { 0 };
	put_sample_counts(request, totals, &counts);
	say("%s, %s lost, %s%s written to %s", buffer_str(&counts), human_count(lost).text,
	    buffer_str(&more), human_size(totals->bytes).text,
	    str_eq(trace, "-") ? "stdout" : trace);
	if (lost || more.len)
		say("to miss less, sample less often (raise -c or lower -F)%s",
		    totals->losses[LOSS_RING] ? ", or enlarge the rings with -m" : "");
	if (outcome_has(&result->outcome, OUTCOME_NO_WINDOW))
		return;
	if (totals->losses[LOSS_RING] && request->sampling.call_chains &&
	    request->sampling.call_graph != CALL_GRAPH_FP)
		say("copies of the stack fill the rings: --call-graph dwarf,SIZE makes them "
		    "smaller");
	if (totals->min_latency > LEAST_MIN_LATENCY && !totals->slow_samples)
		say("no sample reached the latency threshold of %s cycles: lower --ldlat, or run "
		    "for "
		    "longer",
		    human_count(totals->min_latency).text);
	else if (!totals->samples)
		say("to get samples, %s for longer or lower -c",
		    result->outcome.windows.len ? "keep the window open" : "run");
	if (totals->samples && result->readable)
		print_next_command(self, trace, false);
}

static void print_summary(const char *self, const struct request *request,
			  const struct session_result *result)
{
	SCOPED(arena_deinit) struct arena arena = { 0 };
	const char *window = windows_describe(&result->outcome, &arena);
	if (window)
		say("only a window was recorded: %s", window);
	if (request_samples(request) || result->totals.samples)
		print_samples(self, request, result);
	if (request_counts(request) && result->readable)
		print_next_command(self, request->output, true);
}

/* DWARF is mapped to name the callers of allocations, so a build that overwrites a binary pulls
 * pages from under us. By then all samples are written. */
static void explain_bus_error(int number UNUSED)
{
	static const char text[] =
		"memrec: a binary or debug file was cut short or became unreadable while it was "
		"being read: the trace has its samples, but memrep will need the binaries\n";
	ssize_t written UNUSED = write(STDERR_FILENO, text, sizeof(text) - 1);
	_exit(EXIT_RECORDER_FAILED);
}

/* The command has inherited its dispositions by now. */
static void on_start(const void *context, bool again)
{
	const struct request *request = context;
	signal(SIGBUS, explain_bus_error);
	if (!request->quiet && again)
		say("the second run, under the simulator, has begun");
	if (!request->quiet && !request->target.command.len)
		say("%s until %s%sCtrl-C",
		    request->target.delay_ms < 0 ? "ready to record when asked," : "recording",
		    request->target.duration_ns ? "--duration is over, or " : "",
		    target_attaches(&request->target) ? "the target ends, or " : "");
}

/* Returns the status to end with, as waitpid() would give it. */
static int record(struct request *request, char **argv)
{
	struct error *err = request->target.command.len
				    ? child_check_program(request->target.command.at[0])
				    : NULL;
	if (err)
		return fail(err, child_failure_status(err));

	SCOPED(notes_deinit) struct notes notes = { 0 };
	SCOPED(run_sources_destroy) struct run_sources sources = { 0 };
	err = request_runs_twice(request) ? child_check_repeatable(&request->target.command) : NULL;
	err = err ?: target_find(&request->target) ?: source_create(request, &notes, &sources);
	if (err)
		return fail(err, EXIT_RECORDER_FAILED);
	vec_for_each(cgroup, &request->target.cgroups)
		if (!request->quiet && !cgroup_may_have_tasks(cgroup))
			say("%s has no process yet%s", cgroup->path,
			    request->target.command.len ? ", and the command is not put there: it "
							  "only says for how long to record"
							: "");
	size_t early_notes = notes.set.strings.len;
	if (!request->quiet)
		print_notes(&notes, 0);
	if (!request->quiet && sources.second)
		say("the command will run twice, natively for its time and then under the "
		    "simulator "
		    "for its levels: its output and side effects happen twice");

	struct session_options options = { &request->target,
					   request->output,
					   machine_sysfs(&request->machine),
					   argv,
					   on_start,
					   request,
					   request->no_symbols,
					   tell };
	struct session_result result = { 0 };
	err = session_record(&options, &sources, &notes, &result);
	run_sources_destroy(&sources);
	if (!request->quiet)
		print_notes(&notes, early_notes);
	print_gaps(&result.outcome, request->quiet);
	if (!request->quiet && result.written)
		print_summary(argv[0], request, &result);
	sideband_deinit(&result.outcome);
	if (err)
		return fail(err,
			    result.exec_failed ? child_failure_status(err) : EXIT_RECORDER_FAILED);
	return result.status;
}

/* --list and --dry-run, which record nothing. */
static struct error *describe(const struct command_line *line)
{
	SCOPED(buffer_deinit) struct buffer out = { 0 };
	if (line->list) {
		TRY(show_events(&line->request.machine, &line->request.sampling, &out));
	} else {
		SCOPED(count_plan_deinit) struct count_plan counting = { 0 };
		SCOPED(plan_deinit) struct plan plan = { 0 };
		TRY(source_plan(&line->request, &counting, &plan));
		if (!line->request.quiet)
			print_notes(&plan.notes, 0);
		show_plan(&plan, &out);
	}
	fputs(buffer_str(&out), stdout);
	return NULL;
}

static struct error *print_calibration(const struct command_line *line)
{
	struct sim_geometry geometry;
	TRY(sim_geometry_choose(machine_sysfs(&line->request.machine), &line->request.sim,
				&geometry));
	TRY(calibrate(&geometry, line->request.quiet ? NULL : stderr));
	SCOPED(free_ptr) char *text = sim_geometry_format(&geometry);
	if (!line->request.quiet)
		say("no default was changed; to model this machine, give --cache this value:");
	puts(text);
	return NULL;
}

static int run(int argc, char **argv)
{
	SCOPED(command_line_deinit) struct command_line line;
	struct error *err = command_line_parse(argc, argv, &line);
	if (err)
		return fail(err, EXIT_RECORDER_FAILED);
	if (line.served)
		return 0;
	if (line.help)
		command_line_print_help(stdout);
	else if (line.version)
		usage_print_version(&memrec_usage, stdout);
	else if (line.list || line.dry_run)
		err = describe(&line);
	else if (line.calibrate)
		err = print_calibration(&line);
	else if (line.check)
		return check_machine(&line.request, stdout) && !fflush(stdout)
			       ? 0
			       : EXIT_RECORDER_FAILED << 8;
	else
		return record(&line.request, argv);
	if (!err && (fflush(stdout) || ferror(stdout)))
		err = error_system(errno, "cannot write");
	return err ? fail(err, EXIT_RECORDER_FAILED) : 0;
}

int main(int argc, char **argv)
{
	memory_start(EXIT_RECORDER_FAILED, child_stand_down);
	child_reserve_streams();
	if (child_see_out(argc, argv))
		return EXIT_RECORDER_FAILED;
	return child_imitate(run(argc, argv));
}
