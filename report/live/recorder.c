#include "report/live/recorder.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"

enum {
	PIPE_BYTES = 1 << 20, /* for the times when we are busy */
	KEPT_TEXT_BYTES = 1 << 13,
	LONGEST_LINE = 1 << 10,
	LOOK_MS = 10,
	PATIENCE_LOOKS = 300,
	EXIT_CANNOT_START = 125,
};

#define PREFIX "memrec: "

static bool names_whom(const struct settings *settings)
{
	const struct filter_options *whom = &settings->filter;
	return whom->pids.len || whom->tids.len || whom->cpus.len || settings->top.all_cpus;
}

bool recorder_is_wanted(const struct settings *settings)
{
	return !settings->inputs.len && (names_whom(settings) || settings->operands.len);
}

struct error *recorder_check_usage(const struct settings *settings)
{
	const struct top_settings *top = &settings->top;
	if (settings->inputs.len > 1)
		return error_new(ERR_USAGE, "top follows one file: for several, use 'memrep tui'");
	if (settings->inputs.len && (top->all_cpus || settings->operands.len))
		return error_new(ERR_USAGE,
				 "top follows the file of -i, or records %s, but not both",
				 top->all_cpus ? "with -a" : "a command");
	if (!recorder_is_wanted(settings) && (top->source || top->heap || top->unwinding ||
					      settings->fields || settings->calls.shown))
		return error_new(ERR_USAGE,
				 "--source, --heap, -F and -g are for the memrec that top "
				 "starts: give -p PID, -a or a command, and no -i");
	return NULL;
}

static void put_lists(struct buffer *out, const char *kind, const str_vec *lists)
{
	vec_for_each(list, lists)
		buffer_printf(out, "%s%s %s", out->len ? ", " : "", kind, *list);
}

void recorder_put_target(const struct settings *settings, struct buffer *out)
{
	put_lists(out, "process", &settings->filter.pids);
	put_lists(out, "thread", &settings->filter.tids);
	put_lists(out, "CPU", &settings->filter.cpus);
	if (!out->len && settings->top.all_cpus)
		buffer_puts(out, "all CPUs");
	if (!out->len)
		vec_for_each(word, &settings->operands)
			buffer_printf(out, "%s%s", out->len ? " " : "", *word);
}

static void add_option(str_vec *argv, const char *name, const char *value)
{
	if (!value)
		return;
	vec_push(argv, name);
	vec_push(argv, value);
}

static void list_arguments(const struct settings *settings, str_vec *argv)
{
	vec_push(argv, "--output=-");
	vec_push(argv, "--no-symbols");
	vec_for_each(list, &settings->filter.pids)
		add_option(argv, "-p", *list);
	vec_for_each(list, &settings->filter.tids)
		add_option(argv, "--tid", *list);
	vec_for_each(list, &settings->filter.cpus)
		add_option(argv, "-C", *list);
	add_option(argv, "--source", settings->top.source);
	add_option(argv, "-F", settings->fields);
	if (settings->top.all_cpus)
		vec_push(argv, "-a");
	add_option(argv, "--call-graph", settings->top.unwinding);
	if (settings->calls.shown)
		vec_push(argv, "-g");
	if (settings->top.heap)
		vec_push(argv, "--heap");
	vec_append(argv, &settings->operands);
	vec_push(argv, NULL);
}

static char *find_memrec(void)
{
	SCOPED(free_ptr) char *self = realpath("/proc/self/exe", NULL);
	SCOPED(free_ptr)
	char *beside = self ? xasprintf("%.*smemrec", (int)(path_base(self) - self), self) : NULL;
	return xstrdup(beside && access(beside, X_OK) == 0 ? beside : "memrec");
}

/* In a session of its own, it gets none of the terminal's signals and cannot draw there. */
static _Noreturn void become_memrec(const str_vec *argv, pid_t parent, int trace, int messages)
{
	signal(SIGTERM, SIG_DFL);
	signal(SIGXFSZ, SIG_DFL);
	if (dup2(trace, STDOUT_FILENO) >= 0 && dup2(messages, STDERR_FILENO) >= 0 &&
	    dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO) >= 0 && setsid() >= 0 &&
	    prctl(PR_SET_PDEATHSIG, SIGTERM) == 0 && getppid() == parent)
		execvp(argv->at[0], (char *const *)argv->at);
	dprintf(STDERR_FILENO, PREFIX "cannot be run from beside memrep or from PATH: %s\n",
		strerror(errno));
	_exit(EXIT_CANNOT_START);
}

struct error *recorder_start(struct recorder *recorder, const struct settings *settings, int *trace)
{
	SCOPED(free_ptr) char *program = find_memrec();
	SCOPED(str_vec_deinit) str_vec argv = { 0 };
	vec_push(&argv, program);
	list_arguments(settings, &argv);

	int ends[2];
	if (pipe2(ends, O_CLOEXEC) < 0)
		return error_system(errno, "cannot make a pipe for memrec");
	*trace = ends[0];
	SCOPED(close_fd) int its_trace = ends[1];
	fcntl(*trace, F_SETPIPE_SZ, PIPE_BYTES);
	if (pipe2(ends, O_CLOEXEC) < 0)
		return error_system(errno, "cannot make a pipe for memrec");
	recorder->messages = ends[0];
	SCOPED(close_fd) int its_messages = ends[1];
	fcntl(recorder->messages, F_SETFL, O_NONBLOCK);

	signal(SIGCHLD, SIG_DFL); /* or the kernel might discard its status */
	pid_t self = getpid(), pid = fork();
	if (pid < 0)
		return error_system(errno, "cannot start memrec");
	if (!pid)
		become_memrec(&argv, self, its_trace, its_messages);
	recorder->pid = pid;
	return NULL;
}

static void keep_line(struct buffer *lines, const char *line)
{
	buffer_printf(lines, "%s\n", line);
	if (lines->len <= KEPT_TEXT_BYTES)
		return;
	const char *rest = strchr(buffer_str(lines) + lines->len - KEPT_TEXT_BYTES, '\n') + 1;
	lines->len = strlen(rest);
	memmove(lines->data, rest, lines->len);
}

static void end_line(struct recorder *recorder)
{
	const char *line = buffer_str(&recorder->line);
	if (!str_starts(line, PREFIX)) {
		keep_line(&recorder->output, line);
	} else if (!str_starts(line, PREFIX "recording until ")) { /* Ctrl-C, which is ours */
		keep_line(&recorder->notes, line + strlen(PREFIX));
		recorder->note_count++;
	}
	recorder->line.len = 0;
}

bool recorder_listen(struct recorder *recorder)
{
	char bytes[1 << 16];
	ssize_t size = recorder->messages < 0 ? -1 : read(recorder->messages, bytes, sizeof(bytes));
	for (ssize_t i = 0; i < size; i++) {
		if (bytes[i] == '\n')
			end_line(recorder);
		else if (bytes[i] && recorder->line.len < LONGEST_LINE)
			buffer_putc(&recorder->line, bytes[i]);
	}
	if (!size && recorder->line.len)
		end_line(recorder);
	if (!size)
		close_fd(&recorder->messages);
	return size >= 0;
}

/* Returns its status. Its command is in its process group. */
static int await_end(struct recorder *recorder)
{
	int status = 0;
	for (int looks = 0; waitpid(recorder->pid, &status, WNOHANG) == 0; looks++) {
		if (looks == PATIENCE_LOOKS)
			kill(-recorder->pid, SIGKILL);
		recorder_listen(recorder);
		poll(NULL, 0, LOOK_MS);
	}
	recorder->pid = 0;
	recorder_listen(recorder);
	return status;
}

struct error *recorder_failure(struct recorder *recorder)
{
	int status = await_end(recorder);
	/* Then it has waited for its command, until we ended both. */
	const char *shortage = strstr(buffer_str(&recorder->notes), "out of memory");
	if (shortage)
		return error_new(ERR_UNSUPPORTED, PREFIX "%.*s", (int)strcspn(shortage, "\n"),
				 shortage);
	if (WIFSIGNALED(status))
		return error_new(ERR_UNSUPPORTED, "memrec was killed by SIG%s",
				 sigabbrev_np(WTERMSIG(status)) ?: "NAL");
	if (!WEXITSTATUS(status) || !recorder->notes.len)
		return error_new(ERR_UNSUPPORTED,
				 "memrec ended with status %d, and sent no whole trace",
				 WEXITSTATUS(status));
	/* Its error comes last. */
	const char *notes = buffer_str(&recorder->notes);
	const char *end = memrchr(notes, '\n', recorder->notes.len - 1),
		   *last = end ? end + 1 : notes;
	return error_new(ERR_UNSUPPORTED, PREFIX "%.*s", (int)strlen(last) - 1, last);
}

void recorder_deinit(struct recorder *recorder)
{
	if (recorder->pid) {
		kill(recorder->pid, SIGTERM);
		await_end(recorder);
	}
	close_fd(&recorder->messages);
	buffer_deinit(&recorder->line);
	buffer_deinit(&recorder->notes);
	buffer_deinit(&recorder->output);
}
