#include "report/view/export.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "fmt/perf/writer.h"

static struct error *export_perf(struct invocation *invocation, int fd)
{
	return perf_write_trace(invocation->dataset->inputs.at[0].trace, fd);
}

static const struct export_format {
	const char *name;
	struct error *(*write)(struct invocation *invocation, int fd);
	bool binary;
	bool whole_trace; /* it converts one recording as it is: no merging, no filters */
} formats[] = {
	{ "memrec", export_memrec, .binary = true, .whole_trace = true },
	{ "perf", export_perf, .binary = true, .whole_trace = true },
};

void export_list_formats(struct words *out)
{
	for (size_t i = 0; i < ARRAY_LEN(formats); i++)
		words_add(out, formats[i].name, NULL);
}

static struct error *choose_format(const char *name, const struct export_format **out)
{
	for (*out = formats; *out < formats + ARRAY_LEN(formats); ++*out)
		if (name && str_eq(name, (*out)->name))
			return NULL;
	SCOPED(words_deinit) struct words valid = { 0 };
	export_list_formats(&valid);
	return name ? error_new(ERR_USAGE, "unknown format '%s' for --to%s; valid are: %s", name,
				suggest_word(name, &valid), words_join(&valid))
		    : error_new(ERR_USAGE, "export needs --to, with one of: %s",
				words_join(&valid));
}

static struct error *check_usage(const struct settings *settings,
				 const struct export_format *format)
{
	if (!settings->output || !*settings->output)
		return error_new(ERR_USAGE, "export needs -o FILE, or -o - for standard output");
	if (format->whole_trace && settings->inputs.len > 1)
		return error_new(ERR_USAGE, "--to %s converts one file at a time: give one -i",
				 format->name);
	return NULL;
}

static struct error *refuse_input(const struct dataset *dataset, const char *name,
				  const struct stat *target)
{
	vec_for_each(input, &dataset->inputs)
		if (trace_reads_file(input->trace, target))
			return error_new(ERR_USAGE, "%s is an input: name another file with -o",
					 name);
	return NULL;
}

static struct error *write_stream(struct invocation *invocation, const struct export_format *format,
				  const char *name, int fd)
{
	struct stat status;
	if (fd < 0 || fstat(fd, &status) < 0)
		return error_system(errno, "cannot write %s", name);
	TRY(refuse_input(invocation->dataset, name, &status));
	if (format->binary && isatty(fd))
		return error_new(ERR_USAGE,
				 "%s is a terminal, and this format is binary: name a file with -o",
				 name);
	return error_wrap(format->write(invocation, fd), "%s", name);
}

static struct error *replace_file(struct invocation *invocation, const struct export_format *format,
				  const char *path)
{
	SCOPED(free_ptr)
	char *draft = xasprintf("%.*s.memrep-XXXXXX", (int)(path_base(path) - path), path);
	int fd = mkostemp(draft, O_CLOEXEC);
	if (fd < 0)
		return error_system(errno, "cannot write %s", path);
	fchmod(fd, S_IRUSR | S_IWUSR); /* whatever the umask */
	struct error *err = error_wrap(format->write(invocation, fd), "%s", path);
	if ((close(fd) < 0 && !err) || (!err && rename(draft, path) < 0))
		err = error_system(errno, "cannot write %s", path);
	if (err)
		unlink(draft);
	return err;
}

struct error *view_export(struct invocation *invocation)
{
	const struct export_format *format;
	TRY(choose_format(invocation->settings->export_to, &format));
	TRY(check_usage(invocation->settings, format));
	TRY(invocation_open(invocation));
	if (format->whole_trace && invocation->dataset->filter)
		return error_new(ERR_USAGE, "--to %s copies every sample, so it takes no filters",
				 format->name);

	const char *path = invocation->settings->output;
	if (str_eq(path, "-"))
		return write_stream(invocation, format, "stdout", STDOUT_FILENO);
	struct stat status;
	if (stat(path, &status) < 0)
		return replace_file(invocation, format, path);
	TRY(refuse_input(invocation->dataset, path, &status));
	if (!S_ISREG(status.st_mode)) {
		SCOPED(close_fd) int fd = open(path, O_WRONLY | O_CLOEXEC | O_NOCTTY);
		return write_stream(invocation, format, path, fd);
	}
	if (lstat(path, &status) == 0 && S_ISLNK(status.st_mode))
		return error_new(ERR_USAGE,
				 "%s is a symbolic link, which memrep does not write through: name "
				 "another file with -o",
				 path);
	return replace_file(invocation, format, path);
}
