/* Cheaper ways to keep the guest's registers, which VEX has in memory.
 *
 * They change what seems to depend on what, so they are only for code that is not timed. */
#include "record/sources/sim/tool/tool.h"

#include <pub_tool_guest.h>

#if defined(VGA_amd64)
enum {
	FIRST_REGISTER = offsetof(VexGuestArchState, guest_RAX),
	LAST_REGISTER = offsetof(VexGuestArchState, guest_R15),
};

/* A load that is wider than the store before it waits until that has reached the cache. */
IRSB *registers_write_whole(IRSB *block)
{
	for (Int i = 0; i < block->stmts_used; i++) {
		const IRStmt *statement = block->stmts[i];
		if (statement->tag != Ist_Put)
			continue;
		Int whole = statement->Ist.Put.offset & ~7,
		    shift = statement->Ist.Put.offset % 8 * 8;
		IRExpr *part = statement->Ist.Put.data;
		IRType type = typeOfIRExpr(block->tyenv, part);
		if (whole < FIRST_REGISTER || whole > LAST_REGISTER ||
		    (type != Ity_I8 && type != Ity_I16))
			continue;
		HWord mask = (HWord)(type == Ity_I8 ? UINT8_MAX : UINT16_MAX) << shift;
		IRExpr *rest =
			IRExpr_Binop(Iop_And64, IRExpr_Get(whole, Ity_I64), mkIRExpr_HWord(~mask));
		part = IRExpr_Unop(type == Ity_I8 ? Iop_8Uto64 : Iop_16Uto64, part);
		part = IRExpr_Binop(Iop_Shl64, part, IRExpr_Const(IRConst_U8(shift)));
		block->stmts[i] = IRStmt_Put(whole, IRExpr_Binop(Iop_Or64, rest, part));
	}
	return block;
}
#else
IRSB *registers_write_whole(IRSB *block)
{
	return block;
}
#endif

Bool registers_may_fault(const IRStmt *statement)
{
	if (statement->tag == Ist_WrTmp)
		return statement->Ist.WrTmp.data->tag == Iex_Load;
	return statement->tag != Ist_Put && statement->tag != Ist_IMark &&
	       statement->tag != Ist_NoOp && statement->tag != Ist_AbiHint;
}

/* VEX notes the address of a block's last branch, although either way out of it replaces that. */
void registers_drop_dead_address(IRSB *block)
{
	Int i = block->stmts_used - 1;
	if (i < 0 || block->stmts[i]->tag != Ist_Exit || block->stmts[i]->Ist.Exit.jk != Ijk_Boring)
		return;
	while (i-- && !registers_may_fault(block->stmts[i]))
		if (block->stmts[i]->tag == Ist_Put &&
		    block->stmts[i]->Ist.Put.offset == block->offsIP)
			block->stmts[i] = IRStmt_NoOp();
}
