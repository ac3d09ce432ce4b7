#include "record/core/trace_file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "base/buffer.h"
#include "base/file.h"
#include "base/hash.h"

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

struct error *trace_file_expand(const char *pattern, char **path)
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
	*path = xstrdup(
		destination_descriptor(buffer_str(&out)) == STDOUT_FILENO ? "-" : buffer_str(&out));
	return NULL;
}

static struct error *refuse_terminal(const struct trace_file *output)
{
	return isatty(output->fd) ? error_new(ERR_USAGE,
					      "%s is a terminal, and a trace is binary: name a "
					      "file with -o, or use a pipe",
					      output->path)
				  : NULL;
}

static struct error *take_descriptor(struct trace_file *output, int fd)
{
	output->piped = true;
	/* One that closes on exec is our own, such as those of child_reserve_streams(). So is the
	 * simulator's socket. */
	struct stat status;
	if (fstat(fd, &status) < 0 || fcntl(fd, F_GETFD) & FD_CLOEXEC ||
	    (fd > STDERR_FILENO && S_ISSOCK(status.st_mode)))
		return error_new(ERR_USAGE, "-o: %s is closed", output->path);
	output->fd = fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
	if (output->fd < 0 || (fd == STDOUT_FILENO && dup2(STDERR_FILENO, fd) < 0))
		return error_system(errno, "cannot write to %s", output->path);
	return refuse_terminal(output);
}

/* In a sticky folder, only root and the owners may rename or replace a file. */
static bool is_protected(const struct stat *folder, const struct stat *file)
{
	uid_t self = geteuid();
	return folder->st_mode & S_ISVTX && self && self != folder->st_uid && self != file->st_uid;
}

/* What would make trace_file_publish() fail is better found before the command has run. */
static struct error *check_replaceable(const struct destination *to)
{
	SCOPED(free_ptr) char *name = xasprintf("%s.old", to->name);
	struct stat folder, old;
	int obstacle = 0;
	if (fstat(to->folder, &folder) < 0 || is_protected(&folder, &to->status))
		obstacle = EPERM;
	else if (fstatat(to->folder, name, &old, AT_SYMLINK_NOFOLLOW) < 0)
		obstacle = errno == ENOENT ? 0 : errno;
	else
		obstacle = S_ISDIR(old.st_mode) ? EISDIR : is_protected(&folder, &old) ? EPERM : 0;
	return obstacle ? error_system(obstacle, "cannot keep %s as %s.old", to->path, to->path)
			: NULL;
}

#define NAME_LOCK_REMEDY \
	"give each its own name with -o, where %r is the MPI rank and %p the process ID"

/* A folder opens only for reading, so its locks are all shared. A process therefore locks one byte
 * to ask, looks for the locks of others, and locks a second byte if there are none. Of two that ask
 * at once at least one sees the other, withdraws, and asks again a moment later. */
enum { ASKING, HOLDING, BYTES_PER_NAME };
enum { MOST_ATTEMPTS = 1000, LONGEST_PAUSE_US = 2000 };

static bool set_lock(int fd, off_t offset, short type)
{
	struct flock byte = { .l_type = type, .l_start = offset, .l_len = 1 };
	return fcntl(fd, F_OFD_SETLK, &byte) == 0;
}

static bool is_locked_by_another(int fd, off_t offset)
{
	struct flock byte = { .l_type = F_WRLCK, .l_start = offset, .l_len = 1 };
	return fcntl(fd, F_OFD_GETLK, &byte) == 0 && byte.l_type != F_UNLCK;
}

/* Keeps two recorders on one machine from writing the same name at once. The file may not exist
 * yet, and is replaced rather than opened, so the lock is on its folder, at an offset that the name
 * gives. Closing `*fd` gives it up. That is -1 where the folder may not be read or has no locks. */
static struct error *name_lock_take(const struct destination *to, int *fd)
{
	off_t start = (off_t)(hash_bytes(to->name, strlen(to->name)) / 4) * BYTES_PER_NAME;
	*fd = openat(to->folder, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	for (int i = 0; i < MOST_ATTEMPTS && !is_locked_by_another(*fd, start + HOLDING); i++) {
		if (!set_lock(*fd, start + ASKING, F_RDLCK)) {
			close_fd(fd);
			return NULL;
		}
		if (!is_locked_by_another(*fd, start + ASKING)) {
			set_lock(*fd, start + HOLDING, F_RDLCK);
			return NULL;
		}
		set_lock(*fd, start + ASKING, F_UNLCK);
		usleep(hash_mix(getpid(), monotonic_ns()) % LONGEST_PAUSE_US);
	}
	return error_new(ERR_USAGE, "another memrec is writing %s: %s", to->path, NAME_LOCK_REMEDY);
}

struct error *trace_file_open(struct trace_file *output, const char *path)
{
	int inherited = destination_descriptor(path);
	output->path = inherited == STDOUT_FILENO ? "stdout" : path;
	if (inherited >= 0)
		return take_descriptor(output, inherited);
	struct destination *to = &output->to;
	TRY(destination_find(to, path));
	if (destination_is_stream(to)) {
		output->piped = S_ISFIFO(to->status.st_mode);
		TRY(destination_open_stream(to, &output->fd));
		return refuse_terminal(output);
	}
	TRY(destination_create_temp(to, &output->fd));
	TRY(name_lock_take(to, &output->lock));
	output->regular = true;
	return to->status.st_mode ? check_replaceable(to) : NULL;
}

void trace_file_deinit(struct trace_file *output)
{
	destination_deinit(&output->to);
	free(output->stranded);
	close_fd(&output->fd);
	close_fd(&output->lock);
	*output = TRACE_FILE_NONE;
}

struct error *trace_file_publish(struct trace_file *output)
{
	if (!output->regular)
		return NULL;
	struct destination *to = &output->to;
	SCOPED(free_ptr) char *old = xasprintf("%s.old", to->name);
	struct error *err = destination_publish(to, output->fd, old);
	if (!err || !*to->temp_name)
		return err;
	const char *path = output->path;
	output->stranded = xasprintf("%.*s%s", (int)(path_base(path) - path), path, to->temp_name);
	output->path = output->stranded;
	*to->temp_name = 0;
	return error_wrap(err, "the trace is in %s", output->stranded);
}

struct error *trace_file_check_kept(const struct trace_file *output)
{
	struct stat ours, named;
	if (!output->regular || fstat(output->fd, &ours) < 0)
		return NULL;
	if (fstatat(output->to.folder, output->to.name, &named, AT_SYMLINK_NOFOLLOW) == 0 &&
	    !file_is_same(&ours, &named))
		return error_new(ERR_UNSUPPORTED,
				 "%s is not this run's trace: another file took its name "
				 "meanwhile; if several record at once, %s",
				 output->path, NAME_LOCK_REMEDY);
	if (ours.st_nlink)
		return NULL;
	return error_new(ERR_UNSUPPORTED,
			 "%s was removed while it was written, so the trace is lost", output->path);
}
