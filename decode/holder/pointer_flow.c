#include "decode/holder/pointer_flow.h"

#include "decode/holder/lanes.h"

enum { DEEPEST_CALLEE = 6, MOST_STORES = 64, MOST_LANES = 8 };

/* One instruction's turn. */
struct turn {
	struct pointer_flow *flow;
	size_t index;
	const struct insn *instruction;
	const struct terms_state *state; /* before it */
	struct holding *holding;
};

static void follow(struct pointer_flow *flow, size_t first, size_t origin, struct holding holding);

void pointer_flow_deinit(struct pointer_flow *flow)
{
	vec_deinit(&flow->stores);
}

static uint64_t exact_registers(const struct holding *holding)
{
	uint64_t registers = 0;
	for (size_t reg = 0; reg < FOLLOWED_REGISTERS; reg++)
		registers |= holding->lanes[reg] ? BIT(reg) : 0;
	return registers;
}

static const struct cell *find_cell(const struct holding *holding, struct term address)
{
	for (size_t i = 0; i < holding->cell_count; i++)
		if (term_equal(holding->cells[i].address, address))
			return &holding->cells[i];
	return NULL;
}

static void clear_cells(struct holding *holding, struct term address, uint64_t size)
{
	size_t kept = 0;
	for (size_t i = 0; i < holding->cell_count; i++)
		if (holding->cells[i].address.root != address.root || address.step ||
		    term_distance(holding->cells[i].address, address) + WORD - 1 >= size + WORD - 1)
			holding->cells[kept++] = holding->cells[i];
	holding->cell_count = kept;
}

static void add_store(struct pointer_flow *flow, struct pointer_store store)
{
	vec_for_each(known, &flow->stores) {
		if (known->index == store.index && known->inner == store.inner &&
		    term_equal(known->address, store.address)) {
			known->first |= store.first;
			return;
		}
	}
	if (flow->stores.len < MOST_STORES)
		vec_push(&flow->stores, store);
}

static void put(const struct turn *turn, struct term address, bool inner)
{
	struct holding *holding = turn->holding;
	if (!address.step && holding->cell_count < MOST_CELLS && !find_cell(holding, address))
		holding->cells[holding->cell_count++] = (struct cell){ address, inner };
	if (terms_on_stack(turn->flow->terms, address) && (inner || !address.step))
		return;
	add_store(turn->flow,
		  (struct pointer_store){ turn->index, address, inner, holding->unstored });
	holding->unstored &= inner;
}

/* An accessor is seen through if that leads to the frame, where the pointer is followed on. */
static struct term address_of(const struct turn *turn, struct term address)
{
	struct term seen = address;
	return program_see_through(turn->flow->program, turn->flow->terms, &seen) &&
			       terms_on_stack(turn->flow->terms, seen)
		       ? seen
		       : address;
}

struct content {
	unsigned lanes;
	bool inner;
};

static struct content in_memory(const struct turn *turn, struct term address, size_t size)
{
	struct content content = { 0 };
	for (size_t lane = 0; lane < MIN(size / WORD, (size_t)MOST_LANES); lane++) {
		const struct cell *cell =
			find_cell(turn->holding, term_plus(address, (int64_t)(lane * WORD), 0));
		content.lanes |= cell && !cell->inner ? 1U << lane : 0;
		content.inner |= cell && cell->inner && size == WORD;
	}
	return content;
}

static struct content in_register(const struct holding *holding, const struct operand *operand)
{
	if (operand->kind != OPERAND_REGISTER || operand->reg >= FOLLOWED_REGISTERS ||
	    operand->size < WORD)
		return (struct content){ 0 };
	return (struct content){ holding->lanes[operand->reg] &
					 (BIT(MIN(operand->size / WORD, (size_t)MOST_LANES)) - 1),
				 holding->inner & BIT(operand->reg) };
}

static bool is_held(struct content content)
{
	return content.lanes || content.inner;
}

static struct content result_of(const struct turn *turn, const struct content *contents)
{
	const struct insn *instruction = turn->instruction;
	const struct operand *source = &instruction->operands[1];
	size_t at = insn_first_source(instruction);
	uint8_t lanes[MOST_OPERANDS], any = 0;
	for (size_t i = 0; i < MOST_OPERANDS; i++)
		any |= lanes[i] = contents[i].lanes;
	if (any && ((instruction->reads | instruction->writes) >> REGISTER_VECTOR0 & UINT16_MAX))
		return (struct content){ .lanes = lanes_after(&turn->flow->terms->code, instruction,
							      lanes) };
	switch (instruction->kind) {
	case INSN_MOVE:
		return contents[1];
	case INSN_CONDITIONAL_MOVE:
		return (struct content){ lanes[at] | lanes[at + 1],
					 contents[at].inner || contents[at + 1].inner };
	case INSN_ADDRESS:
		if (!source->value && source->index == REGISTER_NONE &&
		    source->base < GENERAL_REGISTERS && turn->holding->lanes[source->base])
			return (struct content){ .lanes = 1 };
		return (struct content){ .inner = address_registers(source) &
						  (exact_registers(turn->holding) |
						   turn->holding->inner) };
	case INSN_ADD:
	case INSN_AND:
	case INSN_OR:
		return (struct content){ .inner = is_held(contents[at]) ||
						  is_held(contents[at + 1]) };
	case INSN_SUB:
		return (struct content){ .inner = is_held(contents[at]) &&
						  !is_held(contents[at + 1]) };
	default:
		return (struct content){ 0 };
	}
}

static void set_register(struct holding *holding, uint8_t reg, struct content content)
{
	if (reg >= FOLLOWED_REGISTERS)
		return;
	holding->lanes[reg] = content.lanes;
	holding->inner = (holding->inner & ~BIT(reg)) | (content.inner ? BIT(reg) : 0);
}

static void put_content(const struct turn *turn, struct term address, size_t size,
			struct content content)
{
	bits_for_each(lane, content.lanes & (BIT(MIN(size / WORD, (size_t)MOST_LANES)) - 1))
		put(turn, term_plus(address, (int64_t)(lane * WORD), 0), false);
	if (content.inner && size == WORD)
		put(turn, address, true);
}

static bool tests_for_null(const struct insn *instruction, const struct content *contents)
{
	const struct operand *second = &instruction->operands[1];
	if (instruction->kind == INSN_TEST)
		return contents[0].lanes && contents[1].lanes;
	return instruction->kind == INSN_COMPARE && contents[0].lanes &&
	       second->kind == OPERAND_IMMEDIATE && !second->value;
}

static void run_plain(const struct turn *turn)
{
	const struct insn *instruction = turn->instruction;
	struct holding *holding = turn->holding;
	uint64_t held = exact_registers(holding) | holding->inner;
	const struct operand *memory = insn_access(instruction);
	struct term address = { 0 };
	if (memory)
		address = terms_address(turn->flow->terms, turn->state, turn->index, memory);
	bool in_block = memory && address_registers(memory) & held;
	if (memory && !in_block && (holding->cell_count || instruction->reads & held))
		address = address_of(turn, address);
	struct content contents[MOST_OPERANDS] = { 0 };
	for (size_t i = 0; i < instruction->operand_count; i++)
		contents[i] = &instruction->operands[i] == memory
				      ? in_memory(turn, address, memory->size)
				      : in_register(holding, &instruction->operands[i]);
	bool pair = memory && instruction->kind == INSN_MOVE_PAIR;
	size_t size = memory ? memory->size >> pair : 0;
	struct content results[2] = { result_of(turn, contents) };
	for (size_t half = 0; half <= pair; half++) {
		struct term part = term_plus(address, (int64_t)(half * size), 0);
		if (pair || instruction->kind == INSN_POP)
			results[half] = memory && memory->read ? in_memory(turn, part, size)
							       : contents[1 + half];
		else if (instruction->kind == INSN_PUSH)
			results[half] = contents[0];
		if (!memory || !memory->written)
			continue;
		clear_cells(holding, part, size);
		if (!in_block &&
		    (memory == instruction->operands || instruction->kind == INSN_PUSH))
			put_content(turn, part, size, results[half]);
	}
	if (instruction->writes & BIT(REGISTER_FLAGS))
		holding->tested = tests_for_null(instruction, contents);
	bits_for_each(reg, instruction->writes)
		set_register(holding, reg,
			     (struct content){ .inner = in_block && memory->advances &&
							reg == memory->base });
	for (size_t i = 0; i <= pair && i < instruction->operand_count; i++) {
		const struct operand *target = &instruction->operands[i];
		if (target->kind == OPERAND_REGISTER && target->written && target->size >= WORD)
			set_register(holding, target->reg, results[i]);
	}
}

static bool returns_first_argument(const char *name)
{
	static const char *const names[] = { "memset", "memcpy", "memmove", "strcpy", "strncpy" };
	name += strspn(name, "_");
	for (size_t i = 0; i < ARRAY_LEN(names); i++)
		if (str_starts(name, names[i]))
			return true;
	return false;
}

/* Takes in what the callee does with its arguments, and returns what it gives back. */
static struct content run_callee(const struct turn *turn)
{
	struct pointer_flow *flow = turn->flow;
	const struct instruction_set *set = flow->terms->code.set;
	struct holding passed = { .unstored = true };
	bits_for_each(reg, set->argument_registers)
		passed.lanes[reg] = turn->holding->lanes[reg];
	if (!exact_registers(&passed))
		return (struct content){ 0 };
	if (returns_first_argument(
		    callee_of(flow->program->callees, flow->terms->binary, turn->instruction).name))
		return (struct content){ .lanes = passed.lanes[convention_of(set).first_argument] };
	SCOPED(pointer_flow_deinit)
	struct pointer_flow inner = { flow->program, .depth = flow->depth + 1 };
	if (flow->depth == DEEPEST_CALLEE ||
	    !(inner.terms = program_short_callee(flow->program, flow->terms, turn->index)))
		return (struct content){ 0 };
	follow(&inner, 0, SIZE_MAX, passed);
	vec_for_each(store, &inner.stores) {
		struct root root = terms_root(inner.terms, store->address);
		if (store->first && !store->inner &&
		    !(root.kind == ROOT_ARGUMENT && passed.lanes[root.which]) &&
		    program_translate(flow->program, inner.terms, flow->terms, turn->state,
				      &store->address))
			put(turn, address_of(turn, store->address), false);
	}
	return (struct content){ .lanes = !!(inner.returned & BIT(set->result_register)) };
}

static void leave(const struct turn *turn)
{
	struct pointer_flow *flow = turn->flow;
	const struct instruction_set *set = flow->terms->code.set;
	flow->returned |= exact_registers(turn->holding) &
			  (BIT(set->result_register) | BIT(convention_of(set).second_result));
	flow->returns_inner |= turn->holding->inner & BIT(set->result_register);
	flow->returns_unstored |= turn->holding->unstored;
}

static void run_call(const struct turn *turn)
{
	struct content result = run_callee(turn);
	bits_for_each(reg,
		      turn->instruction->kind == INSN_CALL ? turn->instruction->writes : UINT64_MAX)
		set_register(turn->holding, reg, (struct content){ 0 });
	set_register(turn->holding, turn->flow->terms->code.set->result_register, result);
	turn->holding->tested = false;
}

static void run(const struct turn *turn)
{
	const struct terms *terms = turn->flow->terms;
	if (is_tail_call(terms->callees, terms->binary, &terms->code, turn->instruction)) {
		struct holding gone = *turn->holding;
		struct turn last = *turn;
		last.holding = &gone;
		run_call(&last);
		leave(&last);
	} else if (turn->instruction->kind == INSN_RETURN) {
		leave(turn);
	} else if (turn->instruction->kind == INSN_CALL) {
		run_call(turn);
	} else {
		run_plain(turn);
	}
}

static bool is_null_at(const struct insn *jump, const struct holding *holding, uint64_t vaddr)
{
	bool decides = jump->condition == CONDITION_EQUAL
			       ? holding->tested
			       : jump->condition == CONDITION_REGISTER_ZERO &&
					 in_register(holding, &jump->operands[0]).lanes;
	return jump->kind == INSN_CONDITIONAL_JUMP && decides &&
	       (vaddr == jump->target) != jump->negated;
}

/* Returns whether `holding` changed. */
static bool merge(struct holding *holding, const struct holding *other)
{
	bool changed = other->inner & ~holding->inner || other->marks & ~holding->marks ||
		       other->unstored > holding->unstored || other->tested < holding->tested;
	holding->inner |= other->inner;
	holding->marks |= other->marks;
	holding->unstored |= other->unstored;
	holding->tested &= other->tested;
	for (size_t reg = 0; reg < FOLLOWED_REGISTERS; reg++) {
		changed |= other->lanes[reg] & ~holding->lanes[reg];
		holding->lanes[reg] |= other->lanes[reg];
	}
	for (size_t i = 0; i < other->cell_count && holding->cell_count < MOST_CELLS; i++) {
		if (find_cell(holding, other->cells[i].address))
			continue;
		holding->cells[holding->cell_count++] = other->cells[i];
		changed = true;
	}
	return changed;
}

/* Runs to the end of the block. False if nothing is left to follow. */
static bool run_block(struct pointer_flow *flow, size_t first, size_t origin,
		      struct holding *holding)
{
	struct terms *terms = flow->terms;
	const struct terms_block *block = &terms->blocks.at[terms->block_of[first]];
	struct terms_state state;
	if (!program_spend(flow->program, block->last + 1 - block->first) ||
	    !terms_before(terms, first, &state))
		return false;
	for (size_t i = first; i <= block->last; i++) {
		if (i == origin ||
		    !(exact_registers(holding) || holding->inner || holding->cell_count)) {
			flow->returns_unstored |= holding->unstored;
			return false;
		}
		if (flow->visit)
			flow->visit(flow->context, i, &state, holding);
		run(&(struct turn){ flow, i, &terms->code.instructions.at[i], &state, holding });
		terms_run(terms, i, &state);
	}
	return true;
}

static void follow(struct pointer_flow *flow, size_t first, size_t origin, struct holding holding)
{
	struct terms *terms = flow->terms;
	SCOPED(rowmap_deinit) struct rowmap reached; /* an instruction -> whether it is queued */
	rowmap_init(&reached, 1, 1);
	SCOPED(vec_release) VEC(struct holding) before = { 0 };
	SCOPED(u64_vec_deinit) u64_vec queue = { 0 };
	vec_push(&queue, rowmap_intern(&reached, &(uint64_t){ first }));
	vec_push(&before, holding);
	for (size_t head = 0; head < queue.len; head++) {
		size_t index = *rowmap_key(&reached, queue.at[head]);
		*rowmap_values(&reached, queue.at[head]) = false;
		holding = before.at[queue.at[head]];
		if (!run_block(flow, index, origin, &holding))
			continue;
		const struct insn *last =
			&terms->code.instructions.at[terms->blocks.at[terms->block_of[index]].last];
		vec_for_each(next, &last->successors) {
			if (is_null_at(last, &holding, terms->code.instructions.at[*next].vaddr))
				continue;
			size_t id = rowmap_intern(&reached, &(uint64_t){ *next });
			if (id == before.len)
				vec_push(&before, holding);
			else if (!merge(&before.at[id], &holding) || *rowmap_values(&reached, id))
				continue;
			*rowmap_values(&reached, id) = true;
			vec_push(&queue, id);
		}
	}
}

void pointer_flow_run(struct pointer_flow *flow, size_t index, struct holding holding)
{
	const struct insn *instruction = &flow->terms->code.instructions.at[index];
	holding.unstored = true;
	if (instruction->kind != INSN_CALL)
		leave(&(struct turn){ flow, index, instruction, NULL, &holding });
	else if (instruction->successors.len)
		follow(flow, index + 1, index, holding);
}
