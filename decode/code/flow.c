#include "decode/code/flow.h"

#include "base/hash.h"

enum { MOST_EFFORT = 20 * 1000 * 1000, MOST_LOOPS = 32, MOST_COPIES = 6 };

/* Set in the places that end with the function's call. */
#define ON_STACK BIT(62)

/* The places at one base are as far apart as their addresses. */
static uint64_t memory_place(uint64_t base, uint64_t offset, bool on_stack)
{
	uint64_t hash = hash_mix(hash_mix(1, base), 0) + offset;
	return hash % BIT(61) | BIT(61) | (on_stack ? ON_STACK : 0);
}

static const struct insn *instruction_at(const struct flow *flow, size_t index)
{
	return &flow->function->instructions.at[index];
}

/* Whether it writes `from` plus a constant to its first operand. */
static bool adds_constant(const struct insn *instruction, uint8_t from, int64_t *constant)
{
	const struct operand *sources = &instruction->operands[insn_first_source(instruction)];
	if ((instruction->kind != INSN_ADD && instruction->kind != INSN_SUB) ||
	    sources[0].reg != from || sources[1].kind != OPERAND_IMMEDIATE)
		return false;
	*constant = instruction->kind == INSN_ADD ? sources[1].value : -sources[1].value;
	return true;
}

/* The frame pointer is saved, by the first push or in a pair, and then takes the stack pointer. */
static bool has_frame_pointer(const struct disassembly *function)
{
	const struct instruction_set *set = function->set;
	bool saved = false;
	vec_for_each(instruction, &function->instructions) {
		const struct operand *operands = instruction->operands;
		int64_t distance;
		if (saved && (instruction->writes & BIT(set->frame_pointer)))
			return instruction->kind == INSN_MOVE
				       ? operands[1].reg == set->stack_pointer
				       : adds_constant(instruction, set->stack_pointer, &distance);
		if (instruction->kind == INSN_PUSH &&
		    (saved || operands[0].reg != set->frame_pointer))
			return false;
		saved |=
			instruction->kind == INSN_PUSH || (instruction->kind == INSN_MOVE_PAIR &&
							   operands[0].base == set->stack_pointer &&
							   operands[1].reg == set->frame_pointer);
	}
	return false;
}

/* After a change by an unknown amount, the height is one that no other code has. */
static uint64_t height_after(const struct instruction_set *set, const struct insn *instruction,
			     uint64_t height)
{
	const struct operand *memory = insn_memory(instruction);
	int64_t amount;
	enum insn_kind kind = instruction->kind;
	if (!(instruction->writes & BIT(set->stack_pointer)))
		return height;
	if (kind == INSN_PUSH || kind == INSN_POP)
		return kind == INSN_PUSH ? height - 8 : height + 8;
	if (adds_constant(instruction, set->stack_pointer, &amount))
		return height + amount;
	if (memory && memory->base == set->stack_pointer && memory->advances && memory->write_back)
		return height + memory->write_back;
	return instruction->vaddr << 32;
}

static uint64_t slot_of(const struct instruction_set *set, const struct insn *instruction,
			uint64_t height, bool framed)
{
	const struct operand *memory = insn_memory(instruction);
	if (!memory || !is_at_fixed_distance(memory))
		return FLOW_NOWHERE;
	if (instruction->built_address)
		return memory_place(REGISTER_PC, instruction->built_address, false);
	if (memory->base == set->stack_pointer)
		return memory_place(set->stack_pointer, height + memory->value, true);
	if (memory->base == set->frame_pointer && framed)
		return memory_place(set->frame_pointer, memory->value, true);
	if (memory->base == REGISTER_PC || memory->base == REGISTER_NONE)
		return memory_place(REGISTER_PC + memory->thread_local, memory->value, false);
	return FLOW_NOWHERE;
}

/* Finds slots and predecessors. Padding is never reached, and so is no way into a loop. */
static void walk_from_entry(struct flow *flow)
{
	size_t count = flow->function->instructions.len;
	const struct instruction_set *set = flow->function->set;
	bool framed = has_frame_pointer(flow->function);
	SCOPED(free_ptr) uint64_t *heights = xcalloc(count, sizeof(*heights));
	SCOPED(u64_vec_deinit) u64_vec pending = { 0 };
	flow->steps[0].visit = ++flow->visit;
	vec_push(&pending, 0);
	while (pending.len) {
		size_t index = pending.at[--pending.len];
		const struct insn *instruction = instruction_at(flow, index);
		vec_for_each(next, &instruction->successors) {
			vec_push(&flow->steps[*next].predecessors, index);
			if (flow->steps[*next].visit == flow->visit)
				continue;
			flow->steps[*next].visit = flow->visit;
			heights[*next] = height_after(set, instruction, heights[index]);
			vec_push(&pending, *next);
		}
	}
	for (size_t i = 0; i < count; i++)
		flow->steps[i].slot = slot_of(set, instruction_at(flow, i), heights[i], framed);
}

/* Whether the innermost loop found so far can be entered here. */
static bool is_header(const struct flow *flow, size_t index)
{
	if (!flow->loops)
		return false;
	vec_for_each(from, &flow->steps[index].predecessors)
		if (flow->steps[*from].depth < flow->loops)
			return true;
	return index == 0;
}

/* The next loop is the cycles through the focus that pass no header of the last. */
static bool find_inner_loop(struct flow *flow, size_t focus)
{
	uint32_t ahead = ++flow->visit;
	SCOPED(u64_vec_deinit) u64_vec pending = { 0 };
	vec_push(&pending, focus);
	while (pending.len) {
		const struct insn *from = instruction_at(flow, pending.at[--pending.len]);
		vec_for_each(next, &from->successors) {
			struct flow_step *step = &flow->steps[*next];
			if (step->visit == ahead || step->depth < flow->loops ||
			    is_header(flow, *next))
				continue;
			step->visit = ahead;
			vec_push(&pending, *next);
		}
	}
	if (flow->steps[focus].visit != ahead)
		return false;
	flow->steps[focus].depth = ++flow->loops;
	vec_push(&pending, focus);
	while (pending.len) {
		const u64_vec *predecessors = &flow->steps[pending.at[--pending.len]].predecessors;
		vec_for_each(from, predecessors) {
			struct flow_step *step = &flow->steps[*from];
			if (step->visit == ahead && step->depth < flow->loops) {
				step->depth = flow->loops;
				vec_push(&pending, *from);
			}
		}
	}
	return true;
}

void flow_init(struct flow *flow, const struct disassembly *function, size_t focus)
{
	*flow = (struct flow){ .function = function,
			       .steps = xcalloc(function->instructions.len, sizeof(*flow->steps)) };
	walk_from_entry(flow);
	while (flow->loops < MOST_LOOPS && find_inner_loop(flow, focus))
		continue;
}

void flow_deinit(struct flow *flow)
{
	for (size_t i = 0; i < flow->function->instructions.len; i++)
		vec_deinit(&flow->steps[i].predecessors);
	free(flow->steps);
}

bool flow_gave_up(const struct flow *flow)
{
	return flow->effort > MOST_EFFORT;
}

uint64_t flow_second_place(const struct flow *flow, size_t index)
{
	const struct insn *instruction = instruction_at(flow, index);
	uint64_t first = flow->steps[index].place;
	return instruction->kind == INSN_MOVE_PAIR && first != FLOW_NOWHERE
		       ? first + insn_memory(instruction)->size / 2
		       : FLOW_NOWHERE;
}

static bool writes(const struct flow *flow, size_t index, uint64_t place)
{
	const struct insn *instruction = instruction_at(flow, index);
	if (place < FLOW_FIRST_MEMORY)
		return instruction->writes & BIT(place);
	return (flow->steps[index].place == place || flow_second_place(flow, index) == place) &&
	       insn_memory(instruction)->written;
}

/* Adds the instructions just before which the function's next run gets `place` from this one. */
static void add_reruns(struct flow *flow, uint64_t place, u64_vec *pending)
{
	bool is_argument =
		place < FLOW_FIRST_MEMORY && (flow->function->set->argument_registers & BIT(place));
	bool lasts = place >= FLOW_FIRST_MEMORY && !(place & ON_STACK);
	flow->effort += flow->function->instructions.len;
	for (size_t i = 0; i < flow->function->instructions.len; i++) {
		const struct insn *instruction = instruction_at(flow, i);
		bool recurses = instruction->kind == INSN_CALL &&
				instruction->target == flow->function->vaddr;
		if ((recurses && (is_argument || lasts)) ||
		    (instruction->kind == INSN_RETURN && lasts))
			vec_push(pending, i);
	}
}

bool flow_writers(struct flow *flow, size_t index, uint64_t place, u64_vec *writers)
{
	bool from_outside = false, entered = false;
	SCOPED(u64_vec_deinit) u64_vec pending = { 0 };
	vec_push(&pending, index);
	flow->visit++;
	while (pending.len && !flow_gave_up(flow)) {
		size_t at = pending.at[--pending.len];
		from_outside |= !at;
		if (!at && !flow->region && !entered) {
			entered = true;
			add_reruns(flow, place, &pending);
		}
		vec_for_each(from, &flow->steps[at].predecessors) {
			struct flow_step *step = &flow->steps[*from];
			flow->effort++;
			from_outside |= step->depth < flow->region;
			if (step->depth < flow->region || step->visit == flow->visit)
				continue;
			step->visit = flow->visit;
			u64_vec *list = writes(flow, *from, place) ? writers : &pending;
			vec_push(list, *from);
		}
	}
	return from_outside;
}

/* Follows copies back to a place that the region does not write, or returns FLOW_NOWHERE. */
static uint64_t steady_place(struct flow *flow, size_t index, uint64_t place)
{
	SCOPED(u64_vec_deinit) u64_vec writers = { 0 };
	for (size_t copies = 0; copies < MOST_COPIES && place != FLOW_NOWHERE; copies++) {
		writers.len = 0;
		bool from_outside = flow_writers(flow, index, place, &writers);
		if (!writers.len)
			return place;
		index = writers.at[0];
		const struct insn *copy = instruction_at(flow, index);
		if (from_outside || writers.len > 1 || copy->kind != INSN_MOVE ||
		    (place < FLOW_FIRST_MEMORY && copy->operands[0].reg != place) ||
		    copy->operands[1].kind == OPERAND_IMMEDIATE)
			break;
		place = copy->operands[1].kind == OPERAND_REGISTER ? copy->operands[1].reg
								   : flow->steps[index].slot;
	}
	return FLOW_NOWHERE;
}

void flow_enter(struct flow *flow, uint32_t region)
{
	size_t count = flow->function->instructions.len;
	flow->region = region;
	for (size_t i = 0; i < count; i++)
		flow->steps[i].place = flow->steps[i].slot;
	for (size_t i = 0; i < count; i++) {
		struct flow_step *step = &flow->steps[i];
		const struct operand *memory = insn_memory(instruction_at(flow, i));
		if (step->depth < region || step->slot != FLOW_NOWHERE || !memory ||
		    !is_at_fixed_distance(memory) || memory->base >= GENERAL_REGISTERS)
			continue;
		uint64_t pointer = steady_place(flow, i, memory->base);
		if (pointer != FLOW_NOWHERE)
			step->place = memory_place(~pointer, memory->value, false);
	}
}
