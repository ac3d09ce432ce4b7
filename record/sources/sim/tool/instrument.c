/* Copies a block of VEX IR, with a call of access_load() or access_store() at each access.
 *
 * No call may come between a load-linked and its store-conditional: it could lose the reservation
 * every time, and the program would retry for ever. On arm64 even Valgrind's own stores can do
 * that, so memrec has the pair turned into a plain load and a compare-and-swap. */
#include "record/sources/sim/tool/tool.h"

#include <pub_tool_machine.h>

enum link { UNLINKED, LOAD_LINKED, STORE_CONDITIONAL };

struct block {
	IRSB *out;
	Addr ip;		    /* of the instruction being copied */
	enum link link;		    /* what it was, if VEX has turned it into something else */
	UInt made[SIM_OPS];	    /* its accesses so far */
	struct sim_site *last_load; /* its latest, or NULL */
};

/* `guard` may be NULL. */
static struct sim_site *add_call(struct block *block, enum sim_op op, IRExpr *addr, Int size,
				 IRExpr *guard)
{
	struct sim_site *site = sites_find(block->ip, op, block->made[op]++, size);
	void *helper = op == SIM_LOAD ? (void *)access_load : (void *)access_store;
	IRExpr **args = mkIRExprVec_2(mkIRExpr_HWord((HWord)site), addr);
	IRDirty *call = unsafeIRDirty_0_N(2, op == SIM_LOAD ? "access_load" : "access_store",
					  VG_(fnptr_to_fnentry)(helper), args);
	if (guard)
		call->guard = guard;
	addStmtToIRSB(block->out, IRStmt_Dirty(call));
	if (op == SIM_LOAD)
		block->last_load = site;
	return site;
}

static Int size_of(const struct block *block, const IRExpr *value)
{
	return sizeofIRType(typeOfIRExpr(block->out->tyenv, value));
}

static enum link link_at(Addr ip UNUSED)
{
#ifdef VGA_arm64
	/* The class "load/store exclusive" of the A64 encoding, but for CASP, which lies within. */
	UInt code = *(const UInt *)ip;
	if ((code & 0x3f800000) == 0x08000000 && (code & 0x80200000) != 0x00200000)
		return code >> 22 & 1 ? LOAD_LINKED : STORE_CONDITIONAL;
#endif
	return UNLINKED;
}

static void add_load(struct block *block, IRExpr *addr, Int size)
{
	if (block->link == LOAD_LINKED)
		add_call(block, SIM_LOAD, addr, size, NULL)->locked = true;
	else if (block->link == UNLINKED)
		add_call(block, SIM_LOAD, addr, size, NULL);
}

static void add_guarded_load(struct block *block, const IRLoadG *load)
{
	IRType widened, loaded;
	typeOfIRLoadGOp(load->cvt, &widened, &loaded);
	add_call(block, SIM_LOAD, load->addr, sizeofIRType(loaded), load->guard);
}

/* VEX spells a locked read-modify-write as a load and then a compare-and-swap. It reads once. */
static void add_swap(struct block *block, const IRCAS *swap)
{
	Int size = size_of(block, swap->dataLo) * (swap->dataHi ? 2 : 1);
	if (!block->last_load)
		add_load(block, swap->addr, size);
	if (block->last_load)
		block->last_load->locked = true;
	add_call(block, SIM_STORE, swap->addr, size, NULL)->locked = true;
}

static bool is_store_conditional(const IRStmt *statement)
{
	return statement->tag == Ist_LLSC && statement->Ist.LLSC.storedata;
}

/* The result of a store-conditional is whether it stored. */
static void add_linked(struct block *block, const IRStmt *statement)
{
	IRExpr *addr = statement->Ist.LLSC.addr, *stored = statement->Ist.LLSC.storedata;
	IRExpr *result = IRExpr_RdTmp(statement->Ist.LLSC.result);
	if (stored)
		add_call(block, SIM_STORE, addr, size_of(block, stored), result)->locked = true;
	else
		add_call(block, SIM_LOAD, addr, size_of(block, result), NULL)->locked = true;
}

/* Instructions that VEX carries out in C, such as xsave. */
static void add_emulated(struct block *block, const IRDirty *call)
{
	if (call->mFx == Ifx_Read || call->mFx == Ifx_Modify)
		add_call(block, SIM_LOAD, call->mAddr, call->mSize, call->guard);
	if (call->mFx == Ifx_Write || call->mFx == Ifx_Modify)
		add_call(block, SIM_STORE, call->mAddr, call->mSize, call->guard);
}

static void add_calls(struct block *block, const IRStmt *statement)
{
	switch (statement->tag) {
	case Ist_IMark:
		block->ip = statement->Ist.IMark.addr;
		block->link = link_at(block->ip);
		block->made[SIM_LOAD] = block->made[SIM_STORE] = 0;
		block->last_load = NULL;
		break;
	case Ist_WrTmp: {
		const IRExpr *value = statement->Ist.WrTmp.data;
		if (value->tag == Iex_Load)
			add_load(block, value->Iex.Load.addr, size_of(block, value));
		break;
	}
	case Ist_Store:
		add_call(block, SIM_STORE, statement->Ist.Store.addr,
			 size_of(block, statement->Ist.Store.data), NULL);
		break;
	case Ist_StoreG: {
		const IRStoreG *store = statement->Ist.StoreG.details;
		add_call(block, SIM_STORE, store->addr, size_of(block, store->data), store->guard);
		break;
	}
	case Ist_LoadG:
		add_guarded_load(block, statement->Ist.LoadG.details);
		break;
	case Ist_CAS:
		add_swap(block, statement->Ist.CAS.details);
		break;
	case Ist_LLSC:
		add_linked(block, statement);
		break;
	case Ist_Dirty:
		add_emulated(block, statement->Ist.Dirty.details);
		break;
	default:
		break;
	}
}

IRSB *instrument(IRSB *in)
{
	struct block block = { .out = deepCopyIRSBExceptStmts(in) };
	sites_begin_block();
	for (Int i = 0; i < in->stmts_used; i++) {
		IRStmt *statement = in->stmts[i];
		bool goes_first = is_store_conditional(statement);
		if (goes_first)
			addStmtToIRSB(block.out, statement);
		/* What precedes the first instruction is Valgrind's own. */
		if (block.ip || statement->tag == Ist_IMark)
			add_calls(&block, statement);
		if (!goes_first)
			addStmtToIRSB(block.out, statement);
	}
	return block.out;
}
