#include "decode/type/access.h"

#include "decode/binary/debug_info.h"
#include "decode/type/step.h"

/* Instructions that are entered only at the first and left only at the last. */
struct basic_block {
	size_t first, last;
	bool reached, pending;
	uint64_t inferred;  /* registers; see state_infer() */
	struct state state; /* on entry */
};

struct type_flow {
	const struct disassembly *function;
	VEC(struct basic_block) blocks;
	size_t *block_of; /* each instruction */
	local_vec locals;
	struct stepper stepper;
	struct place *places;
};

static void find_blocks(struct type_flow *flow)
{
	size_t count = flow->function->instructions.len;
	SCOPED(free_ptr) bool *starts = xcalloc(count + 1, sizeof(*starts));
	starts[0] = true;
	for (size_t i = 0; i < count; i++) {
		const struct insn *instruction = &flow->function->instructions.at[i];
		if (instruction->successors.len == 1 && instruction->successors.at[0] == i + 1)
			continue;
		starts[i + 1] = true;
		vec_for_each(next, &instruction->successors)
			starts[*next] = true;
	}
	flow->block_of = xcalloc(count, sizeof(*flow->block_of));
	for (size_t i = 0; i < count; i++) {
		if (starts[i])
			vec_push(&flow->blocks, (struct basic_block){ .first = i });
		vec_last(&flow->blocks)->last = i;
		flow->block_of[i] = flow->blocks.len - 1;
	}
}

static void start_block(struct type_flow *flow, const struct basic_block *block)
{
	const struct insn *instructions = flow->function->instructions.at;
	flow->stepper.locals.len = 0;
	vec_for_each(local, &flow->locals)
		if (local->piece.start <= instructions[block->last].vaddr &&
		    local->piece.end > instructions[block->first].vaddr)
			vec_push(&flow->stepper.locals, *local);
	flow->stepper.state = block->state;
	flow->stepper.ended = false;
}

static void run_block(struct type_flow *flow, const struct basic_block *block)
{
	const struct insn *instructions = flow->function->instructions.at;
	start_block(flow, block);
	for (size_t i = block->first; i <= block->last; i++)
		flow->places[i] = step(&flow->stepper, &instructions[i]);
}

static void merge(struct type_flow *flow, struct basic_block *next, bool goes_back)
{
	struct state state = flow->stepper.state;
	if (!goes_back) {
		state_assume(&state, &next->state, next->inferred);
	} else if (flow->stepper.language == LANGUAGE_RUST && !next->inferred) {
		next->inferred = state_infer(&next->state, &state);
		next->pending |= next->inferred != 0;
	}
	next->pending |= state_merge(&next->state, &state);
}

static void pass_on(struct type_flow *flow, const struct basic_block *block)
{
	const struct insn *last = &flow->function->instructions.at[block->last];
	vec_for_each(successor, &last->successors) {
		struct basic_block *next = &flow->blocks.at[flow->block_of[*successor]];
		if (next->reached) {
			merge(flow, next, next <= block);
		} else {
			next->state = flow->stepper.state;
			next->reached = next->pending = true;
		}
	}
}

/* Each block runs last with its final state, so `places` is left with what holds on every path. */
static void settle(struct type_flow *flow)
{
	for (bool again = true; again;) {
		again = false;
		vec_for_each(block, &flow->blocks) {
			if (!block->pending)
				continue;
			block->pending = false;
			again = true;
			run_block(flow, block);
			if (!flow->stepper.ended)
				pass_on(flow, block);
		}
	}
	/* Exceptions, and jumps back from a function's cold part, come from outside. */
	vec_for_each(block, &flow->blocks) {
		if (!block->reached) {
			state_init(&block->state);
			run_block(flow, block);
		}
	}
}

/* Unoptimised code may spill an argument before it stores that in its variable. */
static void learn_arguments(struct type_flow *flow, struct basic_block *first)
{
	const struct insn *instructions = flow->function->instructions.at;
	uint64_t untouched = flow->function->set->argument_registers & (BIT(GENERAL_REGISTERS) - 1);
	start_block(flow, first);
	for (size_t i = 0; i <= first->last && untouched; i++) {
		step(&flow->stepper, &instructions[i]);
		untouched &= ~instructions[i].writes;
		bits_for_each(reg, untouched) {
			struct value value = flow->stepper.state.registers[reg];
			if (value.base == BASE_POINTEE && !first->state.registers[reg].type)
				first->state.registers[reg] = value;
		}
	}
}

static void enter_function(struct type_flow *flow, Dwarf_Die *die, struct state *state)
{
	const struct disassembly *function = flow->function;
	state->registers[function->set->stack_pointer] =
		(struct value){ .base = BASE_FRAME, .offset = -function->set->pushed_by_call };
	struct value elements =
		value_pointer(locals_lost_elements(flow->stepper.pool, die, function->vaddr));
	if (!elements.type)
		return;
	uint64_t unexplained = function->set->argument_registers;
	vec_for_each(local, &flow->locals)
		if (local->piece.kind == PIECE_REGISTER && local->piece.reg < GENERAL_REGISTERS &&
		    local->piece.start <= function->vaddr && local->piece.end > function->vaddr)
			unexplained &= ~BIT(local->piece.reg);
	elements.base = BASE_ELEMENTS;
	bits_for_each(reg, unexplained & (BIT(GENERAL_REGISTERS) - 1))
		state->registers[reg] = elements;
}

void access_find_places(struct debug_info *info, struct type_pool *pool,
			const struct disassembly *function, struct place *places)
{
	struct debug_scopes scopes;
	if (!function->instructions.len || !debug_info_scopes(info, function->vaddr, &scopes) ||
	    !scopes.len)
		return;
	struct type_flow flow = { .function = function,
				  .stepper = { .info = info,
					       .pool = pool,
					       .set = function->set,
					       .language = language_of(&scopes.at[0]) },
				  .places = places };
	locals_read(pool, &scopes.at[0], &flow.locals);
	find_blocks(&flow);

	/* A cold part has a symbol of its own, but is entered with the frame already made. */
	Dwarf_Addr base, entry, end;
	bool is_entry =
		dwarf_ranges(&scopes.at[0], 0, &base, &entry, &end) > 0 && entry == function->vaddr;
	state_init(&flow.blocks.at[0].state);
	if (is_entry) {
		enter_function(&flow, &scopes.at[0], &flow.blocks.at[0].state);
		learn_arguments(&flow, flow.blocks.at);
	}
	flow.blocks.at[0].reached = flow.blocks.at[0].pending = true;
	settle(&flow);

	vec_deinit(&flow.blocks);
	vec_deinit(&flow.locals);
	vec_deinit(&flow.stepper.locals);
	free(flow.block_of);
}
