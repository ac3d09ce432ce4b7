/* The part of the model that makes cores and puts threads on them. */
#include "record/sources/sim/model/model.h"

static void forget_line_hints(struct sim_core *core)
{
	for (int i = 0; i < SIM_LINE_HINTS; i++)
		core->line_hints[i][SIM_LOAD] = core->line_hints[i][SIM_STORE] = SIM_NO_HINT;
}

static void make_cache(const struct sim_model *model, enum sim_level level, struct sim_cache *out)
{
	const struct sim_shape *shape = &model->geometry.caches[level];
	sim_cache_init(out, shape->size >> model->line_shift, shape->ways, model->allocate);
}

static struct sim_core *make_core(struct sim_model *model, unsigned number)
{
	const struct sim_shape *l1 = &model->geometry.caches[SIM_L1], *tlbs = model->geometry.tlbs;
	size_t first_page = 1 + SIM_STAND_INS, first_line = first_page + tlbs[SIM_TLB1].size;
	size_t lines = l1->size >> model->line_shift;
	struct sim_core *core =
		model->allocate(sizeof(*core) + (first_line + lines) * sizeof(struct sim_slot));
	core->number = number;
	core->node = sim_node_of_core(&model->geometry, number);
	sim_slots_init(&core->tlb1, tlbs[SIM_TLB1].size, tlbs[SIM_TLB1].ways, model->page_shift,
		       core->slots, first_page);
	sim_cache_init(&core->tlb2, tlbs[SIM_TLB2].size, tlbs[SIM_TLB2].ways, model->allocate);
	sim_slots_init(&core->l1, lines, l1->ways, model->line_shift, core->slots, first_line);
	make_cache(model, SIM_L2, &core->l2);
	core->l3 = core->l2.behind = &model->l3[core->node];
	if (!core->l3->tags)
		make_cache(model, SIM_L3, core->l3);
	return core;
}

void sim_model_init(struct sim_model *model, const struct sim_geometry *geometry,
		    sim_allocator *allocate, sim_backing_fn *backing_at)
{
	const struct sim_shape *l2 = &geometry->caches[SIM_L2];
	uint64_t l2_sets = l2->size / geometry->line / l2->ways;
	model->geometry = *geometry;
	model->line_shift = __builtin_ctzll(geometry->line);
	model->page_shift = __builtin_ctzll(geometry->page);
	/* Any other number of sets spreads the usual strides by itself. */
	model->colours = !(l2_sets & (l2_sets - 1));
	model->is_usual = model->colours && model->line_shift == SIM_USUAL_LINE_SHIFT &&
			  model->page_shift == SIM_UNIT_SHIFT && geometry->nodes == 1;
	model->allocate = allocate;
	model->backing_at = backing_at;
	model->penalties = sim_penalties_of(geometry);
	sim_model_add_thread(model);
	model->core = model->cores[0] = make_core(model, 0);
}

unsigned sim_model_add_thread(struct sim_model *model)
{
	unsigned best = model->threads_started++ % model->geometry.nodes;
	for (unsigned core = best; core < model->geometry.cores; core += model->geometry.nodes)
		if (model->threads[core] < model->threads[best])
			best = core;
	model->threads[best]++;
	return sim_sharing_add_thread(&model->sharing, best);
}

void sim_model_end_thread(struct sim_model *model, unsigned thread)
{
	struct sim_thread *ended = &model->sharing.threads[thread];
	model->threads[ended->core] -= ended->alive;
	ended->alive = false;
}

void sim_model_end_other_threads(struct sim_model *model)
{
	for (unsigned thread = 0; thread < SIM_MAX_THREADS; thread++)
		if (thread != model->sharing.running)
			sim_model_end_thread(model, thread);
}

void sim_model_run(struct sim_model *model, unsigned thread)
{
	unsigned core = model->sharing.threads[thread].core;
	if (!model->cores[core])
		model->cores[core] = make_core(model, core);
	sim_cache_catch_up(&model->core->l2);
	sim_cache_catch_up(&model->core->tlb2);
	model->core = model->cores[core];
	sim_sharing_run(&model->sharing, thread, model->allocate);
	if (model->sharing.lines)
		forget_line_hints(model->core);
}

/* So that no access takes the short cut to a page that is gone. */
static void forget_translations(struct sim_core *core, uint64_t start, uint64_t end)
{
	for (struct sim_slot *slot = core->slots + 1; slot < core->l1.sets_at; slot++)
		if (slot->start >= start && slot->start < end)
			*slot = SIM_EMPTY_SLOT;
}

void sim_model_unmap(struct sim_model *model, uint64_t start, uint64_t size)
{
	/* A page that is only partly unmapped stays where it is. */
	uint64_t page = model->geometry.page, end = (start + size) & -page;
	start = (start + page - 1) & -page;
	sim_pages_forget(&model->pages, start, end);
	for (unsigned core = 0; core < model->geometry.cores; core++)
		if (model->cores[core])
			forget_translations(model->cores[core], start, end);
}

void sim_model_meet_others(struct sim_model *model, sim_others_fn *ask_others)
{
	model->ask_others = ask_others;
	forget_line_hints(model->core);
}
