#include "decode/stall/chase.h"

#include "base/rowmap.h"

enum { MOST_STATES = 4096 };

/* Where the pointer is held: in a register, or in the slot at a distance from one. */
struct holder {
	uint64_t is_slot, reg, distance;
};

struct pursuit {
	struct graph *graph;
	const struct insn *load;
	struct rowmap states; /* an instruction's index, and a holder just before it */
};

static bool is_pointer_copy(const struct insn *instruction)
{
	return (instruction->kind == INSN_MOVE || instruction->kind == INSN_CONDITIONAL_MOVE) &&
	       instruction->operands[0].size == sizeof(uint64_t) &&
	       instruction->operands[1].size == sizeof(uint64_t);
}

static bool loads_pointers(const struct insn *instruction)
{
	const struct operand *memory = insn_memory(instruction);
	return instruction->kind == INSN_MOVE_PAIR && memory->read &&
	       memory->size == 2 * sizeof(uint64_t);
}

/* Which of its operands both gets a pointer from memory and is the base, or -1. */
static int reloaded_base(const struct insn *load)
{
	const struct operand *memory = insn_memory(load);
	int targets = loads_pointers(load) ? 2 : is_pointer_copy(load);
	for (int i = 0; memory && memory->read && i < targets; i++)
		if (load->operands[i].reg == memory->base && memory->base != memory->index)
			return i;
	return -1;
}

static bool names(const struct operand *operand, struct holder holder)
{
	if (!holder.is_slot)
		return operand->kind == OPERAND_REGISTER && operand->reg == holder.reg;
	return operand->kind == OPERAND_MEMORY && operand->base == holder.reg &&
	       operand->index == REGISTER_NONE && (uint64_t)operand->value == holder.distance;
}

static void reach(struct pursuit *pursuit, const struct graph_node *node, struct holder holder)
{
	if (node && graph_owns(pursuit->graph, node))
		rowmap_intern(&pursuit->states,
			      (uint64_t[]){ node - pursuit->graph->nodes.at, holder.is_slot,
					    holder.reg, holder.distance });
}

/* The cases of a switch are only guessed at, so they make no loop. */
static void pass_on(struct pursuit *pursuit, const struct graph_node *from, struct holder holder)
{
	enum insn_kind kind = from->kind;
	if (kind != INSN_JUMP && kind != INSN_RETURN && kind != INSN_TRAP && kind != INSN_INVALID)
		reach(pursuit, from + 1, holder);
	if (from->target && (kind == INSN_JUMP || kind == INSN_CONDITIONAL_JUMP))
		reach(pursuit, graph_find(pursuit->graph, from->target), holder);
}

/* An unrolled loop has several loads that each take the same step. */
static bool takes_same_step(const struct pursuit *pursuit, const struct operand *source,
			    struct holder holder)
{
	const struct operand *own = insn_memory(pursuit->load);
	return !holder.is_slot && source->kind == OPERAND_MEMORY && source->base == holder.reg &&
	       source->value == own->value && source->index == own->index &&
	       source->size == own->size;
}

static void follow(struct pursuit *pursuit, const struct graph_node *node, struct holder holder)
{
	const struct insn *instruction = graph_instruction(pursuit->graph, node);
	const struct operand *target = &instruction->operands[0];
	const struct operand *memory = insn_memory(instruction);
	bool lost = instruction->writes & register_bit(holder.reg) ||
		    (memory && memory->written && names(memory, holder));
	if (!lost ||
	    (instruction->kind == INSN_CONDITIONAL_MOVE && instruction->operand_count == 2))
		pass_on(pursuit, node, holder);
	if (loads_pointers(instruction) && takes_same_step(pursuit, memory, holder))
		pass_on(pursuit, node,
			(struct holder){ .reg = target[reloaded_base(pursuit->load)].reg });
	for (size_t i = 1; is_pointer_copy(instruction) && i < instruction->operand_count; i++) {
		const struct operand *source = &instruction->operands[i];
		if (!names(source, holder) && !takes_same_step(pursuit, source, holder))
			continue;
		if (target->kind == OPERAND_REGISTER && target->reg < GENERAL_REGISTERS)
			pass_on(pursuit, node, (struct holder){ .reg = target->reg });
		else if (target->kind == OPERAND_MEMORY && target->index == REGISTER_NONE)
			pass_on(pursuit, node,
				(struct holder){ true, target->base, target->value });
	}
}

static bool comes_round(struct graph *graph, const struct graph_node *load)
{
	struct pursuit pursuit = { graph, .load = graph_instruction(graph, load) };
	uint8_t base = insn_memory(pursuit.load)->base;
	rowmap_init(&pursuit.states, 4, 0);
	pass_on(&pursuit, load, (struct holder){ .reg = base });
	bool found = false;
	for (size_t i = 0; !found && i < MIN(pursuit.states.len, MOST_STATES); i++) {
		const uint64_t *state = rowmap_key(&pursuit.states, i);
		const struct graph_node *node = &graph->nodes.at[state[0]];
		struct holder holder = { state[1], state[2], state[3] };
		found = node == load && !holder.is_slot && holder.reg == base;
		follow(&pursuit, node, holder);
	}
	rowmap_deinit(&pursuit.states);
	return found;
}

bool chase_follows(struct graph *graph, struct graph_node *node)
{
	const struct insn *load = graph_instruction(graph, node);
	if (node->chase == CHASE_UNTRIED)
		node->chase =
			reloaded_base(load) >= 0 && comes_round(graph, node) ? CHASE_YES : CHASE_NO;
	return node->chase == CHASE_YES;
}
