/* A function's data lies in another node's RAM. */
#include "report/analysis/rules/rule.h"

#define LEAST_REMOTE 0.25 /* of the whole traversal's accesses to RAM */

static bool confirm(struct fault *fault, struct buffer *why)
{
	fault->accesses = fault->traversal->accesses;
	double remote = accesses_part(&fault->accesses, SUBSET_REMOTE_RAM, SUBSET_RAM);
	buffer_printf(why, "%.0f%% of its %s", 100 * remote,
		      fault->accesses.of[SUBSET_OTHER_CHIP].samples
			      ? "accesses beyond this chip's caches go to another chip"
			      : "RAM accesses go to another node");
	return remote >= LEAST_REMOTE;
}

const struct rule remote_memory_rule = {
	.name = "remote-memory",
	.remedy =
		"Let the thread that uses each part be the first to touch it, and pin the threads; "
		"or, if all threads use all of it, interleave it with numactl --interleave.",
	.needs = NEED_LEVELS | NEED_NODES,
	.counts = SUBSET_REMOTE_RAM,
	.confirm = confirm,
};
