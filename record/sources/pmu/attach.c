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

/* Appends the threads that are not in `known`, and adds them to it. */
static void list_new_threads(const struct target *target, struct rowmap *known, u64_vec *fresh)
{
	SCOPED(u64_vec_deinit) u64_vec tids = { 0 };
	vec_for_each(pid, &target->processes)
		proc_list_threads(*pid, &tids);
	vec_for_each(tid, &tids) {
		size_t count = known->len;
		if (rowmap_intern(known, tid) == count)
			vec_push(fresh, *tid);
	}
}

struct error *attach_open(struct opener *opener, const struct target *target, bool *duplicates)
{
	SCOPED(rowmap_deinit) struct rowmap known;
	rowmap_init(&known, 1, 0);
	for (int listing = 0; listing < MAX_LISTINGS; listing++) {
		SCOPED(u64_vec_deinit) u64_vec fresh = { 0 };
		list_new_threads(target, &known, &fresh);
		if (!fresh.len)
			break;
		opener->late = *duplicates = listing > 0 && target->pids.len;
		opener->tasks = known.len;
		vec_for_each(tid, &fresh)
			TRY(opener_add_task(opener, (pid_t)*tid,
					    target->pids.len || u64_vec_has(&target->tids, *tid)));
		usleep(BIRTH_US);
	}
	if (!opener->descriptors->len)
		return error_new(ERR_USAGE, "the target ended before memrec could attach");
	return NULL;
}

void attach_describe(const struct target *target, struct sink *sink, struct notes *notes)
{
	SCOPED(u64_vec_deinit) u64_vec all = { 0 };
	if (!target) {
		proc_list_processes(&all);
		vec_push(&sink_sideband(sink)->tasks,
			 (struct task){ .change = TASK_NAME, .comm = "swapper" });
	}
	size_t hidden = 0;
	vec_for_each(pid, target ? &target->processes : &all)
		hidden += !proc_describe(*pid, sink_sideband(sink));
	if (hidden)
		notes_add(
			notes,
			"the mappings of %s running process%s could not be read, so samples there "
			"lack names: that needs root or CAP_SYS_PTRACE",
			human_count(hidden).text, hidden == 1 ? "" : "es");
}
