#include "decode/code/loop.h"

#include "base/hash.h"
#include "decode/code/stride.h"

#define VECTORS (BIT(REGISTER_VECTOR0 + 16) - BIT(REGISTER_VECTOR0))

static bool computes(const struct insn *instruction)
{
	uint64_t read = instruction->reads & VECTORS, written = instruction->writes & VECTORS;
	return read && written && (read & written || read & (read - 1) || insn_memory(instruction));
}

struct loop_shape loop_shape_of(const struct flow *flow, uint32_t region)
{
	struct loop_shape shape = { 0 };
	unsigned ways_back = 0;
	for (size_t i = 0; region && i < flow->function->instructions.len; i++) {
		const struct insn *instruction = &flow->function->instructions.at[i];
		if (flow->steps[i].depth < region)
			continue;
		shape.id = hash_mix(shape.id, instruction->vaddr) | 1;
		shape.instructions++;
		shape.branches += instruction->kind == INSN_CONDITIONAL_JUMP;
		shape.divides |= instruction->kind == INSN_DIVIDE;
		shape.calls |= instruction->kind == INSN_CALL;
		shape.prefetches |= instruction->kind == INSN_PREFETCH;
		shape.computes |= computes(instruction);
		vec_for_each(next, &instruction->successors) {
			bool leaves = flow->steps[*next].depth < region;
			ways_back += !leaves && *next <= i;
			shape.exits += leaves;
			if (leaves && instruction->kind == INSN_CONDITIONAL_JUMP)
				shape.branch = instruction->vaddr;
		}
	}
	shape.nests = ways_back > 1;
	return shape;
}

static bool comes_from_outside(struct flow *flow, size_t index, uint8_t reg)
{
	for (uint32_t region = flow->loops; region--;) {
		flow_enter(flow, region);
		struct stride stride = register_stride(flow, index, reg);
		if (!stride_is_zero(stride) || (!region && stride.given))
			return true;
	}
	return false;
}

/* The registers that the loop does not change, and that the instruction combines with its data. */
static uint64_t steady_inputs(struct flow *flow, size_t index)
{
	const struct insn *instruction = &flow->function->instructions.at[index];
	const struct operand *memory = insn_memory(instruction);
	bool has_data = memory;
	uint64_t steady = 0;
	for (size_t i = 0; i < instruction->operand_count; i++) {
		const struct operand *operand = &instruction->operands[i];
		if (operand->kind != OPERAND_REGISTER || !operand->read)
			continue;
		struct stride stride = register_stride(flow, index, operand->reg);
		has_data |= stride.kind == STRIDE_IRREGULAR;
		steady |= stride_is_zero(stride) ? register_bit(operand->reg) : 0;
	}
	return has_data || steady & VECTORS ? steady : 0;
}

bool loop_has_parameter(struct flow *flow)
{
	size_t count = flow->function->instructions.len;
	SCOPED(free_ptr) uint64_t *inputs = xcalloc(count, sizeof(*inputs));
	flow_enter(flow, flow->loops);
	for (size_t i = 0; flow->loops && i < count; i++)
		inputs[i] = flow->steps[i].depth == flow->loops ? steady_inputs(flow, i) : 0;
	for (size_t i = 0; i < count; i++)
		bits_for_each(reg, inputs[i])
			if (comes_from_outside(flow, i, reg))
				return !flow_gave_up(flow);
	return false;
}
