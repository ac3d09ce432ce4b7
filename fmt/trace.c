#include "fmt/trace.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

#include "base/file.h"
#include "fmt/native/reader.h"
#include "fmt/perf/reader.h"

enum { SNIFF_BYTES = 1 << 16 };

/* The native format comes last, as it is also recognized when its first bytes are damaged. */
static const struct trace_format *const formats[] = { &perf_format, &native_format };

static struct error *choose_format(struct trace *trace, int fd)
{
	struct stat status;
	if (fstat(fd, &status) < 0)
		return error_system(errno, "cannot read it");
	trace->bytes = status.st_size;
	SCOPED(buffer_deinit) struct buffer start = { 0 };
	TRY(file_read_at(fd, 0, SNIFF_BYTES, &start));
	if (!start.len)
		return error_new(ERR_FORMAT, "the file is empty");
	for (size_t i = 0; i < ARRAY_LEN(formats) && !trace->format; i++)
		if (formats[i]->recognize(start.data, start.len))
			trace->format = formats[i];
	return trace->format ? NULL
			     : error_new(ERR_FORMAT, "not a memrec trace or a perf.data file");
}

struct error *trace_open_fd(int fd, const char *path, struct notes *notes, struct trace **out)
{
	struct trace *trace = xcalloc(1, sizeof(*trace));
	trace->path = xstrdup(path);
	trace->notes = notes;
	struct error *err = choose_format(trace, fd);
	if (err)
		close_fd(&fd);
	else
		err = trace->format->open(trace, fd);
	if (err) {
		trace_close(trace);
		return error_wrap(err, "%s", path);
	}
	*out = trace;
	return NULL;
}

struct error *trace_open(const char *path, struct notes *notes, struct trace **out)
{
	int fd = open(path, O_RDONLY | O_CLOEXEC);
	if (fd < 0)
		return error_system(errno, "cannot open %s", path);
	TRY(trace_open_fd(fd, path, notes, out));
	(*out)->sideband.file = (*out)->path;
	return NULL;
}

void trace_close(struct trace *trace)
{
	if (!trace)
		return;
	if (trace->reader)
		trace->format->close(trace);
	sideband_deinit(&trace->sideband);
	free(trace->path);
	free(trace);
}

void scanner_deinit(struct scanner *scanner)
{
	if (scanner->trace)
		scanner->trace->format->scratch_destroy(scanner->scratch);
	*scanner = (struct scanner){ 0 };
}

struct error *scanner_scan(struct scanner *scanner, const struct trace *trace, size_t block,
			   uint64_t columns, batch_fn *receive, void *context)
{
	if (scanner->trace != trace) {
		scanner_deinit(scanner);
		*scanner = (struct scanner){ trace, trace->format->scratch_create(trace) };
	}
	return trace->format->scan(trace, scanner->scratch, block, columns, receive, context);
}

struct error *trace_scan(const struct trace *trace, uint64_t columns, batch_fn *receive,
			 void *context)
{
	SCOPED(scanner_deinit) struct scanner scanner = { 0 };
	for (size_t block = 0; block < trace->block_count; block++)
		TRY(scanner_scan(&scanner, trace, block, columns, receive, context));
	return NULL;
}
