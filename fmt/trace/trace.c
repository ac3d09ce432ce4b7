#include "fmt/trace/trace.h"

#include <errno.h>

#include "base/cli/progress.h"
#include "base/file.h"
#include "base/memory.h"

struct error *trace_add_file(struct trace *trace, int fd, uint64_t *size)
{
	struct stat status;
	*size = 0;
	if (fstat(fd, &status) < 0)
		return error_system(errno, "cannot read it");
	vec_push(&trace->files, status);
	*size = status.st_size;
	memory_allow_trace(*size);
	return NULL;
}

bool trace_reads_file(const struct trace *trace, const struct stat *file)
{
	vec_for_each(own, &trace->files)
		if (file_is_same(own, file))
			return true;
	return false;
}

void trace_close(struct trace *trace)
{
	if (!trace)
		return;
	if (trace->format && trace->reader)
		trace->format->close(trace);
	vec_for_each(stage, &trace->stages)
		(*stage)->destroy(*stage);
	vec_deinit(&trace->stages);
	vec_deinit(&trace->register_masks);
	sideband_deinit(&trace->sideband);
	notes_deinit(&trace->unread);
	vec_deinit(&trace->files);
	free(trace->path);
	free(trace);
}

void scanner_deinit(struct scanner *scanner)
{
	if (scanner->trace)
		scanner->trace->format->scratch_destroy(scanner->scratch);
	*scanner = (struct scanner){ 0 };
}

struct error *stage_output_pass(const struct stage_output *output, const struct batch *batch)
{
	struct batch wanted = *batch;
	wanted.columns &= output->columns;
	bits_for_each(column, batch->columns & ~output->columns)
		wanted.col[column] = NULL;
	return output->receive(output->context, &wanted);
}

struct staged_scan {
	struct trace_stage *stage;
	struct stage_output output;
};

static struct error *pass_to_stage(void *context, const struct batch *batch)
{
	const struct staged_scan *scan = context;
	return scan->stage->pass(scan->stage, batch, &scan->output);
}

/* Scans the block through the first `stages`. */
static struct error *scan_through(const struct scanner *scanner, size_t stages,
				  struct stage_output output)
{
	const struct trace *trace = scanner->trace;
	if (!stages)
		return trace->format->scan(trace, scanner->scratch, output.block, output.columns,
					   trace->stages.len ? NULL : scanner->changes,
					   output.receive, output.context);
	struct staged_scan scan = { trace->stages.at[stages - 1], output };
	if (scan.stage->only_for && !(scan.stage->only_for & output.columns))
		return scan_through(scanner, stages - 1, output);
	TRY(scan_through(scanner, stages - 1,
			 (struct stage_output){ output.columns | scan.stage->needs, output.block,
						pass_to_stage, &scan }));
	if (scan.stage->end_block)
		scan.stage->end_block(scan.stage, output.block);
	return NULL;
}

struct error *scanner_scan(struct scanner *scanner, const struct trace *trace, size_t block,
			   uint64_t columns, batch_fn *receive, void *context)
{
	if (scanner->trace != trace) {
		const u64_vec *changes = scanner->changes;
		scanner_deinit(scanner);
		*scanner = (struct scanner){ trace, trace->format->scratch_create(trace), changes };
	}
	return scan_through(scanner, trace->stages.len,
			    (struct stage_output){ columns, block, receive, context });
}

struct error *scanner_flush(struct scanner *scanner, batch_fn *receive, void *context)
{
	return scanner->trace && scanner->trace->format->flush_sums
		       ? scanner->trace->format->flush_sums(scanner->scratch, receive, context)
		       : NULL;
}

struct error *trace_scan(const struct trace *trace, uint64_t columns, batch_fn *receive,
			 void *context)
{
	SCOPED(scanner_deinit) struct scanner scanner = { 0 };
	SCOPED(progress_end)
	struct progress progress = { "Reading samples", trace->block_count, 0 };
	for (size_t block = 0; block < trace->block_count; block++) {
		progress_reach(&progress, block);
		TRY(scanner_scan(&scanner, trace, block, columns, receive, context));
	}
	return NULL;
}

struct error *trace_scan_table(const struct trace *trace, enum trace_table table, part_fn *receive,
			       void *context)
{
	size_t parts = table == TRACE_TOTALS ? trace->total_parts : trace->allocation_parts;
	return parts ? trace->format->scan_table(trace, table, receive, context) : NULL;
}
