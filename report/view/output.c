#include "report/view/output.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

static bool is_input(const struct invocation *invocation, const struct stat *target)
{
	if (invocation->dataset)
		vec_for_each(input, &invocation->dataset->inputs)
			if (trace_reads_file(input->trace, target))
				return true;
	/* perf stat's output is in no dataset. */
	struct stat own;
	vec_for_each(path, &invocation->settings->inputs)
		if (stat(*path, &own) == 0 && own.st_dev == target->st_dev &&
		    own.st_ino == target->st_ino)
			return true;
	return false;
}

static struct error *refuse_input(const struct invocation *invocation, const char *name,
				  const struct stat *target)
{
	return is_input(invocation, target)
		       ? error_new(ERR_USAGE, "%s is an input: name another file with -o", name)
		       : NULL;
}

static struct error *write_stream(const struct invocation *invocation, const struct output *output,
				  const char *name, int fd)
{
	struct stat status;
	if (fd < 0 || fstat(fd, &status) < 0)
		return error_system(errno, "cannot write %s", name);
	TRY(refuse_input(invocation, name, &status));
	if (output->binary && isatty(fd))
		return error_new(ERR_USAGE,
				 "%s is a terminal, and this format is binary: name a file with -o",
				 name);
	return error_wrap(output->write(output->context, fd), "%s", name);
}

static struct error *replace_file(const struct output *output)
{
	const char *path = output->path;
	SCOPED(free_ptr)
	char *draft = xasprintf("%.*s.memrep-XXXXXX", (int)(path_base(path) - path), path);
	int fd = mkostemp(draft, O_CLOEXEC);
	if (fd < 0)
		return error_system(errno, "cannot write %s", path);
	fchmod(fd, S_IRUSR | S_IWUSR); /* whatever the umask */
	struct error *err = error_wrap(output->write(output->context, fd), "%s", path);
	if ((close(fd) < 0 && !err) || (!err && rename(draft, path) < 0))
		err = error_system(errno, "cannot write %s", path);
	if (err)
		unlink(draft);
	return err;
}

struct error *output_write(const struct invocation *invocation, const struct output *output)
{
	const char *path = output->path;
	if (str_eq(path, "-"))
		return write_stream(invocation, output, "stdout", STDOUT_FILENO);
	struct stat status;
	if (stat(path, &status) < 0)
		return replace_file(output);
	TRY(refuse_input(invocation, path, &status));
	if (!S_ISREG(status.st_mode)) {
		SCOPED(close_fd) int fd = open(path, O_WRONLY | O_CLOEXEC | O_NOCTTY);
		return write_stream(invocation, output, path, fd);
	}
	if (lstat(path, &status) == 0 && S_ISLNK(status.st_mode))
		return error_new(ERR_USAGE,
				 "%s is a symbolic link, which memrep does not write through: name "
				 "another file with -o",
				 path);
	return replace_file(output);
}
