#include "record/output.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "base/buffer.h"

/* MPI's own come before Slurm's: under `sbatch`, mpirun's children all inherit one SLURM_PROCID. */
static const char *const rank_variables[] = {
	"OMPI_COMM_WORLD_RANK", "PMIX_RANK",   "PMI_RANK",
	"MV2_COMM_WORLD_RANK",	"PALS_RANKID", "SLURM_PROCID",
};

static struct error *put_rank(struct buffer *out)
{
	SCOPED(buffer_deinit) struct buffer tried = { 0 };
	for (size_t i = 0; i < ARRAY_LEN(rank_variables); i++) {
		const char *rank = getenv(rank_variables[i]);
		buffer_printf(&tried, "%s%s", i ? ", " : "", rank_variables[i]);
		if (!rank || !*rank)
			continue;
		if (rank[strspn(rank, "0123456789")])
			return error_new(ERR_USAGE, "-o: %%r needs a rank, and %s is '%s'",
					 rank_variables[i], rank);
		buffer_puts(out, rank);
		return NULL;
	}
	return error_new(ERR_USAGE,
			 "-o: %%r needs a rank, and none of %s is set: start memrec with mpirun or "
			 "srun, or use %%p",
			 buffer_str(&tried));
}

static struct error *put_host(struct buffer *out)
{
	struct utsname system;
	if (uname(&system) < 0)
		return error_system(errno, "-o: cannot find the host's name");
	for (const char *c = system.nodename; *c; c++)
		buffer_putc(out, *c == '/' ? '_' : *c);
	return NULL;
}

struct error *output_expand(const char *pattern, char **path)
{
	SCOPED(buffer_deinit) struct buffer out = { 0 };
	for (const char *c = pattern; *c; c++) {
		if (*c != '%' || *++c == '%')
			buffer_putc(&out, *c);
		else if (*c == 'h')
			TRY(put_host(&out));
		else if (*c == 'p')
			buffer_put_decimal(&out, getpid());
		else if (*c == 'r')
			TRY(put_rank(&out));
		else
			return error_new(ERR_USAGE,
					 "-o %s: after %% comes h (host), p (process ID), r (MPI "
					 "rank) or another %%",
					 pattern);
	}
	*path = buffer_release(&out);
	return NULL;
}

static bool is_stream(mode_t mode)
{
	return S_ISCHR(mode) || S_ISFIFO(mode);
}

static struct error *refuse_terminal(const struct output *output)
{
	return isatty(output->fd) ? error_new(ERR_USAGE,
					      "%s is a terminal, and a trace is binary: name a "
					      "file with -o, or use a pipe",
					      output->path)
				  : NULL;
}

static struct error *open_stream(struct output *output)
{
	struct stat status;
	output->fd = open(output->path, O_WRONLY | O_CLOEXEC | O_NOFOLLOW | O_NOCTTY);
	if (output->fd < 0 || fstat(output->fd, &status) < 0)
		return error_system(errno, "cannot write %s", output->path);
	if (!is_stream(status.st_mode))
		return error_new(ERR_USAGE, "%s was replaced while it was being opened",
				 output->path);
	output->piped = S_ISFIFO(status.st_mode);
	return refuse_terminal(output);
}

static struct error *take_stdout(struct output *output)
{
	output->path = "stdout";
	output->piped = true;
	/* Only child_reserve_streams() can have set this flag. */
	if (fcntl(STDOUT_FILENO, F_GETFD) & FD_CLOEXEC)
		return error_new(ERR_USAGE, "-o -: stdout is closed");
	output->fd = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
	if (output->fd < 0 || dup2(STDERR_FILENO, STDOUT_FILENO) < 0)
		return error_system(errno, "cannot write to stdout");
	return refuse_terminal(output);
}

/* What would make output_publish() fail is better found before the command has run. */
static struct error *check_replaceable(const char *path, const struct stat *existing)
{
	if (S_ISLNK(existing->st_mode))
		return error_new(ERR_USAGE,
				 "%s is a symbolic link, which memrec does not write through: "
				 "remove it, or name another file with -o",
				 path);
	if (!S_ISREG(existing->st_mode))
		return error_new(ERR_USAGE, "cannot write %s: it is %s", path,
				 S_ISDIR(existing->st_mode) ? "a directory" : "not a regular file");
	SCOPED(free_ptr) char *old = xasprintf("%s.old", path);
	struct stat status;
	int obstacle = lstat(old, &status) < 0 ? errno : S_ISDIR(status.st_mode) ? EISDIR : ENOENT;
	return obstacle == ENOENT ? NULL
				  : error_system(obstacle, "cannot keep %s as %s", path, old);
}

struct error *output_open(struct output *output, const char *path)
{
	output->path = path;
	if (str_eq(path, "-"))
		return take_stdout(output);
	if (!*path)
		return error_new(ERR_USAGE, "-o needs the name of a file, not '%s'", path);
	struct stat existing;
	if (lstat(path, &existing) == 0) {
		if (is_stream(existing.st_mode))
			return open_stream(output);
		TRY(check_replaceable(path, &existing));
	} else if (errno != ENOENT) {
		return error_system(errno, "cannot write %s", path);
	}

	output->temporary = xasprintf("%.*s.memrec-XXXXXX", (int)(path_base(path) - path), path);
	output->fd = mkostemp(output->temporary, O_CLOEXEC);
	if (output->fd < 0)
		return error_system(errno, "cannot write %s", path);
	output->regular = output->disposable = true;
	fchmod(output->fd, S_IRUSR | S_IWUSR); /* whatever the umask */
	return NULL;
}

void output_deinit(struct output *output)
{
	if (output->disposable)
		unlink(output->temporary);
	free(output->temporary);
	close_fd(&output->fd);
	*output = OUTPUT_NONE;
}

struct error *output_publish(struct output *output)
{
	if (!output->temporary)
		return NULL;
	output->disposable = false;
	SCOPED(free_ptr) char *old = xasprintf("%s.old", output->path);
	if ((rename(output->path, old) < 0 && errno != ENOENT) ||
	    rename(output->temporary, output->path) < 0)
		return error_system(errno, "the trace is in %s, because %s cannot be replaced",
				    output->temporary, output->path);
	free(output->temporary);
	output->temporary = NULL;
	return NULL;
}

const char *output_name(const struct output *output)
{
	return output->temporary ? output->temporary : output->path;
}
