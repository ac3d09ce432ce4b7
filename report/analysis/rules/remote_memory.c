/* Data lies in another node's RAM than that of the threads that use it. */
#include "report/analysis/rules/rule.h"

#define LEAST_REMOTE 0.25 /* of the walk's accesses to RAM */
#define LINK_SHARE 0.4	  /* of a remote access's time */

static bool judge(struct symptom *symptom)
{
	const struct walk *walk = symptom->walk;
	struct tally remote = walk->accesses.of[SUBSET_REMOTE_RAM];
	symptom->cost = (double)cost_of(remote, walk->all->total);
	symptom->saved =
		LINK_SHARE * (walk_is_modelled(walk) ? (double)remote.stall : symptom->cost);
	return remote.samples;
}

static bool tell(struct fault *fault)
{
	double remote = accesses_part(&fault->accesses, SUBSET_REMOTE_RAM, SUBSET_RAM);
	buffer_printf(&fault->why, "%.0f%% of its %s", 100 * remote,
		      fault->accesses.of[SUBSET_OTHER_CHIP].samples
			      ? "accesses beyond this chip's caches go to another chip"
			      : "RAM accesses go to another node");
	buffer_puts(
		&fault->remedy,
		"Let the thread that uses each part be the first to touch it, and pin the threads; "
		"or, if all threads use all of it, interleave it with numactl --interleave.");
	return remote >= LEAST_REMOTE;
}

const struct rule remote_memory_rule = {
	.name = "remote-memory",
	.needs = NEED_LEVELS | NEED_NODES,
	.judge = judge,
	.about_other_time = true,
	.scope = SCOPE_DATA,
	.counts = SUBSET_REMOTE_RAM,
	.tell = tell,
};
