/* Any trace as a perf.data. */
#include "fmt/perf_data/writer.h"
#include "report/export/export.h"

static struct error *write_file(const struct export_job *job)
{
	return perf_write_trace(job->app->dataset->inputs.at[0].trace, job->fd);
}

const struct export_format perf_export = {
	.name = "perf",
	.help = "perf.data, for perf report and perf c2c",
	.write = write_file,
	.binary = true,
	.whole_trace = true,
};
