/* Speeds up x86's `rep movs` and `rep stos`, which VEX runs an element at a time.
 *
 * Each such instruction gets a wide round before VEX's own. It moves a line's worth, with one load
 * and one store, as the hardware does. It may advance by less, to align the destination or to leave
 * just one more line's worth, and the next round then writes some of the same bytes again. */
#include "record/sources/sim/tool/tool.h"

#if defined(VGA_amd64)
#include <pub_tool_guest.h>

#define GUEST(name) offsetof(VexGuestArchState, guest_##name)

enum { WIDTH = 64 };
typedef ULong line __attribute__((vector_size(WIDTH), aligned(1)));

static line held;

static void load(const line *from)
{
	held = *from;
}

static void store(line *to)
{
	*to = held;
}

static void fill(line *to, ULong pattern)
{
	*to = (line){ 0 } + pattern;
}

struct string {
	Bool moves;
	UChar shift; /* from elements to bytes */
};

/* Refuses prefixes that change the addresses. */
static Bool decode(const IRStmt *mark, struct string *string)
{
	const UChar *at = (const UChar *)mark->Ist.IMark.addr, *last = at + mark->Ist.IMark.len - 1;
	if (opcodes_at(mark->Ist.IMark.addr, mark->Ist.IMark.len) != OPCODE_REPEATED_STRING)
		return False;
	UChar shift = 2;
	for (; at < last; at++) {
		if (*at == 0x66)
			shift = 1;
		else if (at + 1 == last && (*at & 0xf0) == 0x40)
			shift = *at & 8 ? 3 : shift;
		else if (*at != 0xf3)
			return False;
	}
	*string =
		(struct string){ .moves = *last >> 1 == 0xa4 >> 1, .shift = *last & 1 ? shift : 0 };
	return True;
}

static IRExpr *word(ULong value)
{
	return IRExpr_Const(IRConst_U64(value));
}

static IRExpr *get(IRSB *out, Int offset)
{
	return instrument_assign(out, IRExpr_Get(offset, Ity_I64));
}

static IRExpr *shifted(IROp op, IRExpr *value, UChar bits)
{
	return IRExpr_Binop(op, value, IRExpr_Const(IRConst_U8(bits)));
}

static IRExpr *at_least(IRExpr *value, ULong least)
{
	return IRExpr_Unop(Iop_1Uto64, IRExpr_Binop(Iop_CmpLE64U, word(least), value));
}

/* Forwards, with enough left, and not so close that a round would write what it reads. */
static IRExpr *may_be_wide(IRSB *out, struct string string)
{
	IRExpr *forwards = IRExpr_Binop(Iop_CmpEQ64, get(out, GUEST(DFLAG)), word(1));
	IRExpr *may = IRExpr_Binop(Iop_And64, IRExpr_Unop(Iop_1Uto64, forwards),
				   at_least(get(out, GUEST(RCX)), WIDTH >> string.shift));
	if (string.moves) {
		IRExpr *apart = IRExpr_Binop(Iop_Sub64, get(out, GUEST(RDI)), get(out, GUEST(RSI)));
		apart = IRExpr_Binop(Iop_Add64, apart, word(WIDTH - 1));
		may = IRExpr_Binop(Iop_And64, may, at_least(apart, 2 * WIDTH - 1));
	}
	return instrument_assign(out, IRExpr_Binop(Iop_CmpNE64, may, word(0)));
}

/* In elements. */
static IRExpr *step_of(IRSB *out, struct string string, IRExpr *wide)
{
	IRExpr *all = word(WIDTH >> string.shift);
	IRExpr *offset = IRExpr_Binop(Iop_And64, get(out, GUEST(RDI)), word(WIDTH - 1));
	IRExpr *aligning = instrument_assign(
		out, IRExpr_Binop(Iop_Sub64, all, shifted(Iop_Shr64, offset, string.shift)));
	IRExpr *spare = instrument_assign(out, IRExpr_Binop(Iop_Sub64, get(out, GUEST(RCX)), all));
	IRExpr *step = IRExpr_ITE(IRExpr_Binop(Iop_CmpLT64U, spare, aligning), spare, aligning);
	step = IRExpr_ITE(IRExpr_Binop(Iop_CmpEQ64, spare, word(0)), all, step);
	return instrument_assign(out, IRExpr_ITE(wide, step, word(0)));
}

/* The element in RAX, repeated to fill a word. */
static IRExpr *pattern_of(IRSB *out, struct string string)
{
	ULong mask = ~0ULL >> (64 - (8 << string.shift));
	return IRExpr_Binop(Iop_Mul64, IRExpr_Binop(Iop_And64, get(out, GUEST(RAX)), word(mask)),
			    word(~0ULL / mask));
}

/* The first argument is the address. */
static void add_call(IRSB *out, IRExpr *wide, IREffect effect, void *helper, IRExpr **args)
{
	IRDirty *call = unsafeIRDirty_0_N(0, "string", helper, args);
	call->guard = wide;
	call->mFx = effect;
	call->mAddr = args[0];
	call->mSize = WIDTH;
	addStmtToIRSB(out, IRStmt_Dirty(call));
}

static void change(IRSB *out, Int offset, IROp op, IRExpr *by)
{
	addStmtToIRSB(out, IRStmt_Put(offset, IRExpr_Binop(op, get(out, offset), by)));
}

static void add_wide_round(IRSB *out, Addr ip, struct string string)
{
	IRExpr *wide = may_be_wide(out, string), *step = step_of(out, string, wide);
	IRExpr *bytes = instrument_assign(out, shifted(Iop_Shl64, step, string.shift));
	IRExpr *to = get(out, GUEST(RDI));
	if (string.moves) {
		add_call(out, wide, Ifx_Read, load, mkIRExprVec_1(get(out, GUEST(RSI))));
		add_call(out, wide, Ifx_Write, store, mkIRExprVec_1(to));
		change(out, GUEST(RSI), Iop_Add64, bytes);
	} else {
		add_call(out, wide, Ifx_Write, fill, mkIRExprVec_2(to, pattern_of(out, string)));
	}
	change(out, GUEST(RDI), Iop_Add64, bytes);
	change(out, GUEST(RCX), Iop_Sub64, step);
	addStmtToIRSB(out, IRStmt_Exit(wide, Ijk_Boring, IRConst_U64(ip), GUEST(RIP)));
}

/* Such an instruction ends its block. */
IRSB *strings_widen(IRSB *block)
{
	Int rest = block->stmts_used;
	while (rest && block->stmts[rest - 1]->tag != Ist_IMark)
		rest--;
	struct string string;
	if (!rest || !decode(block->stmts[rest - 1], &string))
		return block;
	IRSB *out = deepCopyIRSBExceptStmts(block);
	for (Int i = 0; i < block->stmts_used; i++) {
		addStmtToIRSB(out, block->stmts[i]);
		if (i == rest - 1)
			add_wide_round(out, block->stmts[i]->Ist.IMark.addr, string);
	}
	return out;
}
#else
IRSB *strings_widen(IRSB *block)
{
	return block;
}
#endif
