/* Turns more of x86's conditions into plain comparisons, in code that is not timed.
 *
 * VEX keeps the last operation and its operands in place of the flags. It knows the comparison for
 * some pairs of an operation and a condition, and for the others calls a function that works out
 * all flags. With the operands shifted to the top of 64 bits, one rule does for every width. */
#include "record/sources/sim/tool/tool.h"

#if defined(VGA_amd64)
#include "record/sources/sim/tool/stand_in.h"

IRExpr *guest_amd64_spechelper(const HChar *function, IRExpr **args, IRStmt **before, Int count);

AMD64_STAND_IN(guest_amd64_spechelper, simplify_call);
VEX_ORIGINAL(guest_amd64_spechelper, vex_simplify_call);

/* VEX numbers the four widths of each, from 1. Of the last three it keeps the result. */
enum operation { ADD, SUBTRACT, LOGIC = 4, INCREMENT, DECREMENT };
/* As in the instructions, where the next number is the opposite. */
enum { BELOW = 2, ZERO = 4, BELOW_OR_EQUAL = 6, SIGN = 8, LESS = 12, LESS_OR_EQUAL = 14 };

/* NULL if there is no rule. */
static IRExpr *compare(ULong operation, ULong condition, IRExpr *a, IRExpr *b)
{
	IRExpr *zero = mkIRExpr_HWord(0), *result = a;
	if (operation == ADD || operation == SUBTRACT)
		result = IRExpr_Binop(operation == ADD ? Iop_Add64 : Iop_Sub64, a, b);
	else if (operation < LOGIC || operation > DECREMENT)
		return NULL;
	if (condition == ZERO || condition == SIGN)
		return IRExpr_Binop(condition == ZERO ? Iop_CmpEQ64 : Iop_CmpLT64S, result, zero);
	if (operation != SUBTRACT && operation != LOGIC)
		return NULL;
	IROp op = condition == BELOW		? Iop_CmpLT64U
		  : condition == BELOW_OR_EQUAL ? Iop_CmpLE64U
		  : condition == LESS		? Iop_CmpLT64S
		  : condition == LESS_OR_EQUAL	? Iop_CmpLE64S
						: Iop_INVALID;
	return op == Iop_INVALID ? NULL : IRExpr_Binop(op, a, operation == LOGIC ? zero : b);
}

IRExpr *simplify_call(const HChar *function, IRExpr **args, IRStmt **before, Int count)
{
	IRExpr *simple = vex_simplify_call(function, args, before, count);
	if (simple || !window_skips() || VG_(strcmp)(function, "amd64g_calculate_condition") != 0 ||
	    args[0]->tag != Iex_Const || args[1]->tag != Iex_Const)
		return simple;
	ULong condition = args[0]->Iex.Const.con->Ico.U64;
	ULong number = args[1]->Iex.Const.con->Ico.U64 - 1;
	IRExpr *shift = IRExpr_Const(IRConst_U8(64 - (8 << number % 4)));
	simple = compare(number / 4, condition & ~1ULL, IRExpr_Binop(Iop_Shl64, args[2], shift),
			 IRExpr_Binop(Iop_Shl64, args[3], shift));
	if (!simple)
		return NULL;
	return IRExpr_Unop(Iop_1Uto64, condition & 1 ? IRExpr_Unop(Iop_Not1, simple) : simple);
}
#endif
