#include "decode/stall/path.h"

enum { MOST_ROUNDS = 8 };

/* One instruction of a path, between two moments. */
struct step {
	struct path *path;
	const struct insn *instruction;
	size_t before, after;
};

struct bits path_register(const struct path *path, size_t moment, uint8_t reg)
{
	return reg < GENERAL_REGISTERS ? path->values[path->places[moment][reg]]
				       : (struct bits){ 0 };
}

static struct bits flags_at(const struct path *path, size_t moment)
{
	return path->values[path->places[moment][PATH_FLAGS]];
}

/* All of the address but a base register. */
static struct bits offset_of(const struct path *path, size_t moment, const struct operand *memory)
{
	struct bits offset =
		bits_of(memory->value + (memory->base == REGISTER_PC ? path->sampled->bias : 0));
	if (memory->thread_local || memory->opaque)
		return (struct bits){ 0 };
	if (memory->index == REGISTER_NONE)
		return offset;
	struct bits index =
		bits_extend(path_register(path, moment, memory->index),
			    memory->index_size ?: sizeof(uint64_t), memory->signed_index);
	return bits_add(offset, bits_multiply(index, bits_of(memory->scale)));
}

struct bits path_address(const struct path *path, size_t moment, const struct operand *memory)
{
	struct bits address = offset_of(path, moment, memory);
	if (memory->base != REGISTER_NONE && memory->base != REGISTER_PC)
		address = bits_add(address, path_register(path, moment, memory->base));
	return memory->short_address ? bits_extend(address, sizeof(uint32_t), false) : address;
}

size_t path_writer(const struct path *path, size_t moment, uint8_t reg)
{
	for (; moment < path->length; moment++)
		if (path->steps[moment]->writes & register_bit(reg))
			return moment + 1;
	return 0;
}

static void learn_at(struct path *path, size_t place, struct bits fact)
{
	struct bits *value = &path->values[place];
	path->contradicted |= ((value->value ^ fact.value) & value->known & fact.known) != 0;
	path->learnt |= (fact.known & ~value->known) != 0;
	value->value |= fact.value & ~value->known;
	value->known |= fact.known;
}

static void learn(struct path *path, size_t moment, uint8_t reg, struct bits fact)
{
	if (reg < GENERAL_REGISTERS)
		learn_at(path, path->places[moment][reg], fact);
}

static void learn_flag(struct path *path, size_t moment, enum flag flag, bool set)
{
	learn_at(path, path->places[moment][PATH_FLAGS],
		 (struct bits){ set * BIT(flag), BIT(flag) });
}

static bool is_plain_register(const struct operand *operand)
{
	return operand->kind == OPERAND_REGISTER && operand->reg < GENERAL_REGISTERS &&
	       !operand->opaque;
}

static struct bits input(const struct step *step, const struct operand *operand)
{
	struct bits value = { 0 };
	if (operand->kind == OPERAND_IMMEDIATE && !operand->opaque)
		return bits_shift_left(bits_of(operand->value), operand->shift);
	if (is_plain_register(operand))
		value = path_register(step->path, step->before, operand->reg);
	else if (operand->kind != OPERAND_MEMORY || !operand->size)
		return value;
	return bits_shift_left(bits_extend(value, operand->size, operand->is_signed),
			       operand->shift);
}

/* `fact` is of what input() gives, and holds only as far as operand 0 is wide. */
static void learn_input(const struct step *step, const struct operand *operand, struct bits fact)
{
	fact = bits_within(fact, bytes_mask(step->instruction->operands[0].size));
	fact = (struct bits){ fact.value >> operand->shift, fact.known >> operand->shift };
	if (is_plain_register(operand))
		learn(step->path, step->before, operand->reg,
		      bits_within(fact, bytes_mask(operand->size)));
}

/* Takes what the inputs say of the result, and gives all that is known of it. */
static struct bits result_is(const struct step *step, struct bits fact)
{
	const struct operand *target = &step->instruction->operands[0];
	uint64_t mask = bytes_mask(target->size);
	fact = bits_within(fact, mask);
	if (!is_plain_register(target))
		return fact;
	learn(step->path, step->after, target->reg,
	      target->size == sizeof(uint32_t) ? bits_extend(fact, target->size, false) : fact);
	return bits_within(path_register(step->path, step->after, target->reg), mask);
}

static void relate_copy(const struct step *step, const struct operand *source)
{
	learn_input(step, source, result_is(step, input(step, source)));
}

static uint64_t sign_bit(const struct step *step)
{
	uint64_t mask = bytes_mask(step->instruction->operands[0].size);
	return mask & ~(mask >> 1);
}

/* Only these two flags mean the same after any arithmetic, on any architecture. */
static void flags_follow(const struct step *step, struct bits result)
{
	uint64_t mask = bytes_mask(step->instruction->operands[0].size);
	if (!(step->instruction->writes & BIT(REGISTER_FLAGS)))
		return;
	result = bits_within(result, mask);
	if (result.value || result.known == mask)
		learn_flag(step->path, step->after, FLAG_ZERO, !result.value);
	if (result.known & sign_bit(step))
		learn_flag(step->path, step->after, FLAG_SIGN, result.value & sign_bit(step));
}

static bool is_same_register(const struct operand *a, const struct operand *b)
{
	return is_plain_register(a) && is_plain_register(b) && a->reg == b->reg &&
	       a->size == b->size && a->shift == b->shift;
}

static void relate_comparison(const struct step *step, const struct operand *left,
			      const struct operand *right)
{
	struct path *path = step->path;
	uint64_t mask = bytes_mask(left->size);
	struct bits a = bits_within(input(step, left), mask),
		    b = bits_within(input(step, right), mask);
	bool is_zero = flags_at(path, step->after).value & BIT(FLAG_ZERO);
	if (step->instruction->kind == INSN_TEST) {
		flags_follow(step, bits_and(a, b));
		if (is_zero)
			learn_input(
				step, left,
				(struct bits){ 0, is_same_register(left, right) ? mask : b.value });
		return;
	}
	struct bits difference = bits_subtract(a, b);
	flags_follow(step, difference);
	if (is_zero) {
		learn_input(step, left, b);
		learn_input(step, right, a);
	}
	if ((a.known & b.known) == mask) {
		learn_flag(path, step->after, FLAG_BELOW, a.value < b.value);
		learn_flag(path, step->after, FLAG_OVERFLOW,
			   (a.value ^ b.value) & (a.value ^ difference.value) & sign_bit(step));
	}
}

static void relate_shift(const struct step *step, const struct operand *source, struct bits amount)
{
	uint64_t mask = step->instruction->operands[0].size == sizeof(uint64_t) ? 63 : 31;
	if ((amount.known & mask) != mask)
		return;
	unsigned count = amount.value & mask;
	struct bits a = input(step, source);
	if (step->instruction->kind == INSN_SHIFT_LEFT) {
		struct bits result = result_is(step, bits_shift_left(a, count));
		learn_input(step, source,
			    (struct bits){ result.value >> count, result.known >> count });
	} else {
		struct bits result = result_is(step, bits_shift_right(a, count, source->is_signed));
		learn_input(step, source,
			    (struct bits){ result.value << count, result.known << count });
	}
}

static void relate_arithmetic(const struct step *step, const struct operand *left,
			      const struct operand *right)
{
	struct bits a = input(step, left), b = input(step, right), result;
	bool cancels = is_same_register(left, right);
	switch (step->instruction->kind) {
	case INSN_ADD:
		result = result_is(step, bits_add(a, b));
		learn_input(step, left, bits_subtract(result, b));
		learn_input(step, right, bits_subtract(result, a));
		break;
	case INSN_SUB:
		result = result_is(step, cancels ? bits_of(0) : bits_subtract(a, b));
		learn_input(step, left, bits_add(result, b));
		learn_input(step, right, bits_subtract(a, result));
		break;
	case INSN_XOR:
		result = result_is(step, cancels ? bits_of(0) : bits_xor(a, b));
		learn_input(step, left, bits_xor(result, b));
		learn_input(step, right, bits_xor(result, a));
		break;
	case INSN_AND:
		result = result_is(step, bits_and(a, b));
		learn_input(step, left, bits_within(result, b.value));
		break;
	case INSN_OR:
		result = result_is(step, bits_or(a, b));
		learn_input(step, left, bits_within(result, ~b.value & b.known));
		break;
	case INSN_MULTIPLY:
		result_is(step, bits_multiply(a, b));
		return;
	case INSN_SHIFT_LEFT:
	case INSN_SHIFT_RIGHT:
		relate_shift(step, left, b);
		return;
	case INSN_COMPARE:
	case INSN_TEST:
		relate_comparison(step, left, right);
		return;
	default:
		return;
	}
	flags_follow(step, result);
}

static void relate_multiply_add(const struct step *step)
{
	const struct operand *operands = step->instruction->operands;
	struct bits product = bits_multiply(input(step, &operands[1]), input(step, &operands[2]));
	struct bits result = result_is(step, bits_add(product, input(step, &operands[3])));
	learn_input(step, &operands[3], bits_subtract(result, product));
}

/* Truth is bit 0. */
static struct bits flag_of(struct bits flags, enum flag flag)
{
	return bits_within(bits_shift_right(flags, flag, false), 1);
}

static struct bits register_is_zero(struct bits value)
{
	return value.value || bits_are_known(value) ? (struct bits){ !value.value, 1 }
						    : (struct bits){ 0 };
}

/* Before it is negated. */
static struct bits condition_of(const struct step *step)
{
	const struct operand *operands = step->instruction->operands;
	struct bits flags = flags_at(step->path, step->before);
	struct bits less = bits_xor(flag_of(flags, FLAG_SIGN), flag_of(flags, FLAG_OVERFLOW));
	switch (step->instruction->condition) {
	case CONDITION_OVERFLOW:
		return flag_of(flags, FLAG_OVERFLOW);
	case CONDITION_BELOW:
		return flag_of(flags, FLAG_BELOW);
	case CONDITION_EQUAL:
		return flag_of(flags, FLAG_ZERO);
	case CONDITION_BELOW_OR_EQUAL:
		return bits_or(flag_of(flags, FLAG_BELOW), flag_of(flags, FLAG_ZERO));
	case CONDITION_NEGATIVE:
		return flag_of(flags, FLAG_SIGN);
	case CONDITION_PARITY:
		return flag_of(flags, FLAG_PARITY);
	case CONDITION_LESS:
		return less;
	case CONDITION_LESS_OR_EQUAL:
		return bits_or(less, flag_of(flags, FLAG_ZERO));
	case CONDITION_REGISTER_ZERO:
		return register_is_zero(input(step, &operands[0]));
	case CONDITION_BIT_CLEAR:
		return register_is_zero(
			bits_and(input(step, &operands[0]), bits_of(BIT(operands[1].value & 63))));
	default:
		return (struct bits){ 0 };
	}
}

static uint64_t next_vaddr(const struct step *step)
{
	const struct path *path = step->path;
	return step->after ? path->steps[step->after - 1]->vaddr : path->sampled->vaddr;
}

static void relate_branch(const struct step *step)
{
	const struct insn *jump = step->instruction;
	if (jump->target == jump->vaddr + jump->length)
		return;
	bool holds = (next_vaddr(step) == jump->target) != jump->negated;
	struct bits found = condition_of(step);
	step->path->contradicted |= found.known && found.value != holds;
	if (jump->condition == CONDITION_EQUAL)
		learn_flag(step->path, step->before, FLAG_ZERO, holds);
	else if (jump->condition == CONDITION_REGISTER_ZERO && holds)
		learn_input(step, &jump->operands[0], bits_of(0));
}

static void relate_conditional_move(const struct step *step)
{
	const struct insn *move = step->instruction;
	struct bits found = condition_of(step);
	if (found.known && found.value != move->negated)
		relate_copy(step, &move->operands[1]);
	else if (found.known)
		relate_copy(step, &move->operands[move->operand_count > 2 ? 2 : 0]);
}

static void relate_address(const struct step *step, const struct operand *memory)
{
	struct bits result = result_is(step, path_address(step->path, step->before, memory));
	uint32_t size = memory->short_address ? sizeof(uint32_t) : sizeof(uint64_t);
	learn(step->path, step->before, memory->base,
	      bits_subtract(bits_within(result, bytes_mask(size)),
			    offset_of(step->path, step->before, memory)));
}

static void relate_write_back(const struct step *step, const struct operand *memory)
{
	const struct insn *instruction = step->instruction;
	struct path *path = step->path;
	struct bits distance = bits_of(memory->write_back);
	if (!memory->write_back || memory->opaque || memory->short_address || instruction->repeats)
		return;
	for (size_t i = 0; i < instruction->operand_count; i++)
		if (instruction->operands[i].written &&
		    instruction->operands[i].reg == memory->base &&
		    instruction->operands[i].kind == OPERAND_REGISTER)
			return;
	if (instruction->kind == INSN_STRING) {
		struct bits backward = flag_of(flags_at(path, step->after), FLAG_BACKWARD);
		if (!backward.known || backward.value)
			return;
	}
	learn(path, step->after, memory->base,
	      bits_add(path_register(path, step->before, memory->base), distance));
	learn(path, step->before, memory->base,
	      bits_subtract(path_register(path, step->after, memory->base), distance));
}

/* All that it writes but the frame pointer is the stack pointer. */
static void relate_leave(const struct step *step)
{
	const struct operand *frame = &step->instruction->implied;
	bits_for_each(stack, step->instruction->writes & ~register_bit(frame->base))
		learn(step->path, step->before, frame->base,
		      bits_subtract(path_register(step->path, step->after, stack),
				    bits_of(frame->size)));
}

static void relate(const struct step *step)
{
	const struct insn *instruction = step->instruction;
	const struct operand *operands = instruction->operands;
	size_t count = instruction->operand_count;
	for (size_t i = 0; i < count; i++)
		relate_write_back(step, &operands[i]);
	relate_write_back(step, &instruction->implied);
	if (instruction->kind == INSN_CONDITIONAL_JUMP)
		relate_branch(step);
	else if (instruction->kind == INSN_JUMP && !instruction->target)
		learn_input(step, &operands[0],
			    bits_of(next_vaddr(step) + step->path->sampled->bias));
	else if (instruction->kind == INSN_LEAVE)
		relate_leave(step);
	else if (instruction->kind == INSN_MULTIPLY_ADD)
		relate_multiply_add(step);
	else if (count < 2 || count > 3)
		return;
	else if (instruction->kind == INSN_MOVE)
		relate_copy(step, &operands[1]);
	else if (instruction->kind == INSN_CONDITIONAL_MOVE)
		relate_conditional_move(step);
	else if (instruction->kind == INSN_ADDRESS)
		relate_address(step, &operands[1]);
	else
		relate_arithmetic(step, &operands[count - 2], &operands[count - 1]);
}

void path_start(struct path *path, const struct sampled_state *sampled)
{
	path->sampled = sampled;
	path->length = 0;
	path->counts[0] = PATH_REGISTERS;
	for (size_t reg = 0; reg < PATH_REGISTERS; reg++)
		path->places[0][reg] = reg;
	memcpy(path->values, sampled->registers, sizeof(sampled->registers));
}

bool path_extend(struct path *path, size_t length, const struct insn *instruction)
{
	uint16_t *places = path->places[length + 1], count = path->counts[length];
	memcpy(places, path->places[length], sizeof(path->places[0]));
	bits_for_each(reg, instruction->writes & (BIT(GENERAL_REGISTERS) - 1))
		places[reg] = count++;
	if (instruction->writes & BIT(REGISTER_FLAGS))
		places[PATH_FLAGS] = count++;
	path->counts[length + 1] = count;
	path->steps[length] = instruction;
	path->length = length + 1;

	memcpy(path->values, path->sampled->registers, sizeof(path->sampled->registers));
	memset(path->values + PATH_REGISTERS, 0, (count - PATH_REGISTERS) * sizeof(*path->values));
	path->contradicted = false;
	path->learnt = true;
	for (size_t round = 0; round < MOST_ROUNDS && path->learnt && !path->contradicted;
	     round++) {
		path->learnt = false;
		for (size_t i = 0; i < path->length; i++) {
			size_t after = round % 2 ? path->length - 1 - i : i;
			relate(&(struct step){ path, path->steps[after], after + 1, after });
		}
	}
	return !path->contradicted;
}
