#include "decode/stall/array_base.h"

/* Offsets hardly reach 4 GiB, and user addresses end at 56 bits. */
static bool is_surely_pointer(uint64_t value)
{
	return value >= BIT(32) && value < BIT(56);
}

static bool is_surely_offset(const struct path *path, size_t moment, uint8_t reg)
{
	struct bits value = path_register(path, moment, reg);
	size_t writer = path_writer(path, moment, reg);
	enum insn_kind kind = writer ? path->steps[writer - 1]->kind : INSN_OTHER;
	return (value.value | ~value.known) < LOWEST_POINTER || kind == INSN_SHIFT_LEFT ||
	       kind == INSN_MULTIPLY;
}

/* Looks into the sum that gave the register its lost value. */
static uint64_t base_within(const struct path *path, size_t moment, uint8_t reg)
{
	size_t writer = path_writer(path, moment, reg);
	const struct insn *instruction = writer ? path->steps[writer - 1] : NULL;
	if (!instruction || instruction->operand_count < 2 || instruction->operands[0].reg != reg ||
	    instruction->operands[0].size != sizeof(uint64_t))
		return 0;
	const struct operand *last = &instruction->operands[instruction->operand_count - 1];
	if (instruction->kind == INSN_ADDRESS)
		return array_base(path, writer, last);
	if (instruction->kind == INSN_MOVE && last->kind == OPERAND_REGISTER)
		return base_within(path, writer, last->reg);
	if (instruction->kind == INSN_MULTIPLY_ADD)
		return array_base(path, writer,
				  &(struct operand){
					  .base = last->reg, .index = REGISTER_OTHER, .scale = 2 });
	if (instruction->kind != INSN_ADD || last->opaque)
		return 0;
	if (last->kind == OPERAND_IMMEDIATE)
		return base_within(path, writer, last[-1].reg);
	struct operand sum = { .base = last[-1].reg,
			       .index = last->kind == OPERAND_REGISTER ? last->reg : REGISTER_OTHER,
			       .scale = last->shift ? 2 : 1 };
	return array_base(path, writer, &sum);
}

uint64_t array_base(const struct path *path, size_t moment, const struct operand *memory)
{
	if (memory->thread_local || memory->opaque || memory->short_address)
		return 0;
	/* Of the two registers, one that is scaled is never the pointer. */
	bool scaled = memory->index != REGISTER_NONE && memory->scale > 1;
	struct bits base = memory->base == REGISTER_NONE
				   ? bits_of(0)
				   : path_register(path, moment, memory->base);
	struct bits other = memory->index == REGISTER_NONE || scaled
				    ? bits_of(0)
				    : path_register(path, moment, memory->index);
	if (!bits_are_known(base) && !bits_are_known(other))
		return 0;
	/* A distance back, as in a[i - 1], would lead out of the array. */
	uint64_t start = (bits_are_known(base) ? base.value : other.value) + MAX(memory->value, 0);
	bool plausible = start >= LOWEST_POINTER && start < BIT(56);
	if (bits_are_known(base) && scaled)
		return plausible ? start : 0;
	uint8_t lost = bits_are_known(base) ? memory->index : memory->base;
	if (is_surely_pointer(start) || (plausible && is_surely_offset(path, moment, lost)))
		return start;
	return base_within(path, moment, lost);
}
