#include "decode/unwind/unwind_stage.h"

#include <pthread.h>

#include "decode/unwind/unwind.h"

struct unwind_stage {
	struct trace_stage stage;
	const struct trace *trace;
	struct timeline *timeline;
	pthread_mutex_t lock; /* for the rest */
	VEC(struct unwinder *) idle;
	bool *counted; /* by block: whether it is in `cuts`, since there may be many scans */
	size_t blocks_counted;
	struct chain_cuts cuts;
	char *note;
};

static struct unwinder *borrow_unwinder(struct unwind_stage *stage)
{
	pthread_mutex_lock(&stage->lock);
	struct unwinder *idle = stage->idle.len ? stage->idle.at[--stage->idle.len] : NULL;
	pthread_mutex_unlock(&stage->lock);
	return idle
		       ?: unwinder_create(&stage->trace->sideband.machine, locate_in_timeline,
					  stage->timeline);
}

static void update_note(struct unwind_stage *stage)
{
	SCOPED(free_ptr)
	char *text = chain_cuts_explain(&stage->cuts, timeline_binaries(stage->timeline));
	char *note = text ? xasprintf("%s: %s", stage->trace->path, text) : NULL;
	if (note || stage->note)
		notes_replace(stage->trace->notes, stage->note, note);
	free(stage->note);
	stage->note = note;
}

/* A scan may stop early, so the note does not wait for the last block. */
static void end_block(struct trace_stage *base, size_t block)
{
	struct unwind_stage *stage = (struct unwind_stage *)base;
	pthread_mutex_lock(&stage->lock);
	if (!stage->counted[block]) {
		stage->counted[block] = true;
		size_t count = ++stage->blocks_counted;
		if (count == stage->trace->block_count || !(count & (count - 1)))
			update_note(stage);
	}
	pthread_mutex_unlock(&stage->lock);
}

static struct error *pass(struct trace_stage *base, const struct batch *batch,
			  const struct stage_output *output)
{
	struct unwind_stage *stage = (struct unwind_stage *)base;
	const struct sideband *sideband = &stage->trace->sideband;
	const struct event *event = &sideband->events.at[batch->event];
	if (!batch->col[COL_REGISTERS] || !(event->columns & BIT(COL_CHAIN)))
		return stage_output_pass(output, batch);
	SCOPED(chain_cuts_deinit) struct chain_cuts cuts;
	chain_cuts_init(&cuts);
	struct unwinder *unwinder = borrow_unwinder(stage);
	struct batch unwound =
		unwind_batch(unwinder, batch, registers_are_late(&sideband->machine, event), &cuts);
	struct error *err = stage_output_pass(output, &unwound);
	pthread_mutex_lock(&stage->lock);
	vec_push(&stage->idle, unwinder);
	if (!stage->counted[output->block])
		chain_cuts_add(&stage->cuts, &cuts);
	pthread_mutex_unlock(&stage->lock);
	return err;
}

static void destroy(struct trace_stage *base)
{
	struct unwind_stage *stage = (struct unwind_stage *)base;
	vec_for_each(unwinder, &stage->idle)
		unwinder_destroy(*unwinder);
	vec_deinit(&stage->idle);
	free(stage->counted);
	chain_cuts_deinit(&stage->cuts);
	free(stage->note);
	pthread_mutex_destroy(&stage->lock);
	free(stage);
}

void unwind_stage_add(struct trace *trace, struct timeline *timeline)
{
	uint64_t registers = 0;
	vec_for_each(mask, &trace->register_masks)
		registers |= *mask;
	if (!registers)
		return;
	struct unwind_stage *stage = xcalloc(1, sizeof(*stage));
	stage->stage = (struct trace_stage){ .needs = UNWIND_COLUMNS,
					     .only_for = BIT(COL_CHAIN),
					     .pass = pass,
					     .end_block = end_block,
					     .destroy = destroy };
	stage->trace = trace;
	stage->timeline = timeline;
	pthread_mutex_init(&stage->lock, NULL);
	stage->counted = xcalloc(trace->block_count + 1, sizeof(*stage->counted));
	chain_cuts_init(&stage->cuts);
	vec_push(&trace->stages, &stage->stage);
}
