#include "record/sources/pmu/stack_copies.h"

#include "decode/arch/frame_abi.h"
#include "record/os/machine.h"
#include "record/sources/event/generic.h"
#include "record/sources/perf/ring.h"

enum {
	SMALLEST_COPY = 2 << 10,
	USUAL_COPY = 8 << 10,
	LARGEST_COPY = 32 << 10,
	/* In a second, on one CPU. Beyond this, larger copies disturb the caches that we measure.
	 */
	GENTLE_BYTES = 32 << 20,
	/* Where the rate depends on the program: what a busy one reaches in a second. */
	BUSY_FAULTS = 128 << 10,
	BUSY_SAMPLES = 16 << 10,
	/* A ring should last for 1/2 of a second without its reader, and must for 1/16. */
	WANTED_PART = 2,
	NEEDED_PART = 16,
};

static uint64_t samples_per_second(const struct planned_event *event)
{
	const struct perf_event_attr *attr = &event->attr;
	if (attr->freq)
		return MIN(attr->sample_freq, BUSY_FAULTS);
	if (attr->type != PERF_TYPE_SOFTWARE)
		return BUSY_SAMPLES;
	uint64_t events = generic_is_clock(attr) ? 1000 * 1000 * 1000 : BUSY_FAULTS;
	return MIN(events / MAX(attr->sample_period, 1) + 1, BUSY_FAULTS);
}

uint64_t stack_copies_wanted_ring(const struct plan *plan)
{
	uint64_t bytes = 0;
	vec_for_each(event, &plan->events)
		bytes += event->attr.sample_stack_user * samples_per_second(event);
	return bytes / WANTED_PART;
}

static void set_size(struct plan *plan, uint32_t size)
{
	vec_for_each(event, &plan->events)
		if (event->attr.sample_type & PERF_SAMPLE_STACK_USER)
			event->attr.sample_stack_user = size;
}

static size_t ring_size(const struct sample_options *sampling, const struct host *host,
			const struct plan *plan)
{
	if (sampling->mmap_pages)
		return sampling->mmap_pages * host->page_size;
	return ring_size_within(stack_copies_wanted_ring(plan), host_lockable(host), plan->cpus.len,
				host->page_size);
}

static void choose_size(const struct sample_options *sampling, const struct host *host,
			struct plan *plan)
{
	for (uint32_t size = LARGEST_COPY; size >= SMALLEST_COPY; size /= 2) {
		set_size(plan, size);
		uint64_t rate = stack_copies_wanted_ring(plan) * WANTED_PART;
		if (rate / NEEDED_PART <= ring_size(sampling, host, plan) &&
		    (size <= USUAL_COPY || rate <= GENTLE_BYTES))
			break;
	}
}

struct error *stack_copies_plan(const struct sample_options *sampling, const struct host *host,
				struct plan *plan)
{
	const struct frame_abi *abi = frame_abi_of(machine_arch(), 0);
	enum call_graph method = sampling->call_graph;
	if (!abi && method == CALL_GRAPH_DWARF)
		return error_new(ERR_USAGE, "memrec cannot unwind this architecture's stacks: give "
					    "--call-graph fp");
	/* On POWER every frame points to its caller's, so the kernel's chains are right. */
	bool has_pointers = abi && abi->frame_pointer != SLOT_NONE;
	bool copies = method == CALL_GRAPH_DWARF || (method == CALL_GRAPH_BEST && has_pointers);
	uint64_t registers = copies				      ? abi->sampled_mask
			     : has_pointers && abi->link != SLOT_NONE ? BIT(abi->link)
								      : 0;
	vec_for_each(event, &plan->events) {
		struct perf_event_attr *attr = &event->attr;
		if (!(attr->sample_type & PERF_SAMPLE_CALLCHAIN) || !registers)
			continue;
		attr->sample_type |= PERF_SAMPLE_REGS_USER | (copies ? PERF_SAMPLE_STACK_USER : 0);
		attr->sample_regs_user |= registers;
	}
	if (sampling->stack_copy)
		set_size(plan, sampling->stack_copy);
	else
		choose_size(sampling, host, plan);
	if (!stack_copies_wanted_ring(plan))
		return NULL;
	size_t ring = ring_size(sampling, host, plan);
	vec_for_each(event, &plan->events) {
		if (2 * (uint64_t)event->attr.sample_stack_user > ring && sampling->mmap_pages)
			return error_new(
				ERR_USAGE,
				"-m: the rings are too small for copies of the stack: enlarge "
				"them, or give --call-graph fp");
		/* The usual signal comes only when half of the ring is gone. */
		event->attr.watermark = 1;
		event->attr.wakeup_watermark = MIN(ring / 8, 1 << 20);
	}
	return NULL;
}
