/* Copies a block of VEX IR, with a call of access_load() or access_store() at each access, and
 * shows it to dataflow.c on the way.
 *
 * No call may come between a load-linked and its store-conditional: it could lose the reservation
 * every time, and the program would retry for ever. On arm64 even Valgrind's own stores can do
 * that, so memrec has the pair turned into a plain load and a compare-and-swap. */
#include "record/sources/sim/tool/tool.h"

#include <pub_tool_machine.h>

struct block {
	IRSB *out;
	Addr ip; /* of the instruction being copied */
	enum opcode opcode;
	UInt made[SIM_OPS];	    /* its accesses so far */
	struct sim_site *last_load; /* its latest, or NULL */
};

/* `guard`, and the `data` of a store, may be NULL. */
static struct sim_site *add_call(struct block *block, enum sim_op op, IRExpr *addr, Int size,
				 IRExpr *guard, const IRExpr *data)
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
	else if (block->opcode == OPCODE_NON_TEMPORAL_STORE)
		sim_site_bypass_caches(site);
	dataflow_access(block->opcode == OPCODE_REPEATED_STRING ? SIM_NODE_STRING
			: op == SIM_LOAD			? SIM_NODE_LOAD
								: SIM_NODE_STORE,
			site, addr, data);
	return site;
}

static Int size_of(const struct block *block, const IRExpr *value)
{
	return sizeofIRType(typeOfIRExpr(block->out->tyenv, value));
}

static void add_load(struct block *block, IRExpr *addr, Int size)
{
	if (block->opcode == OPCODE_LOAD_LINKED)
		add_call(block, SIM_LOAD, addr, size, NULL, NULL)->locked = true;
	else if (block->opcode != OPCODE_STORE_CONDITIONAL)
		add_call(block, SIM_LOAD, addr, size, NULL, NULL);
}

static void add_guarded_load(struct block *block, const IRLoadG *load)
{
	IRType widened, loaded;
	typeOfIRLoadGOp(load->cvt, &widened, &loaded);
	add_call(block, SIM_LOAD, load->addr, sizeofIRType(loaded), load->guard, NULL);
}

/* VEX spells a locked read-modify-write as a load and then a compare-and-swap. It reads once. */
static void add_swap(struct block *block, const IRCAS *swap)
{
	Int size = size_of(block, swap->dataLo) * (swap->dataHi ? 2 : 1);
	if (!block->last_load)
		add_load(block, swap->addr, size);
	if (block->last_load)
		block->last_load->locked = true;
	add_call(block, SIM_STORE, swap->addr, size, NULL, swap->dataLo)->locked = true;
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
		add_call(block, SIM_STORE, addr, size_of(block, stored), result, stored)->locked =
			true;
	else
		add_call(block, SIM_LOAD, addr, size_of(block, result), NULL, NULL)->locked = true;
}

/* Instructions that VEX carries out in C, such as xsave; and the calls for prefetches. */
static void add_emulated(struct block *block, const IRStmt *statement)
{
	const IRDirty *call = statement->Ist.Dirty.details;
	if (opcodes_is_prefetch(statement)) {
		struct sim_site *site = sites_find_work(block->ip);
		call->args[0] = mkIRExpr_HWord((HWord)site);
		dataflow_access(SIM_NODE_PREFETCH, site, call->args[1], NULL);
	}
	if (call->mFx == Ifx_Read || call->mFx == Ifx_Modify)
		add_call(block, SIM_LOAD, call->mAddr, call->mSize, call->guard, NULL);
	if (call->mFx == Ifx_Write || call->mFx == Ifx_Modify)
		add_call(block, SIM_STORE, call->mAddr, call->mSize, call->guard, NULL);
}

static void add_calls(struct block *block, const IRStmt *statement)
{
	switch (statement->tag) {
	case Ist_IMark:
		block->ip = statement->Ist.IMark.addr;
		block->opcode = opcodes_at(block->ip, statement->Ist.IMark.len);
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
			 size_of(block, statement->Ist.Store.data), NULL,
			 statement->Ist.Store.data);
		break;
	case Ist_StoreG: {
		const IRStoreG *store = statement->Ist.StoreG.details;
		add_call(block, SIM_STORE, store->addr, size_of(block, store->data), store->guard,
			 store->data);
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
		add_emulated(block, statement);
		break;
	default:
		break;
	}
}

static Int count_instructions(const IRSB *in)
{
	Int count = 0;
	for (Int i = 0; i < in->stmts_used; i++)
		count += in->stmts[i]->tag == Ist_IMark;
	return count;
}

IRSB *instrument(IRSB *in, const VexGuestLayout *layout)
{
	struct block block = { .out = deepCopyIRSBExceptStmts(in) };
	struct sim_block *timed = VG_(perm_malloc)(sizeof(*timed), _Alignof(struct sim_block));
	sites_begin_block();
	dataflow_begin(in, layout);
	for (Int i = 0; i < in->stmts_used; i++) {
		IRStmt *statement = in->stmts[i];
		bool goes_first = is_store_conditional(statement);
		if (goes_first)
			addStmtToIRSB(block.out, statement);
		if (!block.ip && statement->tag == Ist_IMark)
			blocks_instrument(block.out, timed, count_instructions(in));
		/* What precedes the first instruction is Valgrind's own. */
		if (block.ip || statement->tag == Ist_IMark) {
			add_calls(&block, statement);
			dataflow_statement(statement);
		}
		if (!goes_first)
			addStmtToIRSB(block.out, statement);
	}
	dataflow_end(in, timed);
	return block.out;
}
