#include "decode/code/stride.h"

#include "base/hash.h"

enum { MOST_STEPS = 300, MOST_COUNTERS = 6 };

/* Sums wrap round, as the machine's do. */
struct sum {
	enum stride_kind kind;
	uint64_t step, base, offset;
	uint64_t own; /* how many times it holds the counter whose step is being sought */
	bool given;
};

struct search {
	struct flow *flow;
	unsigned steps;
	uint64_t counters[MOST_COUNTERS]; /* those whose steps are being sought, innermost last */
	size_t counter_count;
};

static const struct sum irregular = { .kind = STRIDE_IRREGULAR };

static bool is_steady(struct sum sum)
{
	return sum.kind == STRIDE_CONSTANT && !sum.step && !sum.own;
}

static bool is_number(struct sum sum)
{
	return is_steady(sum) && !sum.base;
}

static struct sum add(struct sum a, struct sum b)
{
	return (struct sum){ MAX(a.kind, b.kind), a.step + b.step, a.base + b.base,
			     a.offset + b.offset, a.own + b.own,   a.given || b.given };
}

static struct sum scale(struct sum sum, uint64_t factor)
{
	return (struct sum){ sum.kind,		sum.step * factor,
			     sum.base * factor, sum.offset * factor,
			     sum.own * factor,	sum.given };
}

static struct sum multiply(struct sum a, struct sum b)
{
	if (is_number(a) || is_number(b))
		return is_number(a) ? scale(b, a.offset) : scale(a, b.offset);
	if (a.own || b.own || !(is_steady(a) || is_steady(b)))
		return irregular;
	return (struct sum){ is_steady(a) && is_steady(b)
				     ? STRIDE_CONSTANT
				     : MAX(STRIDE_VARIABLE, MAX(a.kind, b.kind)),
			     .base = hash_mix(a.base + a.offset, b.base + b.offset),
			     .given = a.given || b.given };
}

/* The result of any other work on it. */
static struct sum scramble(struct sum sum, size_t index)
{
	return is_steady(sum) ? (struct sum){ .base = hash_mix(1, index), .given = sum.given }
			      : irregular;
}

static struct sum value_in(struct search *search, size_t index, uint64_t place);

static const struct insn *instruction_at(const struct search *search, size_t index)
{
	return &search->flow->function->instructions.at[index];
}

static struct sum address_of(struct search *search, size_t index, const struct operand *memory)
{
	if (memory->scattered)
		return irregular;
	struct sum sum = { .offset = memory->value };
	if (register_bit(memory->base))
		sum = add(sum, value_in(search, index, memory->base));
	if (register_bit(memory->index))
		sum = add(sum, scale(value_in(search, index, memory->index), memory->scale));
	return sum;
}

static struct sum operand_of(struct search *search, size_t index, const struct operand *operand)
{
	if (operand->kind == OPERAND_IMMEDIATE)
		return (struct sum){ .offset = operand->value };
	uint64_t place = search->flow->steps[index].place;
	if (operand->kind == OPERAND_MEMORY)
		return place != FLOW_NOWHERE ? value_in(search, index, place)
					     : scramble(address_of(search, index, operand), index);
	struct sum sum = value_in(search, index, operand->reg);
	return operand->opaque ? scramble(sum, index) : scale(sum, BIT(operand->shift % 64));
}

static struct sum other_result(struct search *search, size_t index)
{
	const struct insn *instruction = instruction_at(search, index);
	const struct operand *memory = insn_memory(instruction);
	if (instruction->kind == INSN_CALL || instruction->kind == INSN_POP ||
	    instruction->reads & (BIT(REGISTER_FLAGS) | BIT(REGISTER_OTHER)))
		return irregular;
	struct sum all =
		memory && memory->read ? operand_of(search, index, memory) : (struct sum){ 0 };
	all = scramble(all, index);
	bits_for_each(reg, instruction->reads)
		all = add(all, scramble(value_in(search, index, reg), index));
	return scramble(all, index);
}

/* What the instruction writes to the place. */
static struct sum result_of(struct search *search, size_t index, uint64_t place)
{
	const struct insn *instruction = instruction_at(search, index);
	const struct operand *memory = insn_memory(instruction), *operands = instruction->operands;
	const struct operand *sources = &operands[insn_first_source(instruction)];
	if (memory && memory->advances && memory->base == place)
		return add(value_in(search, index, place),
			   memory->write_back
				   ? (struct sum){ .offset = memory->write_back }
				   : operand_of(search, index,
						&operands[instruction->operand_count - 1]));
	bool is_main = instruction->operand_count >= 2 &&
		       (place >= FLOW_FIRST_MEMORY ||
			(operands[0].kind == OPERAND_REGISTER && operands[0].reg == place));
	switch (is_main ? instruction->kind : INSN_OTHER) {
	case INSN_MOVE:
		return operand_of(search, index, &operands[1]);
	case INSN_ADDRESS:
		return address_of(search, index, &operands[1]);
	case INSN_ADD:
	case INSN_SUB:
		return add(operand_of(search, index, &sources[0]),
			   scale(operand_of(search, index, &sources[1]),
				 instruction->kind == INSN_ADD ? 1 : UINT64_MAX));
	case INSN_MULTIPLY:
		return multiply(operand_of(search, index, &sources[0]),
				operand_of(search, index, &sources[1]));
	case INSN_MULTIPLY_ADD:
		return add(multiply(operand_of(search, index, &operands[1]),
				    operand_of(search, index, &operands[2])),
			   operand_of(search, index, &operands[3]));
	case INSN_SHIFT_LEFT:
		if (sources[1].kind == OPERAND_IMMEDIATE)
			return scale(operand_of(search, index, &sources[0]),
				     BIT(sources[1].value & 63));
		return multiply(operand_of(search, index, &sources[0]),
				scramble(operand_of(search, index, &sources[1]), index));
	default:
		return other_result(search, index);
	}
}

/* Compilers copy the end of a loop into each of its branches, so several writers may agree. */
static struct sum common_result(struct search *search, const u64_vec *writers, uint64_t place)
{
	struct sum first = result_of(search, writers->at[0], place);
	for (size_t i = 1; i < writers->len && first.kind != STRIDE_IRREGULAR; i++) {
		struct sum other = result_of(search, writers->at[i], place);
		if (other.kind != first.kind || other.step != first.step ||
		    other.base != first.base || other.offset != first.offset ||
		    other.own != first.own)
			return irregular;
	}
	return first;
}

/* The value of a place at the start of a round, which the round before has left there. */
static struct sum carried_value(struct search *search, const u64_vec *writers, uint64_t place)
{
	struct sum start = { .base = hash_mix(2, place), .given = true };
	for (size_t i = 0; i < search->counter_count; i++) {
		start.own = 1;
		if (search->counters[i] == place)
			return i + 1 == search->counter_count ? start : irregular;
	}
	if (search->counter_count == MOST_COUNTERS)
		return irregular;
	search->counters[search->counter_count++] = place;
	struct sum next = common_result(search, writers, place);
	search->counter_count--;
	start.own = 0;
	if (!next.own) { /* it follows another counter */
		start.kind = next.kind;
		start.step = next.step;
	} else if (next.own != 1 || next.kind != STRIDE_CONSTANT || next.step) {
		return irregular;
	} else if (next.base == start.base) {
		start.step = next.offset;
	} else {
		start.kind = STRIDE_VARIABLE;
	}
	return start;
}

static struct sum value_in(struct search *search, size_t index, uint64_t place)
{
	struct flow *flow = search->flow;
	if (++search->steps > MOST_STEPS || place == REGISTER_OTHER || place == REGISTER_NONE)
		return irregular;
	SCOPED(u64_vec_deinit) u64_vec writers = { 0 };
	bool from_outside = flow_writers(flow, index, place, &writers);
	if (!writers.len)
		return (struct sum){ .base = hash_mix(2, place),
				     .given = place < FLOW_FIRST_MEMORY };
	/* An inner loop's counter has its first value within that loop, and an unknown one after
	 * it.
	 */
	size_t kept = 0;
	vec_for_each(writer, &writers) {
		bool inner = flow->steps[*writer].depth > flow->region;
		if (inner && flow->steps[index].depth <= flow->region)
			return irregular;
		if (!inner || (writers.len == 1 && !from_outside))
			writers.at[kept++] = *writer;
	}
	if (!kept)
		return (struct sum){ .base = hash_mix(2, place), .given = true };
	writers.len = kept;
	return flow_gave_up(flow) ? irregular
	       : from_outside	  ? carried_value(search, &writers, place)
				  : common_result(search, &writers, place);
}

static struct stride stride_of(struct sum sum)
{
	return (struct stride){ sum.kind, sum.kind == STRIDE_CONSTANT ? (int64_t)sum.step : 0,
				sum.base, (int64_t)sum.offset, sum.given };
}

struct stride address_stride(struct flow *flow, size_t index)
{
	struct search search = { .flow = flow };
	return stride_of(address_of(&search, index, insn_memory(instruction_at(&search, index))));
}

struct stride register_stride(struct flow *flow, size_t index, uint8_t reg)
{
	return stride_of(value_in(&(struct search){ .flow = flow }, index, reg));
}
