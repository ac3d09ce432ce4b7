#include "decode/stall/stall_stage.h"

#include <linux/perf_event.h>
#include <pthread.h>

#include "decode/level/capability.h"
#include "decode/stall/stall.h"

/* An interrupt has no access of its own, so what else perf was asked for, such as addr, is 0. */
#define KEPT_COLUMNS                                                                \
	(BIT(COL_IP) | BIT(COL_PID) | BIT(COL_TID) | BIT(COL_TIME) | BIT(COL_CPU) | \
	 BIT(COL_PERIOD) | BIT(COL_MODE) | BIT(COL_CHAIN) | BIT(COL_CGROUP))

struct stall_stage {
	struct trace_stage stage;
	const struct trace *trace;
	pthread_mutex_t lock; /* for the finders, so that threads decode a function only once */
	struct stall_finder *for_clocks, *for_cycles;
};

static struct error *pass(struct trace_stage *base, const struct batch *batch,
			  const struct stage_output *output)
{
	struct stall_stage *stage = (struct stall_stage *)base;
	const struct event *event = &stage->trace->sideband.events.at[batch->event];
	if (!event_has(event, CAP_STALLS))
		return stage_output_pass(output, batch);
	SCOPED(batch_deinit) struct batch found;
	batch_init(&found, batch->event, output->columns & event->columns, batch->rows);
	pthread_mutex_lock(&stage->lock);
	stall_recover(event_has(event, CAP_CLOCK) ? stage->for_clocks : stage->for_cycles, batch,
		      &found);
	pthread_mutex_unlock(&stage->lock);
	return found.rows ? output->receive(output->context, &found) : NULL;
}

static void destroy(struct trace_stage *base)
{
	struct stall_stage *stage = (struct stall_stage *)base;
	stall_finder_destroy(stage->for_clocks);
	stall_finder_destroy(stage->for_cycles);
	pthread_mutex_destroy(&stage->lock);
	free(stage);
}

/* A precise sample's registers are not those of its instruction: they may be the interrupt's, which
 * came later, and the file does not say. */
static bool counts_plain_cycles(const struct event *event)
{
	uint32_t code = event->config; /* the upper half picks a kind of core */
	return event->provenance == FROM_HARDWARE && event->type == PERF_TYPE_HARDWARE &&
	       !event->precise_ip &&
	       (code == PERF_COUNT_HW_CPU_CYCLES || code == PERF_COUNT_HW_REF_CPU_CYCLES);
}

/* Any other register that is missing only costs addresses. */
static bool has_needed_registers(const struct instruction_set *set, uint64_t mask)
{
	bits_for_each(bit, set->sampled_mask & ~mask)
		if (set->sampled_registers[bit] >= GENERAL_REGISTERS)
			return false;
	return mask;
}

static bool can_have_stalls(const struct instruction_set *set, const struct event *event,
			    uint64_t mask)
{
	bool takes_samples = event->period || event->frequency; /* and not another's of its group */
	return takes_samples && event->columns & BIT(COL_IP) && has_needed_registers(set, mask) &&
	       (event_has(event, CAP_CLOCK) || counts_plain_cycles(event));
}

void stall_stage_add(struct trace *trace, struct timeline *timeline)
{
	const struct instruction_set *set = arch_of(&trace->sideband.machine)->instruction_set;
	size_t count = MIN(trace->register_masks.len, trace->sideband.events.len);
	bool needed = false;
	for (size_t i = 0; set && set->decode && i < count; i++) {
		struct event *event = &trace->sideband.events.at[i];
		if (!can_have_stalls(set, event, trace->register_masks.at[i]))
			continue;
		if (event_has(event, CAP_CLOCK))
			event->provenance = FROM_TIMER;
		event->columns = (event->columns & KEPT_COLUMNS) | STALL_COLUMNS;
		needed = true;
	}
	if (!needed)
		return;
	struct stall_stage *stage = xcalloc(1, sizeof(*stage));
	stage->stage = (struct trace_stage){ .needs = BIT(COL_IP) | BIT(COL_PID) | BIT(COL_TIME) |
						      BIT(COL_MODE) | BIT(COL_REGISTERS),
					     .pass = pass,
					     .destroy = destroy };
	stage->trace = trace;
	pthread_mutex_init(&stage->lock, NULL);
	struct stall_options options = { .set = set,
					 .locate = locate_in_timeline,
					 .context = timeline };
	stage->for_clocks = stall_finder_create(&options);
	options.keeps_idle = true;
	stage->for_cycles = stall_finder_create(&options);
	vec_push(&trace->stages, &stage->stage);
}
