#include "record/sources/count/exec_watch.h"

#include <time.h>

#include "record/sources/event/plan.h"

enum {
	RING_BYTES = 128 << 10, /* about 200 execs */
	SAMPLE_TYPE = PERF_SAMPLE_TID | PERF_SAMPLE_TIME,
};

void exec_watch_init(struct exec_watch *watch)
{
	*watch = (struct exec_watch){ 0 };
	privileged_execs_init(&watch->privileged);
	perf_decoder_init(&watch->decoder);
	perf_decoder_add_event(&watch->decoder, &(struct perf_layout){ .sample_type = SAMPLE_TYPE,
								       .sample_id_all = true });
}

void exec_watch_deinit(struct exec_watch *watch)
{
	task_watch_deinit(&watch->tasks);
	perf_decoder_deinit(&watch->decoder);
	privileged_execs_deinit(&watch->privileged);
}

void exec_watch_add(struct exec_watch *watch, pid_t tid, bool inherit, const u64_vec *cpus,
		    int epoll)
{
	struct perf_event_attr attr = { DUMMY_ATTR,
					.sample_type = SAMPLE_TYPE,
					.inherit = inherit,
					.mmap = 1,
					.comm = 1,
					.task = 1,
					.sample_id_all = 1,
					.use_clockid = 1,
					.clockid = CLOCK_MONOTONIC };
	task_watch_add(&watch->tasks, attr, tid, cpus, RING_BYTES, epoll);
}

struct delivery {
	const struct perf_decoder *decoder;
	struct sideband *sideband;
};

static void deliver(void *context, const struct perf_record *record)
{
	const struct delivery *to = context;
	perf_decode_sideband(to->decoder, record, to->sideband);
}

struct error *exec_watch_drain(struct exec_watch *watch)
{
	/* The second pass brings the mappings that went to a ring just after it had been read. */
	for (int pass = 0; pass < 2 && (!pass || watch->privileged.suspects.len); pass++) {
		SCOPED(sideband_deinit) struct sideband rows = { 0 };
		vec_for_each(cpu, &watch->tasks.cpus)
			TRY(ring_drain(&cpu->ring, deliver,
				       &(struct delivery){ &watch->decoder, &rows }));
		privileged_execs_observe(&watch->privileged, &rows,
					 (struct privileged_execs_mark){ 0 });
		privileged_execs_settle(&watch->privileged, false);
	}
	return NULL;
}
