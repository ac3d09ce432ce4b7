#include "decode/type/access.h"

#include "decode/binary/debug_info.h"
#include "decode/type/step.h"

/* Instructions that are entered only at the first and left only at the last. */
struct block {
	size_t first, last;
	bool reached, pending;
	struct state state; /* on entry */
};

struct flow {
	const struct x86_function *function;
	VEC(struct block) blocks;
	size_t *block_of; /* each instruction */
	local_vec locals;
	struct stepper stepper;
	struct place *places;
};

static const uint32_t *successors_of(const struct flow *flow,
				     const struct x86_instruction *instruction)
{
	return &flow->function->successors.at[instruction->first_successor];
}

static void find_blocks(struct flow *flow)
{
	size_t count = flow->function->instructions.len;
	SCOPED(free_ptr) bool *starts = xcalloc(count + 1, sizeof(*starts));
	starts[0] = true;
	for (size_t i = 0; i < count; i++) {
		const struct x86_instruction *instruction = &flow->function->instructions.at[i];
		if (instruction->successor_count == 1 && *successors_of(flow, instruction) == i + 1)
			continue;
		starts[i + 1] = true;
		for (size_t s = 0; s < instruction->successor_count; s++)
			starts[successors_of(flow, instruction)[s]] = true;
	}
	flow->block_of = xcalloc(count, sizeof(*flow->block_of));
	for (size_t i = 0; i < count; i++) {
		if (starts[i])
			vec_push(&flow->blocks, (struct block){ .first = i });
		vec_last(&flow->blocks)->last = i;
		flow->block_of[i] = flow->blocks.len - 1;
	}
}

static void run_block(struct flow *flow, const struct block *block)
{
	const struct x86_instruction *instructions = flow->function->instructions.at;
	flow->stepper.locals.len = 0;
	vec_for_each(local, &flow->locals)
		if (local->piece.start <= instructions[block->last].vaddr &&
		    local->piece.end > instructions[block->first].vaddr)
			vec_push(&flow->stepper.locals, *local);
	flow->stepper.state = block->state;
	for (size_t i = block->first; i <= block->last; i++)
		flow->places[i] = step(&flow->stepper, &instructions[i]);
}

static void pass_on(struct flow *flow, const struct block *block)
{
	const struct x86_instruction *last = &flow->function->instructions.at[block->last];
	for (size_t s = 0; s < last->successor_count; s++) {
		struct block *next = &flow->blocks.at[flow->block_of[successors_of(flow, last)[s]]];
		if (next->reached) {
			next->pending |= state_merge(&next->state, &flow->stepper.state);
		} else {
			next->state = flow->stepper.state;
			next->reached = next->pending = true;
		}
	}
}

/* Each block runs last with its final state, so `places` is left with what holds on every path. */
static void settle(struct flow *flow)
{
	for (bool again = true; again;) {
		again = false;
		vec_for_each(block, &flow->blocks) {
			if (!block->pending)
				continue;
			block->pending = false;
			again = true;
			run_block(flow, block);
			pass_on(flow, block);
		}
	}
	/* Exceptions, and jumps back from a function's cold part, come from outside. */
	vec_for_each(block, &flow->blocks) {
		if (!block->reached) {
			state_init(&block->state, false);
			run_block(flow, block);
		}
	}
}

void access_find_places(struct debug_info *info, struct type_pool *pool,
			const struct x86_function *function, struct place *places)
{
	struct debug_scopes scopes;
	if (!function->instructions.len || !debug_info_scopes(info, function->vaddr, &scopes) ||
	    !scopes.len)
		return;
	struct flow flow = { .function = function,
			     .stepper = { .info = info, .pool = pool },
			     .places = places };
	locals_read(pool, &scopes.at[0], &flow.locals);
	find_blocks(&flow);

	/* A cold part has a symbol of its own, but is entered with the frame already made. */
	Dwarf_Addr base, entry, end;
	bool is_entry =
		dwarf_ranges(&scopes.at[0], 0, &base, &entry, &end) > 0 && entry == function->vaddr;
	state_init(&flow.blocks.at[0].state, is_entry);
	flow.blocks.at[0].reached = flow.blocks.at[0].pending = true;
	settle(&flow);

	vec_deinit(&flow.blocks);
	vec_deinit(&flow.locals);
	vec_deinit(&flow.stepper.locals);
	free(flow.block_of);
}
