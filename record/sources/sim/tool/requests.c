/* Hands each of the program's client requests to the part of the tool that it concerns. */
#include "record/sources/sim/tool/tool.h"

#include <pub_tool_guest.h>
#include <pub_tool_machine.h>
#include <pub_tool_threadstate.h>

#define MEMREC_DISABLE
#include "include/memrec.h"

/* `args` are the request and its five arguments. False leaves the program its default result. */
static Bool answer(ThreadId id UNUSED, UWord *args, UWord *result)
{
	switch (args[0]) {
	case HEAP_CLIENT_REQUEST:
		return heap_answer_shim(args[1], result);
	case MEMREC_HELLO_:
		*result = 1;
		return True;
	case MEMREC_START_:
	case MEMREC_STOP_:
		window_ask(args[0] == MEMREC_START_ ? WINDOW_START : WINDOW_STOP);
		return True;
	case MEMREC_ALLOC_ ... MEMREC_NAME_:
		heap_send_held();
		header_hear_request(args);
		return True;
	default:
		allocators_hear_request(args);
		return window_answer_callgrind(args[0]);
	}
}

void requests_register(void)
{
	VG_(needs_client_requests)(answer);
}

#define AT(name) offsetof(VexGuestArchState, guest_##name)
#if defined(VGA_amd64)
enum { ARGUMENTS = AT(RAX), RESULT = AT(RDX) };
#elif defined(VGA_arm64)
enum { ARGUMENTS = AT(X4), RESULT = AT(X3) };
#elif defined(VGA_ppc64le) || defined(VGA_ppc64be)
enum { ARGUMENTS = AT(GPR4), RESULT = AT(GPR3) };
#else
enum { ARGUMENTS, RESULT = ARGUMENTS }; /* not known */
#endif

static UWord answer_at_once(const UWord *args)
{
	UWord result;
	if (args[0] != HEAP_CLIENT_REQUEST || !heap_answer_shim(args[1], &result))
		return False;
	VG_(set_shadow_regs_area)
	(VG_(get_running_tid)(), 0, RESULT, sizeof(result), (const UChar *)&result);
	return True;
}

void requests_shorten(IRSB *block)
{
	if (ARGUMENTS == RESULT || block->jumpkind != Ijk_ClientReq ||
	    block->next->tag != Iex_Const)
		return;
	IRTemp answered = newIRTemp(block->tyenv, Ity_I64);
	IRExpr *args = instrument_assign(block, IRExpr_Get(ARGUMENTS, Ity_I64));
	addStmtToIRSB(block,
		      IRStmt_Dirty(unsafeIRDirty_1_N(answered, 0, "request",
						     VG_(fnptr_to_fnentry)((void *)answer_at_once),
						     mkIRExprVec_1(args))));
	IRExpr *is_done = instrument_assign(
		block, IRExpr_Binop(Iop_CmpNE64, IRExpr_RdTmp(answered), mkIRExpr_HWord(0)));
	addStmtToIRSB(block,
		      IRStmt_Exit(is_done, Ijk_Boring, block->next->Iex.Const.con, block->offsIP));
}
