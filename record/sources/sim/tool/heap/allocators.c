/* Makes heap events of the calls of watched functions, and of Valgrind's requests about pools.
 *
 * A call's arguments are read as its first block of code starts. It is then tied to its frame on
 * the shadow stack, and gives a block only if that frame ends by a return to its caller, not by
 * longjmp() or an exception. A tail call shares the frame, so one return may end several. */
#include "record/sources/sim/tool/tool.h"

#include <pub_tool_guest.h>
#include <pub_tool_machine.h>
#include <pub_tool_threadstate.h>
#include <valgrind.h>

/* The places of registers in the guest's state, by DWARF's numbers. */
#define AT(name) offsetof(VexGuestArchState, guest_##name)
#if defined(VGA_amd64)
static const UShort registers[] = { AT(RAX), AT(RDX), AT(RCX), AT(RBX), AT(RSI),
				    AT(RDI), AT(RBP), AT(RSP), AT(R8),	AT(R9) };
enum { RESULT = 0 };
#elif defined(VGA_arm64)
static const UShort registers[] = {
	AT(X0), AT(X1), AT(X2), AT(X3), AT(X4), AT(X5), AT(X6), AT(X7)
};
enum { RESULT = 0 };
#elif defined(VGA_ppc64le) || defined(VGA_ppc64be)
static const UShort registers[] = { AT(GPR0), AT(GPR1), AT(GPR2), AT(GPR3), AT(GPR4), AT(GPR5),
				    AT(GPR6), AT(GPR7), AT(GPR8), AT(GPR9), AT(GPR10) };
enum { RESULT = 3 };
#else
static const UShort registers[1]; /* memrec names no function */
enum { RESULT = 0 };
#endif

enum { MOST_OPEN = 16 };

struct call {
	const struct watch *watch;
	SizeT depth;
	uint64_t values[WATCH_ROLES], stack;
};

struct thread {
	UInt count, hiding; /* the latter counts the calls that hide inner ones */
	struct call calls[MOST_OPEN];
};

static struct thread **threads; /* by ThreadId; each is NULL until it makes a call */

static struct thread *running(void)
{
	return threads ? threads[VG_(get_running_tid)()] : NULL;
}

static UWord read_register(UInt number)
{
	UWord value;
	VG_(get_shadow_regs_area)
	(VG_(get_running_tid)(), (UChar *)&value, 0, registers[number], sizeof(value));
	return value;
}

Bool allocators_are_inside(void)
{
	return running() && running()->hiding;
}

void allocators_reset(ThreadId id)
{
	if (threads && threads[id])
		threads[id]->count = threads[id]->hiding = 0;
}

/* A loop may lead back to a function's start, with other values in its registers. */
static Bool is_open(const struct thread *thread, const struct call *call)
{
	for (UInt i = thread->count; i-- && thread->calls[i].depth == call->depth;)
		if (thread->calls[i].watch == call->watch)
			return True;
	return False;
}

static void entered(const struct watch *watch)
{
	struct thread **slot = &threads[VG_(get_running_tid)()];
	struct thread *thread = *slot = *slot ?: VG_(calloc)("memrec.calls", 1, sizeof(*thread));
	struct call call = { watch, .depth = calls_depth() };
	Bool waits = watch_needs_return(watch->action);
	if (waits && (thread->hiding || thread->count == MOST_OPEN || !calls_is_at_start() ||
		      is_open(thread, &call)))
		return;
	for (UInt role = 0; role < WATCH_ROLES; role++) {
		struct watch_operand operand = watch->operands[role];
		call.values[role] =
			operand.mask ? read_register(operand.value) & operand.mask : operand.value;
	}
	struct heap_event event;
	if (watch_entry_event(watch->action, call.values, &event))
		heap_put(event);
	if (!waits)
		return;
	call.stack = heap_put_stack(0);
	thread->calls[thread->count++] = call;
	thread->hiding += watch_hides_inner_calls(watch->action);
	calls_watch_frame();
}

static void put_result(const struct call *call)
{
	enum watch_action action = call->watch->action;
	UWord result = read_register(RESULT);
	if (action == WATCH_ALLOC_INTO) {
		Addr place = call->values[WATCH_POINTER];
		Bool stored = !(Int)result &&
			      VG_(am_is_valid_for_client)(place, sizeof(result), VKI_PROT_READ);
		result = stored ? *(const UWord *)place : 0;
	}
	struct heap_event event;
	if (!watch_return_event(action, call->values, result, &event))
		return;
	event.stack = call->stack;
	if (action == WATCH_CARVE &&
	    (event.start + event.size < event.start ||
	     !VG_(am_is_valid_for_client)(event.start, event.size, VKI_PROT_NONE)))
		event.change = HEAP_NO_SUCH_BLOCK;
	heap_put(event);
}

SizeT allocators_end_call(Bool returned)
{
	struct thread *thread = running();
	const struct call *call = &thread->calls[--thread->count];
	thread->hiding -= watch_hides_inner_calls(call->watch->action);
	if (returned)
		put_result(call);
	return thread->count ? call[-1].depth : 0;
}

IRSB *allocators_instrument(IRSB *in, Addr start)
{
	if (!watches_at(start, 0))
		return in;
	threads = threads ?: VG_(calloc)("memrec.callers", VG_N_THREADS, sizeof(struct thread *));
	IRSB *out = deepCopyIRSBExceptStmts(in);
	Int next = 0;
	while (next < in->stmts_used && in->stmts[next]->tag != Ist_IMark)
		addStmtToIRSB(out, in->stmts[next++]);
	const struct watch *watch;
	for (UInt i = 0; (watch = watches_at(start, i)); i++)
		addStmtToIRSB(out, IRStmt_Dirty(unsafeIRDirty_0_N(
					   0, "entered", VG_(fnptr_to_fnentry)((void *)entered),
					   mkIRExprVec_1(mkIRExpr_HWord((HWord)watch)))));
	while (next < in->stmts_used)
		addStmtToIRSB(out, in->stmts[next++]);
	return out;
}

/* Blocks that are like malloc()'s have no pool, so the place of the request stands for one. */
static Bool read_request(const UWord *args, Addr site, struct heap_event *event)
{
	switch (args[0]) {
	case VG_USERREQ__MALLOCLIKE_BLOCK:
		*event = (struct heap_event){ HEAP_CARVE, .start = args[1], .size = args[2],
					      .pool = site };
		return True;
	case VG_USERREQ__RESIZEINPLACE_BLOCK:
		*event = (struct heap_event){ HEAP_RECARVE, .start = args[1], .size = args[3],
					      .old = args[1] };
		return True;
	case VG_USERREQ__FREELIKE_BLOCK:
		*event = (struct heap_event){ HEAP_UNCARVE, .start = args[1] };
		return True;
	case VG_USERREQ__MEMPOOL_ALLOC:
		*event = (struct heap_event){ HEAP_CARVE, .start = args[2], .size = args[3],
					      .pool = args[1] };
		return True;
	case VG_USERREQ__MEMPOOL_FREE:
		*event = (struct heap_event){ HEAP_UNCARVE, .start = args[2], .pool = args[1] };
		return True;
	case VG_USERREQ__MEMPOOL_CHANGE:
		*event = (struct heap_event){ HEAP_RECARVE, .start = args[3], .size = args[4],
					      .old = args[2], .pool = args[1] };
		return True;
	case VG_USERREQ__MEMPOOL_TRIM:
		*event = (struct heap_event){ HEAP_POOL_TRIM, .start = args[2], .size = args[3],
					      .pool = args[1] };
		return True;
	case VG_USERREQ__DESTROY_MEMPOOL:
		*event = (struct heap_event){ HEAP_POOL_TRIM, .pool = args[1] };
		return True;
	case VG_USERREQ__MOVE_MEMPOOL:
		*event = (struct heap_event){ HEAP_POOL_MOVE, .start = args[2], .pool = args[1] };
		return True;
	default: /* a pool needs no creating */
		return False;
	}
}

void allocators_hear_request(const UWord *args)
{
	Addr site = VG_(get_IP)(VG_(get_running_tid)());
	struct heap_event event;
	if (!options_settings()->heap || !read_request(args, site, &event))
		return;
	if (event.change == HEAP_CARVE) {
		if (allocators_are_inside())
			return;
		event.stack = heap_put_stack(site);
	}
	heap_put(event);
}
