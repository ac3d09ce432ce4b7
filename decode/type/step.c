#include "decode/type/step.h"

#include "base/hash.h"

enum { WORD = 8 };
/* An aligned stack pointer is at no known distance from the frame. Counting on from far away keeps
 * the slots that it addresses apart from the others. */
#define REALIGNED (-(INT64_C(1) << 40))

void state_init(struct state *state)
{
	for (size_t i = 0; i < GENERAL_REGISTERS; i++)
		state->registers[i] = VALUE_ANY;
	state->slot_count = 0;
}

static struct value slot_value(const struct state *state, int64_t offset)
{
	for (size_t i = 0; i < state->slot_count; i++)
		if (state->slots[i].offset == offset)
			return state->slots[i].value;
	return VALUE_ANY;
}

static bool merge_into(struct value *value, struct value other)
{
	struct value old = *value;
	*value = value_merge(old, other);
	return !value_equal(old, *value);
}

bool state_merge(struct state *state, const struct state *other)
{
	bool changed = false;
	for (size_t i = 0; i < GENERAL_REGISTERS; i++)
		changed |= merge_into(&state->registers[i], other->registers[i]);
	for (size_t i = 0; i < state->slot_count; i++)
		changed |= merge_into(&state->slots[i].value,
				      slot_value(other, state->slots[i].offset));
	return changed;
}

static bool is_unknown(struct value value)
{
	return value.base == BASE_ELEMENTS || (!value.base && value.step == 1 && !value.counted);
}

uint64_t state_infer(struct state *entry, const struct state *again)
{
	uint64_t inferred = 0;
	for (size_t i = 0; i < GENERAL_REGISTERS; i++) {
		struct value value = again->registers[i];
		if (is_unknown(entry->registers[i]) && value.base == BASE_POINTEE &&
		    !value.offset && !value.step && type_is_linked(value.type)) {
			entry->registers[i] = value;
			inferred |= BIT(i);
		}
	}
	return inferred;
}

void state_assume(struct state *state, const struct state *entry, uint64_t registers)
{
	bits_for_each(reg, registers)
		if (is_unknown(state->registers[reg]))
			state->registers[reg] = entry->registers[reg];
}

static struct value register_value(const struct stepper *stepper, uint64_t reg)
{
	return reg < GENERAL_REGISTERS ? stepper->state.registers[reg] : VALUE_ANY;
}

static bool is_live(const struct stepper *stepper, const struct local *local)
{
	uint64_t vaddr = stepper->instruction->vaddr;
	return vaddr >= local->piece.start && vaddr < local->piece.end;
}

/* The pointer that is stored at a place. */
static struct value pointer_at(const struct stepper *stepper, struct place place)
{
	return place.type ? value_pointer(type_pool_pointee_at(stepper->pool, place)) : VALUE_ANY;
}

/* The same, or a descriptor's stride. */
static struct value word_at(const struct stepper *stepper, struct place place)
{
	uint64_t multiple = place.type ? place_innermost(place).type->multiple_of : 0;
	return multiple ? (struct value){ .step = multiple } : pointer_at(stepper, place);
}

/* Whether `outer` says all that `inner` does: it points to that type, or into what holds it. */
static bool implies(struct value outer, struct value inner)
{
	struct place place = value_place(value_add(outer, value_number(-inner.offset)));
	return place.type && place_holds(place, inner.type);
}

static bool in_same_array(struct value a, struct value b)
{
	return a.type->shape == b.type->shape && (a.offset - b.offset) % (int64_t)a.type->size == 0;
}

static void take_in_variables(struct stepper *stepper)
{
	struct value declared[GENERAL_REGISTERS];
	uint64_t named = 0, disputed = 0;
	vec_for_each(local, &stepper->locals) {
		const struct piece *piece = &local->piece;
		if (piece->kind != PIECE_REGISTER || piece->reg >= GENERAL_REGISTERS ||
		    piece->reg == stepper->set->stack_pointer || !is_live(stepper, local) ||
		    piece->size != WORD || piece->offset != (int32_t)piece->offset)
			continue;
		struct value value =
			pointer_at(stepper, (struct place){ local->type, piece->first });
		value.offset = -piece->offset;
		/* The frame, and a pointer with an offset, are better known from the code. */
		struct value known = stepper->state.registers[piece->reg];
		if (!value.type || known.base == BASE_FRAME ||
		    (piece->offset && known.type && !is_unknown(known)))
			continue;
		/* LLVM may leave a pointer's location on the index that has replaced it. */
		if (known.counted)
			continue;
		struct value *other = &declared[piece->reg];
		if (!(named & BIT(piece->reg)) || implies(value, *other))
			*other = value;
		else if (!implies(*other, value) && !in_same_array(*other, value))
			disputed |= BIT(piece->reg);
		named |= BIT(piece->reg);
	}
	bits_for_each(reg, named) {
		struct value *value = &stepper->state.registers[reg];
		/* A variable that fits a guess bears it out. */
		struct value sure = *value;
		sure.base = sure.base == BASE_ELEMENTS ? BASE_POINTEE : sure.base;
		if (implies(sure, declared[reg])) {
			*value = sure;
			continue;
		}
		/* A pointer that has moved on by whole objects is in an array of them. */
		if (value->base == BASE_POINTEE && !value->step && !value->type->flexible &&
		    in_same_array(*value, declared[reg]))
			declared[reg].step = value->type->size;
		*value = disputed & BIT(reg) ? VALUE_ANY : declared[reg];
	}
}

/* A name cannot outlive a turn of a loop: where the loop starts, it meets a path without it. */
static void name_counters(struct stepper *stepper)
{
	bits_for_each(reg, stepper->instruction->reads & (BIT(GENERAL_REGISTERS) - 1)) {
		struct value *value = &stepper->state.registers[reg];
		if (!value->base && value->step && !value->counter)
			value->counter = stepper->instruction->vaddr * GENERAL_REGISTERS + reg + 1;
	}
}

/* Turns an address in the frame into one in the variable that is there, if one is. */
static struct value into_local(const struct stepper *stepper, struct value address)
{
	struct value found = address;
	if (address.base != BASE_FRAME)
		return address;
	vec_for_each(local, &stepper->locals) {
		const struct piece *piece = &local->piece;
		if (piece->kind == PIECE_REGISTER || !is_live(stepper, local))
			continue;
		struct value start =
			value_add(piece->kind == PIECE_FRAME ? (struct value){ .base = BASE_FRAME }
							     : register_value(stepper, piece->reg),
				  value_number(piece->offset));
		uint64_t offset = (uint64_t)address.offset - (uint64_t)start.offset;
		if (start.base != BASE_FRAME || start.step || offset >= piece->size)
			continue;
		struct value value = address;
		value.base = BASE_VARIABLE;
		value.type = local->type;
		value.offset = (int64_t)(piece->first + offset);
		if (!found.type || implies(value, found))
			found = value;
		else if (!implies(found, value))
			return VALUE_ANY;
	}
	return found;
}

static struct value into_static(const struct stepper *stepper, int64_t vaddr)
{
	struct place place = type_pool_static(stepper->pool, vaddr, NULL);
	return place.type			  ? (struct value){ .base = BASE_VARIABLE,
								    .type = place.type,
								    .offset = (int64_t)place.offset }
	       : stepper->language == LANGUAGE_GO ? value_number(vaddr)
						  : VALUE_ANY;
}

/* Its low bytes. A number is taken to fit in four. */
static struct value narrowed(struct value value, size_t size)
{
	return size == WORD || (size == 4 && !value.base) ? value : VALUE_ANY;
}

/* The same bits of the same number have one name, however often the code extracts them. */
static struct value low_bits(struct value value, uint64_t mask)
{
	if (value.base || !value.counter || !mask || (mask & (mask + 1)))
		return VALUE_ANY;
	uint64_t name = hash_mix(hash_mix(value.counter, value.offset), value.step);
	return (struct value){ .step = 1,
			       .counter = hash_mix(hash_mix(name, value.backwards), mask) };
}

static struct value shifted(struct value value, uint64_t count)
{
	return count < 32 ? value_multiply(value, value_number((int64_t)BIT(count))) : VALUE_ANY;
}

static struct value address_of(const struct stepper *stepper, const struct operand *operand)
{
	if (operand->thread_local || operand->opaque || operand->scattered)
		return VALUE_ANY;
	bool absolute = operand->base == REGISTER_NONE && (operand->read || operand->written);
	struct value address = value_number(operand->value);
	if (stepper->instruction->built_address)
		address = into_static(stepper, (int64_t)stepper->instruction->built_address);
	else if (operand->base == REGISTER_PC || (absolute && operand->scale != 1))
		address = into_static(stepper, operand->value);
	else if (operand->base != REGISTER_NONE)
		address = value_add(register_value(stepper, operand->base), address);
	if (operand->index == REGISTER_NONE)
		return address;
	struct value index =
		narrowed(register_value(stepper, operand->index), operand->index_size ?: WORD);
	return value_add(address, value_multiply(index, value_number(operand->scale)));
}

static struct value load(const struct stepper *stepper, struct value address)
{
	address = into_local(stepper, address);
	return address.base == BASE_FRAME && !address.step
		       ? slot_value(&stepper->state, address.offset)
		       : word_at(stepper, value_place(address));
}

static void store(struct stepper *stepper, struct value address, uint64_t size, struct value value)
{
	struct state *state = &stepper->state;
	if (address.base != BASE_FRAME || address.step)
		return;
	size_t kept = 0;
	for (size_t i = 0; i < state->slot_count; i++) {
		struct slot slot = state->slots[i];
		if (!value_equal(slot.value, VALUE_ANY) &&
		    (slot.offset + WORD <= address.offset ||
		     slot.offset >= address.offset + (int64_t)size))
			state->slots[kept++] = slot;
	}
	/* An exact number might be a counter that is changed through its address. */
	if (size == WORD && kept < STATE_MOST_SLOTS && (value.base || value.step > 1) &&
	    into_local(stepper, address).base == BASE_FRAME)
		state->slots[kept++] = (struct slot){ address.offset, value };
	state->slot_count = kept;
}

static struct value operand_value(const struct stepper *stepper, size_t index)
{
	const struct operand *operand = &stepper->instruction->operands[index];
	if (index >= stepper->instruction->operand_count)
		return VALUE_ANY;
	if (operand->kind == OPERAND_IMMEDIATE)
		return value_number(operand->value);
	if (operand->kind == OPERAND_MEMORY)
		return operand->size == WORD ? load(stepper, address_of(stepper, operand))
					     : VALUE_ANY;
	struct value value = narrowed(register_value(stepper, operand->reg), operand->size);
	if (operand->opaque)
		value = low_bits(value, operand->value);
	return operand->shift ? shifted(value, operand->shift) : value;
}

static struct value masked(struct value value, struct value mask)
{
	if (mask.base || mask.step || !mask.offset)
		return VALUE_ANY;
	if (value.base == BASE_FRAME)
		return (struct value){ .base = BASE_FRAME, .offset = REALIGNED };
	if (mask.offset % 2)
		return low_bits(value, mask.offset);
	return (struct value){ .step = BIT(MIN(__builtin_ctzll(mask.offset), 32)) };
}

/* What the instruction writes to its first operand. */
static struct value result_of(const struct stepper *stepper)
{
	const struct insn *instruction = stepper->instruction;
	size_t at = insn_first_source(instruction);
	struct value first = operand_value(stepper, at), second = operand_value(stepper, at + 1);
	if (instruction->built_address && !insn_memory(instruction))
		return into_static(stepper, (int64_t)instruction->built_address);
	switch (instruction->kind) {
	case INSN_MOVE:
		return second;
	case INSN_CONDITIONAL_MOVE:
		return value_merge(first, second);
	case INSN_ADDRESS:
		return address_of(stepper, &instruction->operands[1]);
	case INSN_ADD:
		return value_add(first, second);
	case INSN_SUB:
		return value_add(first, value_multiply(second, value_number(-1)));
	case INSN_MULTIPLY:
		return value_multiply(second, first);
	case INSN_MULTIPLY_ADD:
		return value_add(value_multiply(operand_value(stepper, 1), first), second);
	case INSN_SHIFT_LEFT:
		return instruction->operands[at + 1].kind == OPERAND_IMMEDIATE
			       ? shifted(first, second.offset)
			       : VALUE_ANY;
	case INSN_AND:
		return masked(first, second);
	case INSN_XOR:
		return instruction->reads ? VALUE_ANY : value_number(0);
	case INSN_POP:
		return load(stepper, register_value(stepper, stepper->set->stack_pointer));
	default:
		return VALUE_ANY;
	}
}

static void write_register(struct stepper *stepper, const struct operand *target,
			   struct value value)
{
	if (target->reg != stepper->set->stack_pointer &&
	    (target->reg != stepper->set->frame_pointer ||
	     stepper->instruction->kind == INSN_ADDRESS))
		value = into_local(stepper, value);
	if (target->size == WORD || (target->size == 4 && !value.base))
		stepper->state.registers[target->reg] = value;
}

/* What is stored in a pointer of a type has that type, as the result of malloc() then does. */
static void learn_from_store(struct stepper *stepper, struct value address)
{
	const struct insn *instruction = stepper->instruction;
	const struct operand *source = &instruction->operands[1];
	if (instruction->kind != INSN_MOVE || source->kind != OPERAND_REGISTER ||
	    source->size != WORD)
		return;
	struct value stored = register_value(stepper, source->reg);
	if (!is_unknown(stored) || !stored.counter)
		return;
	struct value pointer = pointer_at(stepper, value_place(into_local(stepper, address)));
	for (size_t i = 0; pointer.type && i < GENERAL_REGISTERS; i++)
		if (value_equal(stepper->state.registers[i], stored))
			stepper->state.registers[i] = pointer;
}

static void run_stores(struct stepper *stepper, struct value result)
{
	const struct insn *instruction = stepper->instruction;
	for (size_t i = 0; i < instruction->operand_count; i++) {
		const struct operand *operand = &instruction->operands[i];
		if (operand->kind != OPERAND_MEMORY || !operand->written)
			continue;
		struct value address = address_of(stepper, operand);
		store(stepper, address, operand->size, i ? VALUE_ANY : result);
		learn_from_store(stepper, address);
		if (instruction->kind == INSN_MOVE_PAIR && operand->size == 2 * WORD) {
			store(stepper, address, WORD, operand_value(stepper, 1));
			store(stepper, value_add(address, value_number(WORD)), WORD,
			      operand_value(stepper, 2));
		}
	}
}

/* What a pair of words is loaded with. */
static struct value half_of_pair(const struct stepper *stepper, int half)
{
	const struct operand *memory = insn_memory(stepper->instruction);
	return load(stepper, value_add(address_of(stepper, memory), value_number(half * WORD)));
}

static void run(struct stepper *stepper)
{
	const struct insn *instruction = stepper->instruction;
	const struct operand *memory = insn_memory(instruction);
	struct value *registers = stepper->state.registers;
	struct value stack = registers[stepper->set->stack_pointer];
	struct value base = memory ? register_value(stepper, memory->base) : VALUE_ANY;
	struct value results[2] = { result_of(stepper) };
	bool loads_pair =
		instruction->kind == INSN_MOVE_PAIR && memory->read && memory->size == 2 * WORD;
	for (int half = 0; loads_pair && half < 2; half++)
		results[half] = half_of_pair(stepper, half);
	run_stores(stepper, results[0]);
	if (instruction->kind == INSN_PUSH) {
		stack = value_add(stack, value_number(-WORD));
		store(stepper, stack, WORD, VALUE_ANY);
	} else if (instruction->kind == INSN_POP) {
		stack = value_add(stack, value_number(WORD));
	}
	struct call_effect call = { .writes = instruction->writes };
	if (instruction->kind == INSN_CALL)
		call = call_effect(stepper);
	stepper->ended |= call.never_returns;
	bits_for_each(reg, call.writes & (BIT(GENERAL_REGISTERS) - 1))
		registers[reg] = VALUE_ANY;
	if (memory && memory->advances && memory->write_back)
		registers[memory->base] = value_add(base, value_number(memory->write_back));
	if (instruction->kind == INSN_PUSH || instruction->kind == INSN_POP ||
	    instruction->kind == INSN_CALL)
		registers[stepper->set->stack_pointer] = stack;
	if (instruction->kind == INSN_CALL) {
		if (call.writes & BIT(stepper->set->result_register))
			registers[stepper->set->result_register] = call.result;
		return;
	}
	for (size_t i = 0; i <= loads_pair && i < instruction->operand_count; i++) {
		const struct operand *target = &instruction->operands[i];
		if (target->kind == OPERAND_REGISTER && target->written &&
		    target->reg < GENERAL_REGISTERS)
			write_register(stepper, target, results[i]);
	}
}

static struct place accessed_place(const struct stepper *stepper)
{
	const struct insn *instruction = stepper->instruction;
	const struct operand *operand = insn_memory(instruction);
	/* A sample does not tell which of two accesses it saw, nor how far a string instruction
	 * had come. */
	if (!operand || instruction->kind == INSN_CALL || instruction->kind == INSN_PUSH ||
	    instruction->kind == INSN_POP || instruction->kind == INSN_STRING)
		return (struct place){ 0 };
	struct place place = value_place(into_local(stepper, address_of(stepper, operand)));
	if (!place.type)
		return place;
	/* An access that starts in the middle of a field is a sign of a cast. */
	struct place field = place_innermost(place);
	return field.offset && field.type->kind != TYPE_STRUCT && !field.type->bits
		       ? (struct place){ 0 }
		       : place;
}

struct place step(struct stepper *stepper, const struct insn *instruction)
{
	stepper->instruction = instruction;
	take_in_variables(stepper);
	name_counters(stepper);
	struct place place = accessed_place(stepper);
	run(stepper);
	return place;
}
