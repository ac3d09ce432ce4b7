#include "decode/holder/terms.h"

enum { MOST_BYTES = 96 << 10, MOST_ROUNDS = 24 };
enum { ESCAPED_BYTES = 32 }; /* that a callee is taken to change, given an address in the frame */
#define ANY_NUMBER ((struct term){ ROOT_NUMBER, .step = 1 })

static struct term new_root(struct terms *terms, enum root_kind kind, uint64_t which,
			    uint64_t detail)
{
	return (struct term){ .root = rowmap_intern(&terms->roots,
						    (uint64_t[]){ kind, which, detail }) };
}

struct root terms_root(const struct terms *terms, struct term term)
{
	const uint64_t *key = rowmap_key(&terms->roots, term.root);
	return (struct root){ key[0], key[1], { (uint32_t)key[1], key[1] >> 32, (int64_t)key[2] } };
}

struct term terms_argument(struct terms *terms, uint8_t reg)
{
	return new_root(terms, ROOT_ARGUMENT, reg, 0);
}

bool terms_on_stack(const struct terms *terms, struct term term)
{
	enum root_kind kind = terms_root(terms, term).kind;
	return kind == ROOT_FRAME || kind == ROOT_STACK;
}

static uint32_t common_step(uint64_t a, uint64_t b)
{
	while (b) {
		uint64_t rest = a % b;
		a = b;
		b = rest;
	}
	return a <= INT32_MAX ? a : 1;
}

struct term term_plus(struct term term, int64_t offset, uint32_t step)
{
	return (struct term){ term.root, common_step(term.step, step),
			      (int64_t)((uint64_t)term.offset + (uint64_t)offset) };
}

static uint64_t magnitude(uint64_t number)
{
	return MIN(number, -number);
}

static struct term times(struct term term, uint64_t factor)
{
	if (factor == 1)
		return term;
	if (term.root != ROOT_NUMBER)
		term = ANY_NUMBER;
	return (struct term){ ROOT_NUMBER, common_step(term.step * magnitude(factor), 0),
			      (int64_t)((uint64_t)term.offset * factor) };
}

static struct term unknown(struct terms *terms, size_t index, uint8_t reg)
{
	return new_root(terms, reg == terms->code.set->stack_pointer ? ROOT_STACK : ROOT_OTHER,
			index, reg);
}

static struct term sum(struct term a, struct term b, struct term otherwise)
{
	if (a.root == ROOT_NUMBER)
		return term_plus(b, a.offset, a.step);
	return b.root == ROOT_NUMBER ? term_plus(a, b.offset, b.step) : otherwise;
}

static struct term constant(const struct terms *terms, int64_t value)
{
	bool is_address = terms->fixed.first && span_has(terms->fixed, value);
	return (struct term){ is_address ? ROOT_IMAGE : ROOT_NUMBER, .offset = value };
}

static struct term in_register(const struct terms_state *state, uint8_t reg)
{
	return reg < GENERAL_REGISTERS ? state->registers[reg] : ANY_NUMBER;
}

struct term terms_address(struct terms *terms, const struct terms_state *state, size_t index,
			  const struct operand *memory)
{
	struct term other = unknown(terms, index, REGISTER_OTHER);
	if (memory->thread_local || memory->opaque || memory->scattered || memory->short_address)
		return other;
	if (memory->base == REGISTER_PC)
		return (struct term){ ROOT_IMAGE, .offset = memory->value };
	struct term address = constant(terms, memory->value);
	if (memory->base == memory->index && memory->base != REGISTER_NONE)
		return sum(address, times(in_register(state, memory->base), memory->scale + 1),
			   other);
	if (memory->base != REGISTER_NONE)
		address = sum(in_register(state, memory->base), address, other);
	if (memory->index == REGISTER_NONE)
		return address;
	struct term count = in_register(state, memory->index);
	if (memory->index_size && count.root != ROOT_NUMBER)
		count = ANY_NUMBER;
	return sum(address, times(count, memory->scale), other);
}

struct term terms_load(struct terms *terms, const struct terms_state *state, struct term address)
{
	for (size_t i = 0; i < state->slot_count; i++)
		if (term_equal(state->slots[i].address, address))
			return state->slots[i].value;
	uint64_t global = address.root == ROOT_IMAGE && !address.step
				  ? callees_slot(terms->callees, terms->binary, address.offset)
				  : 0;
	if (global)
		return (struct term){ ROOT_IMAGE, .offset = (int64_t)global };
	return new_root(terms, ROOT_LOADED, (uint64_t)address.step << 32 | address.root,
			address.offset);
}

static void forget(struct terms_state *state, struct term address, uint64_t size)
{
	size_t kept = 0;
	for (size_t i = 0; i < state->slot_count; i++)
		if (state->slots[i].address.root != address.root ||
		    term_distance(state->slots[i].address, address) + WORD - 1 >= size + WORD - 1)
			state->slots[kept++] = state->slots[i];
	state->slot_count = kept;
}

/* An exact number is not kept: it might be a counter that is changed through its address. */
static void store(const struct terms *terms, struct terms_state *state, struct term address,
		  uint64_t size, struct term value)
{
	if (!terms_on_stack(terms, address))
		return;
	forget(state, address, size);
	if (size == WORD && !address.step && (value.root != ROOT_NUMBER || value.step > 1) &&
	    state->slot_count < MOST_SLOTS)
		state->slots[state->slot_count++] = (struct frame_slot){ address, value };
}

static struct term operand_term(struct terms *terms, const struct terms_state *state, size_t index,
				size_t place)
{
	const struct insn *instruction = &terms->code.instructions.at[index];
	const struct operand *operand = &instruction->operands[place];
	if (place >= instruction->operand_count)
		return ANY_NUMBER;
	if (operand->kind == OPERAND_IMMEDIATE)
		return constant(terms, operand->value);
	if (operand->kind == OPERAND_MEMORY)
		return operand->size == WORD
			       ? terms_load(terms, state,
					    terms_address(terms, state, index, operand))
			       : ANY_NUMBER;
	if (operand->reg >= GENERAL_REGISTERS)
		return unknown(terms, index, REGISTER_OTHER);
	struct term term = state->registers[operand->reg];
	if (operand->opaque || (operand->size != WORD && term.root != ROOT_NUMBER))
		term = ANY_NUMBER;
	return times(term, BIT(operand->shift % 64));
}

/* What the instruction writes to its first operand. */
static struct term result_of(struct terms *terms, const struct terms_state *state, size_t index)
{
	const struct insn *instruction = &terms->code.instructions.at[index];
	const struct operand *target = &instruction->operands[0];
	size_t at = insn_first_source(instruction);
	struct term first = operand_term(terms, state, index, at),
		    second = operand_term(terms, state, index, at + 1);
	struct term other = target->size == WORD ? unknown(terms, index, target->reg) : ANY_NUMBER;
	bool exact = second.root == ROOT_NUMBER && !second.step;
	switch (instruction->kind) {
	case INSN_MOVE:
		return second;
	case INSN_ADDRESS:
		return terms_address(terms, state, index, &instruction->operands[1]);
	case INSN_ADD:
		return first.root == second.root && first.root != ROOT_NUMBER
			       ? ANY_NUMBER
			       : sum(first, second, other);
	case INSN_SUB:
		return exact ? term_plus(first, (int64_t) - (uint64_t)second.offset, 0) : other;
	case INSN_MULTIPLY:
		return exact ? times(first, second.offset) : ANY_NUMBER;
	case INSN_MULTIPLY_ADD:
		return sum(first.root == ROOT_NUMBER && !first.step
				   ? times(ANY_NUMBER, first.offset)
				   : ANY_NUMBER,
			   second, other);
	case INSN_SHIFT_LEFT:
		return exact ? times(first, BIT((uint64_t)second.offset % 64)) : ANY_NUMBER;
	case INSN_SHIFT_RIGHT:
	case INSN_DIVIDE:
		return ANY_NUMBER;
	case INSN_XOR:
		return instruction->reads ? other : (struct term){ .root = ROOT_NUMBER };
	default:
		return other;
	}
}

static void run_memory(struct terms *terms, struct terms_state *state, size_t index,
		       struct term *results)
{
	const struct insn *instruction = &terms->code.instructions.at[index];
	const struct operand *memory = insn_access(instruction);
	struct term address = terms_address(terms, state, index, memory);
	bool pair = instruction->kind == INSN_MOVE_PAIR && memory->size == 2 * WORD;
	if (instruction->kind == INSN_POP)
		results[0] = terms_load(terms, state, address);
	if (memory->written)
		store(terms, state, address, memory->size,
		      instruction->kind == INSN_PUSH	? operand_term(terms, state, index, 0)
		      : memory == instruction->operands ? results[0]
							: ANY_NUMBER);
	for (int half = 0; pair && half < 2; half++) {
		struct term word = term_plus(address, half * WORD, 0);
		if (memory->written)
			store(terms, state, word, WORD,
			      operand_term(terms, state, index, 1 + half));
		else
			results[half] = terms_load(terms, state, word);
	}
}

static void run_call(struct terms *terms, size_t index, struct terms_state *state)
{
	const struct instruction_set *set = terms->code.set;
	bits_for_each(reg, set->argument_registers)
		if (terms_on_stack(terms, state->registers[reg]))
			forget(state, state->registers[reg], ESCAPED_BYTES);
	bits_for_each(reg, terms->code.instructions.at[index].writes &
				   (BIT(GENERAL_REGISTERS) - 1) & ~BIT(set->stack_pointer))
		state->registers[reg] = unknown(terms, index, reg);
	state->registers[set->result_register] = new_root(terms, ROOT_RESULT, index, 0);
}

void terms_run(struct terms *terms, size_t index, struct terms_state *state)
{
	const struct insn *instruction = &terms->code.instructions.at[index];
	if (instruction->kind == INSN_CALL) {
		run_call(terms, index, state);
		return;
	}
	const struct operand *memory = insn_access(instruction);
	uint64_t writes = instruction->writes & (BIT(GENERAL_REGISTERS) - 1);
	if (!writes && !(memory && memory->written))
		return;
	struct term results[2] = { result_of(terms, state, index), ANY_NUMBER };
	struct term base = in_register(state, memory ? memory->base : REGISTER_NONE);
	if (memory)
		run_memory(terms, state, index, results);
	bits_for_each(reg, writes)
		state->registers[reg] = unknown(terms, index, reg);
	if (memory && memory->write_back && memory->base < GENERAL_REGISTERS &&
	    instruction->kind != INSN_STRING)
		state->registers[memory->base] = term_plus(base, memory->write_back, 0);
	for (size_t i = 0;
	     i < MIN(instruction->operand_count, 1U + (instruction->kind == INSN_MOVE_PAIR)); i++) {
		const struct operand *target = &instruction->operands[i];
		if (target->kind == OPERAND_REGISTER && target->written &&
		    target->reg < GENERAL_REGISTERS)
			state->registers[target->reg] = target->size >= 4 ? results[i] : ANY_NUMBER;
	}
}

bool terms_before(struct terms *terms, size_t index, struct terms_state *state)
{
	const struct terms_block *block = &terms->blocks.at[terms->block_of[index]];
	if (!block->before)
		return false;
	*state = *block->before;
	for (size_t i = block->first; i < index; i++)
		terms_run(terms, i, state);
	return true;
}

static void find_blocks(struct terms *terms)
{
	size_t count = terms->code.instructions.len;
	SCOPED(free_ptr) bool *starts = xcalloc(count + 1, sizeof(*starts));
	for (size_t i = 0; i < count; i++) {
		const struct insn *instruction = &terms->code.instructions.at[i];
		if (instruction->successors.len == 1 && instruction->successors.at[0] == i + 1)
			continue;
		starts[i + 1] = true;
		vec_for_each(next, &instruction->successors)
			starts[*next] = true;
	}
	terms->block_of = xcalloc(count, sizeof(*terms->block_of));
	for (size_t i = 0; i < count; i++) {
		if (!i || starts[i])
			vec_push(&terms->blocks, (struct terms_block){ .first = i });
		vec_last(&terms->blocks)->last = i;
		terms->block_of[i] = terms->blocks.len - 1;
	}
}

/* What holds where two paths meet; false if nothing does. */
static bool meet(struct term *term, struct term other)
{
	if (term->root != other.root)
		return false;
	*term = term_plus(*term, 0,
			  common_step(other.step, magnitude(term_distance(*term, other))));
	return true;
}

/* Returns whether `state` changed. A register whose paths differ gets a root of its own. */
static bool merge(struct terms *terms, size_t index, struct terms_state *state,
		  const struct terms_state *other)
{
	bool changed = false;
	for (size_t reg = 0; reg < GENERAL_REGISTERS; reg++) {
		struct term old = state->registers[reg];
		if (!meet(&state->registers[reg], other->registers[reg]))
			state->registers[reg] = unknown(terms, ~index, reg);
		changed |= !term_equal(old, state->registers[reg]);
	}
	size_t kept = 0;
	for (size_t i = 0; i < state->slot_count; i++) {
		struct frame_slot slot = state->slots[i];
		for (size_t j = 0; j < other->slot_count; j++) {
			if (!term_equal(slot.address, other->slots[j].address) ||
			    !meet(&slot.value, other->slots[j].value))
				continue;
			changed |= !term_equal(slot.value, state->slots[i].value);
			state->slots[kept++] = slot;
			break;
		}
	}
	changed |= kept < state->slot_count;
	state->slot_count = kept;
	return changed;
}

/* A block with one way in takes over what comes by it, so that a root keeps its identity. */
static bool settle(struct terms *terms)
{
	size_t count = terms->blocks.len;
	SCOPED(free_ptr) uint32_t *ways = xcalloc(count, sizeof(*ways));
	SCOPED(free_ptr) bool *pending = xcalloc(count, sizeof(*pending));
	vec_for_each(block, &terms->blocks)
		vec_for_each(next, &terms->code.instructions.at[block->last].successors)
			ways[terms->block_of[*next]]++;
	ways[0]++;
	pending[0] = true;
	for (size_t round = 0; memchr(pending, true, count); round++) {
		if (round == MOST_ROUNDS)
			return false;
		for (size_t i = 0; i < count; i++) {
			struct terms_state state;
			size_t last = terms->blocks.at[i].last;
			if (!pending[i] || !terms_before(terms, last, &state))
				continue;
			pending[i] = false;
			terms_run(terms, last, &state);
			vec_for_each(next, &terms->code.instructions.at[last].successors) {
				size_t id = terms->block_of[*next];
				struct terms_state **before = &terms->blocks.at[id].before;
				if (*before && ways[id] > 1) {
					pending[id] |= merge(terms, *next, *before, &state);
					continue;
				}
				*before = *before ?: xmalloc(sizeof(state));
				**before = state;
				pending[id] = true;
			}
		}
	}
	return true;
}

/* A cold part has a symbol of its own, but is entered in the middle of its function. */
static void enter(struct terms *terms, bool is_cold)
{
	const struct instruction_set *set = terms->code.set;
	struct terms_state *state = terms->blocks.at[0].before = xcalloc(1, sizeof(*state));
	for (size_t reg = 0; reg < GENERAL_REGISTERS; reg++)
		state->registers[reg] =
			is_cold ? unknown(terms, BIT(32), reg) : terms_argument(terms, reg);
	if (!is_cold)
		state->registers[set->stack_pointer] =
			(struct term){ ROOT_FRAME, .offset = -set->pushed_by_call };
}

struct terms *terms_create(struct callees *callees, struct binary *binary, struct site site)
{
	const struct segments *segments = binary_segments(binary);
	struct terms *terms = xmalloc(sizeof(*terms));
	*terms = (struct terms){ .binary = site.binary,
				 callees,
				 { segments->start, segments->end } };
	rowmap_init(&terms->roots, 3, 0);
	for (enum root_kind kind = ROOT_NUMBER; kind <= ROOT_FRAME; kind++)
		new_root(terms, kind, 0, 0);
	error_free(disassembly_read(binary, site.symbol, site.vaddr, &terms->code));
	if (terms->code.bytes.len && terms->code.bytes.len <= MOST_BYTES) {
		disassembly_decode(&terms->code);
		find_blocks(terms);
		enter(terms, site.symbol != SITE_NONE &&
				     strstr(binary_symbol(binary, site.symbol)->name, ".cold"));
		if (settle(terms))
			return terms;
	}
	terms_destroy(terms);
	return NULL;
}

void terms_destroy(struct terms *terms)
{
	if (!terms)
		return;
	disassembly_deinit(&terms->code);
	rowmap_deinit(&terms->roots);
	vec_for_each(block, &terms->blocks)
		free(block->before);
	vec_deinit(&terms->blocks);
	free(terms->block_of);
	free(terms);
}
