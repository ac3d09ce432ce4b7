#include "decode/unwind/expression.h"

#include <dwarf.h>

enum { MOST_VALUES = 32, MOST_STEPS = 512 };

struct evaluation {
	const struct frame_registers *registers;
	const uint64_t *cfa;
	struct frame_memory *memory;
	uint64_t values[MOST_VALUES];
	size_t depth;
	bool failed;
};

static void push(struct evaluation *state, uint64_t value)
{
	if (state->depth == MOST_VALUES)
		state->failed = true;
	else
		state->values[state->depth++] = frame_word(state->memory->abi, value);
}

static uint64_t peek(struct evaluation *state, uint64_t below_top)
{
	state->failed |= below_top >= state->depth;
	return state->failed ? 0 : state->values[state->depth - 1 - below_top];
}

static uint64_t pop(struct evaluation *state)
{
	uint64_t top = peek(state, 0);
	state->depth -= !state->failed;
	return top;
}

static void push_register(struct evaluation *state, uint64_t number, uint64_t offset)
{
	uint64_t value = 0;
	state->failed |= !frame_register(state->registers,
					 frame_abi_slot(state->memory->abi, number), &value);
	push(state, value + offset);
}

static void dereference(struct evaluation *state, uint64_t size)
{
	struct frame_memory *memory = state->memory;
	uint64_t word = memory->abi->word, value = 0;
	state->failed |= !frame_load(memory, pop(state), &value) || !size || size > word;
	if (!state->failed && size < word)
		value = memory->big_endian ? value >> 8 * (word - size)
					   : value & (BIT(8 * size) - 1);
	push(state, value);
}

static int64_t as_signed(const struct evaluation *state, uint64_t value)
{
	return state->memory->abi->word == sizeof(uint32_t) ? (int32_t)value : (int64_t)value;
}

static uint64_t combine(struct evaluation *state, uint8_t atom, uint64_t a, uint64_t b)
{
	int64_t left = as_signed(state, a), right = as_signed(state, b);
	// clang-format off
	switch (atom) {
	case DW_OP_and: return a & b;
	case DW_OP_or: return a | b;
	case DW_OP_xor: return a ^ b;
	case DW_OP_plus: return a + b;
	case DW_OP_minus: return a - b;
	case DW_OP_mul: return a * b;
	case DW_OP_shl: return b < 64 ? a << b : 0;
	case DW_OP_shr: return b < 64 ? a >> b : 0;
	case DW_OP_shra: return left >> MIN(b, 63);
	case DW_OP_eq: return left == right;
	case DW_OP_ne: return left != right;
	case DW_OP_lt: return left < right;
	case DW_OP_le: return left <= right;
	case DW_OP_gt: return left > right;
	case DW_OP_ge: return left >= right;
	default: break;
	}
	// clang-format on
	if (atom == DW_OP_div && b)
		return right == -1 ? -a : (uint64_t)(left / right);
	if (atom == DW_OP_mod && b)
		return a % b;
	state->failed = true;
	return 0;
}

/* Moves the top value below the next `count`. */
static void bury(struct evaluation *state, size_t count)
{
	uint64_t top = peek(state, 0);
	peek(state, count);
	if (state->failed)
		return;
	uint64_t *lowest = state->values + state->depth - 1 - count;
	memmove(lowest + 1, lowest, count * sizeof(*lowest));
	*lowest = top;
}

static void execute(struct evaluation *state, const Dwarf_Op *op)
{
	uint64_t top;
	switch (op->atom) {
	case DW_OP_lit0 ... DW_OP_lit31:
		push(state, op->atom - DW_OP_lit0);
		break;
	case DW_OP_const1u ... DW_OP_consts:
		push(state, op->number);
		break;
	case DW_OP_breg0 ... DW_OP_breg31:
		push_register(state, op->atom - DW_OP_breg0, op->number);
		break;
	case DW_OP_bregx:
		push_register(state, op->number, op->number2);
		break;
	case DW_OP_call_frame_cfa:
		state->failed |= !state->cfa;
		push(state, state->cfa ? *state->cfa : 0);
		break;
	case DW_OP_deref:
	case DW_OP_deref_size:
		dereference(state, op->atom == DW_OP_deref ? state->memory->abi->word : op->number);
		break;
	case DW_OP_dup:
	case DW_OP_over:
	case DW_OP_pick:
		push(state,
		     peek(state, op->atom == DW_OP_pick ? op->number : op->atom == DW_OP_over));
		break;
	case DW_OP_drop:
		pop(state);
		break;
	case DW_OP_swap:
	case DW_OP_rot:
		bury(state, 1 + (op->atom == DW_OP_rot));
		break;
	case DW_OP_plus_uconst:
		push(state, pop(state) + op->number);
		break;
	case DW_OP_abs:
	case DW_OP_neg:
		top = pop(state);
		push(state, op->atom == DW_OP_neg || as_signed(state, top) < 0 ? -top : top);
		break;
	case DW_OP_not:
		push(state, ~pop(state));
		break;
	case DW_OP_nop:
		break;
	default:
		top = pop(state);
		push(state, combine(state, op->atom, pop(state), top));
	}
}

/* A branch counts bytes from its own end. Past the last operation is the end. */
static size_t branch_target(const Dwarf_Op *ops, size_t count, const Dwarf_Op *branch)
{
	int64_t offset = (int64_t)branch->offset + 3 + (int16_t)branch->number;
	size_t index = 0;
	while (index < count && (int64_t)ops[index].offset < offset)
		index++;
	return index;
}

bool expression_evaluate(const Dwarf_Op *ops, size_t count, const struct frame_registers *registers,
			 const uint64_t *cfa, struct frame_memory *memory, uint64_t *result)
{
	struct evaluation state = { .registers = registers, .cfa = cfa, .memory = memory };
	for (size_t next = 0, steps = 0; next < count && !state.failed; steps++) {
		const Dwarf_Op *op = &ops[next++];
		if (op->atom != DW_OP_skip && op->atom != DW_OP_bra)
			execute(&state, op);
		else if (op->atom == DW_OP_skip || pop(&state))
			next = branch_target(ops, count, op);
		state.failed |= steps == MOST_STEPS;
	}
	*result = pop(&state);
	return !state.failed;
}
