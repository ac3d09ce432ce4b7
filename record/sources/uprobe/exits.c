#include "record/sources/uprobe/exits.h"

#include <elf.h>

#include "base/cursor.h"
#include "base/rowmap.h"
#include "decode/binary/unwind_table.h"

enum { MOST_FUNCTIONS = 64, MOST_FUNCTION_BYTES = 1 << 20, MOST_TAIL_CALLS = 4, MOST_CALLS = 4096 };

struct search {
	const struct instruction_set *set;
	struct binary *binary;
	struct exits *exits;
};

typedef VEC(struct insn) insn_vec;

static bool find_bounds(struct binary *binary, uint64_t vaddr, struct span *bounds)
{
	const struct symtab *table = binary_symtab(binary);
	uint32_t index = symtab_find(table, SYMBOL_FUNCTION, vaddr);
	const struct symbol *symbol = index == SYMBOL_NONE ? NULL : binary_symbol(binary, index);
	if (!symbol || symbol->open_ended)
		return unwind_table_find(binary, vaddr, bounds);
	*bounds = (struct span){ symbol->vaddr, symbol->vaddr + symbol->size - 1 };
	return true;
}

/* False, with no instructions, unless all of the function around `vaddr` is code. */
static bool decode_function(const struct search *search, uint64_t vaddr, struct span *bounds,
			    insn_vec *code)
{
	SCOPED(buffer_deinit) struct buffer bytes = { 0 };
	code->len = 0;
	if (!find_bounds(search->binary, vaddr, bounds) ||
	    bounds->last - bounds->first >= MOST_FUNCTION_BYTES ||
	    !binary_read(search->binary, bounds->first, bounds->last - bounds->first + 1, &bytes))
		return false;
	for (size_t at = 0; at < bytes.len; at += vec_last(code)->length) {
		struct insn instruction = { .vaddr = bounds->first + at };
		if (!search->set->decode(bytes.data + at, bytes.len - at, &instruction)) {
			code->len = 0;
			return false;
		}
		vec_push(code, instruction);
	}
	return true;
}

/* A table holds addresses, or distances from itself that have just been added to its own. */
static bool is_switch(const insn_vec *code, const struct insn *jump)
{
	enum { LOOKBACK = 4 };
	const struct operand *to = &jump->operands[0];
	if (to->kind == OPERAND_MEMORY)
		return to->base == REGISTER_NONE && to->index != REGISTER_NONE;
	for (const struct insn *at = jump; at > code->at && jump - at < LOOKBACK;)
		if ((--at)->writes & register_bit(to->reg))
			return at->kind == INSN_ADD;
	return false;
}

/* Adds its return instructions. False if it may leave by another way. */
static bool add_returns(const struct search *search, uint64_t function)
{
	SCOPED(u64_vec_deinit) u64_vec targets = { 0 };
	SCOPED(u64_vec_deinit) u64_vec seen = { 0 };
	SCOPED(vec_release) insn_vec code = { 0 };
	bool is_closed = true;
	vec_push(&targets, function);
	while (targets.len && seen.len < MOST_FUNCTIONS) {
		struct span bounds;
		uint64_t target = targets.at[--targets.len];
		if (find_bounds(search->binary, target, &bounds) &&
		    u64_vec_has(&seen, bounds.first))
			continue;
		if (decode_function(search, target, &bounds, &code))
			vec_push(&seen, bounds.first);
		else
			is_closed = false;
		vec_for_each(at, &code) {
			bool jumps = at->kind == INSN_JUMP || at->kind == INSN_CONDITIONAL_JUMP;
			if (at->kind == INSN_RETURN)
				vec_push(&search->exits->returns, at->vaddr);
			else if (jumps && !at->target)
				is_closed &= is_switch(&code, at);
			else if (jumps && !span_has(bounds, at->target))
				vec_push(&targets, at->target);
		}
	}
	return is_closed && !targets.len;
}

/* Where a direct call or long jump would go, if these four bytes were its end. */
static uint64_t guess_target(const struct instruction_set *set, const uint8_t *bytes,
			     uint64_t vaddr)
{
	uint32_t word = load_u32(bytes, false);
	if (set->shortest == 1)
		return vaddr + sizeof(word) + (int32_t)word;
	return vaddr + ((int32_t)(word << 6) >> 4);
}

static bool is_among(const u64_vec *sorted, uint64_t value)
{
	size_t count = vec_count_up_to(sorted, value);
	return count && sorted->at[count - 1] == value;
}

/* The functions that may lead to one of `targets`. To decode all would take far longer. */
static void guess_callers(const struct search *search, const u64_vec *targets, u64_vec *callers)
{
	vec_for_each(segment, &binary_segments(search->binary)->list) {
		SCOPED(buffer_deinit) struct buffer bytes = { 0 };
		if (!(segment->flags & PF_X) ||
		    !binary_read(search->binary, segment->vaddr, segment->file_size, &bytes))
			continue;
		for (size_t at = 0; at + sizeof(uint32_t) <= bytes.len;
		     at += search->set->shortest) {
			uint64_t vaddr = segment->vaddr + at;
			struct span bounds;
			if (is_among(targets, guess_target(search->set, bytes.data + at, vaddr)) &&
			    find_bounds(search->binary, vaddr, &bounds))
				vec_push(callers, bounds.first);
		}
	}
	if (callers->len)
		u64_vec_sort_unique(callers);
}

/* Replaces `targets` by the functions that end in a jump to one. */
static void add_calls(const struct search *search, u64_vec *targets)
{
	SCOPED(u64_vec_deinit) u64_vec callers = { 0 };
	SCOPED(vec_release) insn_vec code = { 0 };
	u64_vec jumpers = { 0 }, *found = &search->exits->after_calls;
	u64_vec_sort_unique(targets);
	guess_callers(search, targets, &callers);
	vec_for_each(caller, &callers) {
		struct span bounds;
		decode_function(search, *caller, &bounds, &code);
		vec_for_each(at, &code) {
			if (!is_among(targets, at->target))
				continue;
			if (at->kind != INSN_CALL && !span_has(bounds, at->target))
				vec_push(&jumpers, *caller);
			else if (at->kind == INSN_CALL && at != vec_last(&code) &&
				 found->len < MOST_CALLS)
				vec_push(found, at[1].vaddr);
		}
	}
	vec_deinit(targets);
	*targets = jumpers;
}

void exits_find(const struct instruction_set *set, struct binary *binary, const u64_vec *functions,
		struct exits *exits)
{
	struct search search = { set, binary, exits };
	SCOPED(u64_vec_deinit) u64_vec open = { 0 };
	vec_for_each(function, functions)
		if (!add_returns(&search, *function))
			vec_push(&open, *function);
	for (size_t depth = 0; open.len && depth < MOST_TAIL_CALLS; depth++)
		add_calls(&search, &open);
	if (exits->returns.len)
		u64_vec_sort_unique(&exits->returns);
	if (exits->after_calls.len)
		u64_vec_sort_unique(&exits->after_calls);
}

void exits_deinit(struct exits *exits)
{
	vec_deinit(&exits->returns);
	vec_deinit(&exits->after_calls);
}
