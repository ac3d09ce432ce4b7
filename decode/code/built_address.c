#include "decode/code/built_address.h"

#include "base/vec.h"

/* The address in the binary that each register holds on every path so far, or 0. */
struct addresses {
	uint64_t in[GENERAL_REGISTERS];
};

struct search {
	struct insn *instructions;
	struct entry {
		bool starts_block, pending;
		struct addresses *known; /* before a block that has been reached */
	} * entries;
	u64_vec pending;
};

static uint64_t held_plus(const struct addresses *known, uint8_t reg, int64_t offset)
{
	return reg < GENERAL_REGISTERS && known->in[reg] ? known->in[reg] + offset : 0;
}

static uint64_t formed_address(const struct addresses *known, const struct insn *instruction)
{
	const struct operand *sources = &instruction->operands[insn_first_source(instruction)];
	if (instruction->operands[0].size != sizeof(uint64_t))
		return 0;
	if (instruction->kind == INSN_ADDRESS && sources[1].base == REGISTER_PC)
		return sources[1].value;
	if (instruction->kind == INSN_MOVE && sources[1].size == sizeof(uint64_t))
		return held_plus(known, sources[1].reg, 0);
	if (instruction->kind == INSN_ADD && sources[1].kind == OPERAND_IMMEDIATE)
		return held_plus(known, sources[0].reg, sources[1].value);
	return 0;
}

static void run(struct addresses *known, struct insn *instruction)
{
	const struct operand *memory = insn_memory(instruction);
	uint64_t formed = memory ? 0 : formed_address(known, instruction);
	instruction->built_address =
		memory ? held_plus(known, memory->base, memory->value) : formed;
	bits_for_each(reg, instruction->writes & (BIT(GENERAL_REGISTERS) - 1))
		known->in[reg] = reg == instruction->operands[0].reg ? formed : 0;
}

static void reach(struct search *search, size_t index, const struct addresses *known)
{
	struct entry *entry = &search->entries[index];
	bool changed = !entry->known;
	if (!entry->known) {
		entry->known = xcalloc(1, sizeof(*known));
		*entry->known = *known;
	}
	for (size_t reg = 0; reg < GENERAL_REGISTERS; reg++) {
		if (entry->known->in[reg] && entry->known->in[reg] != known->in[reg]) {
			entry->known->in[reg] = 0;
			changed = true;
		}
	}
	if (changed && !entry->pending) {
		entry->pending = true;
		vec_push(&search->pending, index);
	}
}

static bool only_falls_through(const struct insn *instruction, size_t index)
{
	return instruction->successors.len == 1 && instruction->successors.at[0] == index + 1;
}

static void run_block(struct search *search, size_t index)
{
	struct addresses known = *search->entries[index].known;
	search->entries[index].pending = false;
	for (;; index++) {
		struct insn *instruction = &search->instructions[index];
		run(&known, instruction);
		if (only_falls_through(instruction, index) &&
		    !search->entries[index + 1].starts_block)
			continue;
		vec_for_each(next, &instruction->successors)
			reach(search, *next, &known);
		return;
	}
}

void find_built_addresses(struct insn *instructions, size_t count)
{
	if (!count)
		return;
	struct search search = { instructions, xcalloc(count, sizeof(*search.entries)), { 0 } };
	for (size_t i = 0; i < count; i++)
		vec_for_each(next, &instructions[i].successors)
			search.entries[*next].starts_block |= *next != i + 1;
	reach(&search, 0, &(struct addresses){ 0 });
	while (search.pending.len)
		run_block(&search, search.pending.at[--search.pending.len]);
	for (size_t i = 0; i < count; i++)
		free(search.entries[i].known);
	free(search.entries);
	vec_deinit(&search.pending);
}
