/* Times blocks of code, in bursts. A block is timed as the next one begins, when its accesses have
 * been made and it is known where it went. */
#include "record/sources/sim/tool/tool.h"

#include <pub_tool_machine.h>

#include "record/sources/sim/model/bursts.h"

static struct sim_timing timing;
static struct sim_bursts bursts = { .stands_for = SIM_BURST };
/* The instrumented code counts its blocks' lengths off `until_call`, and calls when that is
 * negative: in a burst at each block, and otherwise at the end of the gap. */
static Long until_call, at_last_call, until_next_phase = SIM_BURST;
static Bool is_on = True;

static struct {
	const struct sim_block *block; /* NULL if there is none */
	SizeT depth, count;
	struct sim_access accesses[SIM_MAX_NODES_OF_BLOCK];
} running;

struct sim_access *blocks_next_access(void)
{
	return running.block && running.count < SIM_MAX_NODES_OF_BLOCK
		       ? &running.accesses[running.count++]
		       : NULL;
}

ULong blocks_fault_time(const struct sim_outcome *outcome)
{
	return sim_timing_fault(&timing, outcome->fault);
}

static void end_block(Addr next)
{
	if (!running.block)
		return;
	ULong work = sim_timing_run(&timing, running.block, next, running.accesses, running.count);
	for (SizeT i = 0; i < running.count; i++) {
		struct sim_access *access = &running.accesses[i];
		access->time = (struct sim_time){ sim_bursts_scale(&bursts, access->time.duration),
						  sim_bursts_scale(&bursts, access->time.stall) };
		if (access->site->size) /* or it is a prefetch */
			samples_take(access, running.depth);
	}
	work = sim_bursts_scale(&bursts, work);
	if (work)
		samples_take(&(struct sim_access){ sites_find_work(running.block->ip),
						   .time.duration = work },
			     running.depth);
	running.block = NULL;
	running.count = 0;
}

static void advance(void)
{
	until_next_phase += (Long)sim_bursts_advance(&bursts);
	if (bursts.phase == SIM_WARMING)
		sim_timing_drain(&timing);
	samples_see_all(bursts.phase != SIM_SKIPPED);
}

static VG_REGPARM(1) void begin_block(const struct sim_block *block)
{
	end_block(block->ip);
	until_next_phase -= at_last_call - until_call;
	if (until_next_phase < 0)
		advance();
	running.block = bursts.phase == SIM_SKIPPED ? NULL : block;
	running.depth = calls_depth();
	at_last_call = until_call = running.block ? -1 : until_next_phase;
}

/* Its samples must come before what the core does next, such as a system call or another thread. */
static void pause(ThreadId id UNUSED, ULong blocks_done UNUSED)
{
	end_block(0);
}

/* The windows are timed as if each followed the last at once. */
void blocks_time(Bool on)
{
	if (is_on)
		until_next_phase -= at_last_call - until_call;
	is_on = on;
	at_last_call = until_call = on ? -1 : INT64_MAX;
	sim_timing_drain(&timing);
	samples_see_all(!on || bursts.phase != SIM_SKIPPED);
}

void blocks_discard(void)
{
	bursts = (struct sim_bursts){ .stands_for = SIM_BURST };
	until_next_phase = SIM_BURST;
	at_last_call = until_call;
}

void blocks_start(void)
{
	sim_timing_init(&timing, &model.geometry);
	VG_(track_stop_client_code)(pause);
	samples_see_all(True);
}

void blocks_instrument(IRSB *out, const struct sim_block *block, IRConst *length)
{
	IRExpr *counter = mkIRExpr_HWord((HWord)&until_call);
	IRExpr *before = instrument_assign(out, IRExpr_Load(HOST_ENDIAN, Ity_I64, counter));
	IRExpr *left =
		instrument_assign(out, IRExpr_Binop(Iop_Sub64, before, IRExpr_Const(length)));
	addStmtToIRSB(out, IRStmt_Store(HOST_ENDIAN, counter, left));
	IRDirty *call = unsafeIRDirty_0_N(1, "begin_block", VG_(fnptr_to_fnentry)(begin_block),
					  mkIRExprVec_1(mkIRExpr_HWord((HWord)block)));
	call->guard = instrument_assign(
		out, IRExpr_Binop(Iop_CmpLT64S, left, IRExpr_Const(IRConst_U64(0))));
	addStmtToIRSB(out, IRStmt_Dirty(call));
}
