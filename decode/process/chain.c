#include "decode/process/chain.h"

#include <linux/perf_event.h>

static enum cpu_mode mode_after(uint64_t mark)
{
	switch (mark) {
	case PERF_CONTEXT_KERNEL:
		return MODE_KERNEL;
	case PERF_CONTEXT_USER:
		return MODE_USER;
	case PERF_CONTEXT_HV:
		return MODE_HYPERVISOR;
	case PERF_CONTEXT_GUEST:
	case PERF_CONTEXT_GUEST_KERNEL:
		return MODE_GUEST_KERNEL;
	case PERF_CONTEXT_GUEST_USER:
		return MODE_GUEST_USER;
	default:
		return MODE_UNKNOWN;
	}
}

void resolve_callers(struct resolver *resolver, const struct batch *batch, size_t row,
		     site_vec *callers)
{
	uint64_t pid = batch_value(batch, COL_PID, row, VALUE_UNKNOWN);
	uint64_t time = batch_value(batch, COL_TIME, row, VALUE_UNKNOWN);
	enum cpu_mode sampled = batch_value(batch, COL_MODE, row, MODE_UNKNOWN), mode = sampled;
	size_t depth;
	const uint64_t *frames = batch_chain(batch, row, &depth);
	bool first = true, interrupted = true;
	callers->len = 0;
	for (size_t i = 0; i < depth; i++) {
		if (frames[i] >= FIRST_CONTEXT_MARK) {
			mode = mode_after(frames[i]);
			interrupted = true;
			continue;
		}
		/* Each mode starts with the instruction that was running. The rest are return
		 * addresses, and a call that ends its function returns to the start of the next
		 * one. */
		if (!first || (mode != sampled && sampled != MODE_UNKNOWN))
			vec_push(callers,
				 resolve_code(resolver, pid, time, mode, frames[i] - !interrupted));
		first = interrupted = false;
	}
}
