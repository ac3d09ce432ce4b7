#include "record/sources/pmu/attach.h"

#include <unistd.h>

#include "base/human.h"

enum {
	/* A process that never stops starting threads has new ones at every listing. But a thread
	 * is missed only if its ancestors, one for each listing, were each started too early. */
	MAX_LISTINGS = 8,
	/* A thread that is being made has passed the point of inheriting before /proc shows it. */
	BIRTH_US = 2000,
};

void attach_plan_threads(struct plan *plan)
{
	struct planned_event tracker = { .name = "dummy",
					 .pmu = "software",
					 .provenance = FROM_SOFTWARE,
					 .leader = NO_LEADER,
					 .silent = true,
					 .undelayed = true };
	bool has_tracker = false;
	vec_for_each(event, &plan->events) {
		has_tracker |= event->undelayed;
		event->attr.inherit = event->undelayed;
	}
	if (has_tracker)
		return;
	vec_for_each(event, &plan->events) {
		struct perf_event_attr *attr = &event->attr;
		tracker.attr = (struct perf_event_attr){
			.type = PERF_TYPE_SOFTWARE,
			.size = attr->size,
			.config = PERF_COUNT_SW_DUMMY,
			.sample_period = 1,
			.read_format = attr->read_format,
			.sample_type = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_TID | PERF_SAMPLE_TIME |
				       PERF_SAMPLE_CPU,
			.disabled = 1,
			.inherit = 1,
			.exclude_kernel = 1,
			.exclude_hv = 1,
			.mmap = 1,
			.mmap2 = 1,
			.mmap_data = 1,
			.comm = 1,
			.comm_exec = 1,
			.task = 1,
			.sample_id_all = 1,
			.use_clockid = attr->use_clockid,
			.clockid = attr->clockid,
		};
		attr->mmap = attr->mmap2 = attr->mmap_data = 0;
		attr->comm = attr->comm_exec = attr->task = 0;
	}
	vec_for_each(cpu, &plan->cpus)
		vec_push(&tracker.cpus, *cpu);
	vec_push(&plan->events, tracker);
}

static bool is_sampled(const struct targets *targets, uint64_t tid)
{
	vec_for_each(task, &targets->tasks)
		if (targets->whole_processes || task->tid == tid)
			return true;
	return false;
}

/* Appends the threads that are not in `known`, and adds them to it. */
static void list_new_threads(const struct targets *targets, struct rowmap *known, u64_vec *fresh)
{
	SCOPED(u64_vec_deinit) u64_vec tids = { 0 };
	vec_for_each(pid, &targets->pids)
		proc_list_threads(*pid, &tids);
	vec_for_each(tid, &tids) {
		size_t count = known->len;
		if (rowmap_intern(known, tid) == count)
			vec_push(fresh, *tid);
	}
}

struct error *attach_open(struct opener *opener, const struct targets *targets, bool *duplicates)
{
	SCOPED(rowmap_deinit) struct rowmap known;
	rowmap_init(&known, 1, 0);
	for (int listing = 0; listing < MAX_LISTINGS; listing++) {
		SCOPED(u64_vec_deinit) u64_vec fresh = { 0 };
		list_new_threads(targets, &known, &fresh);
		if (!fresh.len)
			break;
		opener->late = *duplicates = listing > 0 && targets->whole_processes;
		opener->tasks = known.len;
		vec_for_each(tid, &fresh)
			TRY(opener_add_task(opener, (pid_t)*tid, is_sampled(targets, *tid)));
		usleep(BIRTH_US);
	}
	if (!opener->descriptors->len)
		return error_new(ERR_USAGE, "the target ended before memrec could attach");
	return NULL;
}

void attach_describe(const struct targets *targets, struct sink *sink, struct notes *notes)
{
	SCOPED(u64_vec_deinit) u64_vec all = { 0 };
	if (!targets) {
		proc_list_processes(&all);
		vec_push(&sink_sideband(sink)->tasks,
			 (struct task){ .change = TASK_NAME, .comm = "swapper" });
	}
	size_t hidden = 0;
	vec_for_each(pid, targets ? &targets->pids : &all)
		hidden += !proc_describe(*pid, sink_sideband(sink));
	if (hidden)
		notes_add(
			notes,
			"the mappings of %s running process%s could not be read, so samples there "
			"lack names: that needs root or CAP_SYS_PTRACE",
			human_count(hidden).text, hidden == 1 ? "" : "es");
}
