/* A load whose result is overwritten unread still takes its line, and costs its time. VEX's
 * optimiser would drop it, so while that runs, each result is also put past the guest's registers.
 */
#include "record/sources/sim/tool/tool.h"

/* VEX's offsets have 16 bits. No place is used twice within a block. */
enum { FIRST_PLACE = 1 << 14, PLACES = 1 << 10 };

IRSB *unused_loads_keep(IRSB *in)
{
	static UInt kept;
	IRSB *out = deepCopyIRSBExceptStmts(in);
	for (Int i = 0; i < in->stmts_used; i++) {
		IRStmt *statement = in->stmts[i];
		addStmtToIRSB(out, statement);
		if (statement->tag != Ist_WrTmp || statement->Ist.WrTmp.data->tag != Iex_Load)
			continue;
		Int place = (Int)(FIRST_PLACE + kept++ % PLACES * sizeof(U256));
		addStmtToIRSB(out, IRStmt_Put(place, IRExpr_RdTmp(statement->Ist.WrTmp.tmp)));
	}
	return out;
}

void unused_loads_release(IRSB *block)
{
	for (Int i = 0; i < block->stmts_used; i++)
		if (block->stmts[i]->tag == Ist_Put &&
		    block->stmts[i]->Ist.Put.offset >= FIRST_PLACE)
			block->stmts[i] = IRStmt_NoOp();
}
