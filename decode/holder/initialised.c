/* Optimising, gcc often gives no location for a pointer that a helper returned. Its declaration
 * then still tells: `float *to = zeroed(n)` is the last one before the call on that line. The code
 * must bear that out, by using the pointer afterwards and doing nothing else to it on that line. */
#include <dwarf.h>

#include "decode/elf/die_walk.h"
#include "decode/holder/inquiry.h"

/* The function at that depth, or NULL. */
static Dwarf_Die *function_at(struct debug_scopes *chain, size_t depth)
{
	for (size_t i = chain->len; i--;)
		if ((!i || dwarf_tag(&chain->at[i]) == DW_TAG_inlined_subroutine) && !depth--)
			return &chain->at[i];
	return NULL;
}

/* 0 if it is not known, or if an inlined callee returns no pointer. */
static uint64_t column_of_call(struct inquiry *inquiry, size_t depth)
{
	struct debug_scopes *chain = &inquiry->scope.chain;
	if (!depth) {
		int column = 0;
		dwarf_linecol(dwarf_getsrc_die(&chain->unit, inquiry->question->call.vaddr),
			      &column);
		return MAX(column, 0);
	}
	uint64_t column = 0;
	for (size_t inner = 0; inner < depth; inner++) {
		Dwarf_Die *callee = function_at(chain, inner), type;
		if (!callee || !bare_type_of(*callee, &type) ||
		    dwarf_tag(&type) != DW_TAG_pointer_type ||
		    !die_number(callee, DW_AT_call_column, &column))
			return 0;
	}
	return column;
}

const struct variable *inquiry_initialised(struct inquiry *inquiry, size_t depth)
{
	struct variable *last = NULL;
	uint64_t last_column = 0;
	vec_for_each(variable, &inquiry->scope.variables) {
		if (variable->depth != depth || variable->is_parameter || !variable->line ||
		    (uint32_t)variable->line != inquiry->question->lines[depth])
			continue;
		/* clang gives no columns, so there it must be the line's only one. */
		uint64_t column = 1;
		if (!die_number(&variable->die, DW_AT_decl_column, &column) && last)
			return NULL;
		if (column > last_column && column < column_of_call(inquiry, depth)) {
			last = variable;
			last_column = column;
		}
	}
	return last && !dwarf_hasattr(&last->die, DW_AT_location) ? last : NULL;
}

/* The line of the function at that depth which an instruction is part of; 0 if it is of no such
 * line, or is within the inlined call that is asked about. */
static uint64_t line_at(struct inquiry *inquiry, size_t depth, uint64_t vaddr)
{
	Dwarf_Die *function = function_at(&inquiry->scope.chain, depth);
	struct debug_scopes its;
	if (!function || scope_depth_of(&inquiry->scope, vaddr) != depth ||
	    !debug_info_scopes(inquiry->info, vaddr, &its))
		return 0;
	uint64_t call_line = 0;
	for (size_t i = its.len; i-- && its.at[i].addr != function->addr;)
		if (dwarf_tag(&its.at[i]) == DW_TAG_inlined_subroutine)
			die_number(&its.at[i], DW_AT_call_line, &call_line);
	int line = 0;
	dwarf_lineno(dwarf_getsrc_die(&its.unit, vaddr), &line);
	return call_line ?: (uint64_t)MAX(line, 0);
}

enum use inquiry_judge_use(struct inquiry *inquiry, const struct variable *variable, size_t index,
			   const struct holding *holding)
{
	const struct insn *instruction = &inquiry->terms->code.instructions.at[index];
	uint64_t reads = instruction->kind == INSN_CALL
				 ? inquiry->terms->code.set->argument_registers
				 : instruction->reads;
	bool uses = false;
	bits_for_each(reg, reads & (BIT(GENERAL_REGISTERS) - 1))
		uses |= holding->lanes[reg];
	if (!uses || scope_depth_of(&inquiry->scope, instruction->vaddr) < variable->depth)
		return USE_NONE;
	bool harmless = instruction->kind == INSN_TEST || instruction->kind == INSN_COMPARE ||
			instruction->kind == INSN_CONDITIONAL_JUMP ||
			(instruction->kind == INSN_MOVE && !insn_memory(instruction));
	return !harmless && line_at(inquiry, variable->depth, instruction->vaddr) ==
				       (uint64_t)variable->line
		       ? USE_ON_ITS_LINE
		       : USE_LATER;
}
