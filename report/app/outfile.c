#include "report/app/outfile.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/destination.h"
#include "base/file.h"

static bool is_input(const struct app *app, const struct stat *target)
{
	if (app->dataset)
		vec_for_each(input, &app->dataset->inputs)
			if (trace_reads_file(input->trace, target))
				return true;
	/* perf stat's output is in no dataset. */
	struct stat own;
	vec_for_each(path, &app->settings->inputs)
		if (stat(*path, &own) == 0 && file_is_same(&own, target))
			return true;
	return false;
}

static struct error *refuse_input(const struct app *app, const char *name,
				  const struct stat *target)
{
	return is_input(app, target)
		       ? error_new(ERR_USAGE, "%s is an input: name another file with -o", name)
		       : NULL;
}

static struct error *write_stream(const struct app *app, const struct outfile *output,
				  const char *name, int fd)
{
	struct stat status;
	if (fd < 0 || fstat(fd, &status) < 0)
		return error_system(errno, "cannot write %s", name);
	TRY(refuse_input(app, name, &status));
	if (output->binary && isatty(fd))
		return error_new(ERR_USAGE,
				 "%s is a terminal, and this format is binary: name a file with -o",
				 name);
	return error_wrap(output->write(output->context, fd), "%s", name);
}

/* For the signal handler, while a draft that has a name is being written. */
static const int endings[] = { SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGPIPE };
static struct sigaction usual[ARRAY_LEN(endings)];
static const struct destination *unfinished;

static void restore_signals(void)
{
	for (size_t i = 0; i < ARRAY_LEN(endings); i++)
		sigaction(endings[i], &usual[i], NULL);
}

static void remove_and_die(int number)
{
	unlinkat(unfinished->folder, unfinished->temp_name, 0);
	restore_signals();
	raise(number);
}

static void remove_on_signals(const struct destination *to)
{
	unfinished = to;
	for (size_t i = 0; i < ARRAY_LEN(endings); i++)
		sigaction(endings[i], NULL, &usual[i]);
	for (size_t i = 0; i < ARRAY_LEN(endings); i++)
		if (usual[i].sa_handler != SIG_IGN)
			signal(endings[i], remove_and_die);
}

static struct error *replace_file(const struct outfile *output, struct destination *to)
{
	SCOPED(close_fd) int fd = -1;
	TRY(destination_create_temp(to, &fd));
	remove_on_signals(to);
	struct error *err = error_wrap(output->write(output->context, fd), "%s", output->path);
	err = err ?: file_check_written(fd, output->path);
	err = err ?: destination_publish(to, fd, NULL);
	restore_signals();
	unfinished = NULL;
	return err;
}

struct error *outfile_write(const struct app *app, const struct outfile *output)
{
	const char *path = output->path;
	int inherited = destination_descriptor(path);
	if (inherited >= 0)
		return write_stream(app, output, inherited == STDOUT_FILENO ? "stdout" : path,
				    inherited);
	SCOPED(destination_deinit) struct destination to = DESTINATION_NONE;
	TRY(destination_find(&to, path));
	if (to.status.st_mode)
		TRY(refuse_input(app, path, &to.status));
	if (!destination_is_stream(&to))
		return replace_file(output, &to);
	SCOPED(close_fd) int fd = -1;
	TRY(destination_open_stream(&to, &fd));
	return write_stream(app, output, path, fd);
}
