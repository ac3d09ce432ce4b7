#include "decode/code/update.h"

enum { FARTHEST = 16 }; /* instructions */

static bool leaves_block(const struct insn *code)
{
	return code->kind == INSN_CALL || code->kind == INSN_JUMP ||
	       code->kind == INSN_CONDITIONAL_JUMP || code->kind == INSN_RETURN ||
	       code->kind == INSN_TRAP || code->kind == INSN_INVALID;
}

/* The last instruction from `first` to just before `user` that writes the register, or NULL. */
static const struct insn *writer_of(const struct insn *first, const struct insn *user, uint8_t reg)
{
	while (user > first)
		if ((--user)->writes & register_bit(reg))
			return user;
	return NULL;
}

/* The global or local variable that the instruction copies to a register, or NULL. */
static const struct operand *variable_read(const struct disassembly *function,
					   const struct insn *code)
{
	const struct operand *from = code && code->kind == INSN_MOVE ? insn_memory(code) : NULL;
	bool fixed = from && from->index == REGISTER_NONE &&
		     (from->base == REGISTER_PC || from->base == function->set->frame_pointer);
	return fixed && from->read ? from : NULL;
}

/* Unoptimized code fetches its pointer anew for the store. */
static bool is_same_value(const struct disassembly *function, const struct insn *load,
			  uint8_t at_load, const struct insn *store, uint8_t at_store)
{
	const struct insn *later = writer_of(load, store, at_store);
	if (!later)
		return at_load == at_store;
	const struct insn *first = load - MIN(load - function->instructions.at, FARTHEST);
	const struct operand *a = variable_read(function, writer_of(first, load, at_load));
	const struct operand *b = variable_read(function, later);
	return a && b && a->base == b->base && a->value == b->value;
}

static const struct insn *store_after(const struct disassembly *function, const struct insn *load)
{
	const struct operand *from = insn_memory(load);
	if (!from || from->written)
		return NULL;
	const struct insn *last = load + MIN(vec_last(&function->instructions) - load, FARTHEST);
	for (const struct insn *code = load; code <= last && !leaves_block(code); code++) {
		const struct operand *to = insn_memory(code);
		if (to && to->written && to->value == from->value && to->scale == from->scale &&
		    to->thread_local == from->thread_local &&
		    is_same_value(function, load, from->base, code, to->base) &&
		    is_same_value(function, load, from->index, code, to->index))
			return code;
	}
	return NULL;
}

const struct insn *update_partner(const struct disassembly *function, uint64_t vaddr)
{
	const struct insn *code = disassembly_find(function, vaddr);
	if (!code)
		return NULL;
	const struct insn *first = code - MIN(code - function->instructions.at, FARTHEST);
	for (const struct insn *load = code; load > first;)
		if (store_after(function, --load) == code)
			return load;
	return store_after(function, code);
}
