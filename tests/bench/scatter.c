/* scatter IN OUT: copies a trace, and gives each sample a data address at random in 8 GB. One in
 * 16 also becomes a HITM. The result is synthetic: the worst case for reports that keep something
 * for each address. */
#include <fcntl.h>
#include <linux/perf_event.h>
#include <stdio.h>

#include "base/hash.h"
#include "fmt/native/writer.h"
#include "fmt/open.h"

#define START UINT64_C(0x7e0000000000)
#define SIZE (UINT64_C(8) << 30)
#define LOCAL_HITM                                                           \
	(PERF_MEM_S(OP, LOAD) | PERF_MEM_S(LVL, HIT) | PERF_MEM_S(LVL, L3) | \
	 PERF_MEM_S(SNOOP, HITM) | PERF_MEM_S(TLB, HIT) | PERF_MEM_S(TLB, L1))

struct copy {
	struct native_writer *writer;
	struct batch batch;
	uint64_t samples;
};

static struct error *flush(struct copy *copy)
{
	struct error *err =
		copy->batch.rows ? native_write_batch(copy->writer, &copy->batch) : NULL;
	batch_deinit(&copy->batch);
	copy->batch = (struct batch){ 0 };
	return err;
}

static struct error *scatter(void *context, const struct batch *from)
{
	struct copy *copy = context;
	struct batch *to = &copy->batch;
	if (to->event != from->event || to->columns != from->columns ||
	    to->rows + from->rows > to->capacity) {
		TRY(flush(copy));
		batch_init(to, from->event, from->columns, NATIVE_CHUNK_ROWS);
	}
	batch_append(to, from, 0, from->rows);
	for (size_t row = to->rows - from->rows; to->col[COL_ADDR] && row < to->rows; row++) {
		uint64_t random = hash_mix(1, hash_mix(0, ++copy->samples));
		to->col[COL_ADDR][row] = START + random % (SIZE / 8) * 8;
		if (to->col[COL_DATA_SRC] && random >> 60 == 0)
			to->col[COL_DATA_SRC][row] = LOCAL_HITM;
	}
	return NULL;
}

static void map_the_addresses(struct sideband *sideband)
{
	vec_for_each(task, &sideband->tasks)
		if (task->change == TASK_EXEC)
			vec_push(&sideband->mappings,
				 (struct mapping){ .time = task->time + 1,
						   .pid = task->pid,
						   .start = START,
						   .size = SIZE,
						   .flags = MAPPING_READ | MAPPING_WRITE,
						   .path = "//anon" });
}

static struct error *copy_trace(const char *in, const char *out)
{
	struct trace *trace;
	TRY(trace_open(in, (struct trace_options){ 0 }, &trace));
	map_the_addresses(&trace->sideband);
	SCOPED(close_fd) int fd = open(out, O_WRONLY | O_CREAT | O_TRUNC, 0644);
	struct copy copy = { .writer = native_writer_create(fd) };
	struct error *err = native_write_sideband(copy.writer, &trace->sideband);
	err = err ?: trace_scan(trace, ALL_COLUMNS, scatter, &copy);
	err = error_first(err, flush(&copy));
	err = err ?: native_write_end(copy.writer);
	native_writer_destroy(copy.writer);
	trace_close(trace);
	return error_wrap(err, "writing %s", out);
}

int main(int argc, char **argv)
{
	struct error *err =
		argc == 3 ? copy_trace(argv[1], argv[2]) : error_new(ERR_USAGE, "give IN and OUT");
	if (err)
		fprintf(stderr, "scatter: %s\n", err->message);
	return err != NULL;
}
