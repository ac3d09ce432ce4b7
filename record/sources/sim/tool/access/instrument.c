/* Copies a block of VEX IR, with calls that simulate its accesses, and shows it to dataflow.c on
 * the way. Accesses share a call where they can, since the registers are saved round each.
 *
 * No call is made between a load-linked and its store-conditional: that could lose the
 * reservation every time, and the program would retry for ever. On arm64 even Valgrind's own stores
 * can do that, so memrec has the pair turned into a plain load and a compare-and-swap. */
#include "record/sources/sim/tool/tool.h"

#include <pub_tool_machine.h>

struct block {
	IRSB *out;
	Addr ip; /* of the instruction being copied */
	enum opcode opcode;
	UInt made[SIM_OPS];	    /* its accesses so far */
	struct sim_site *last_load; /* its latest, or NULL */
	const VexGuestLayout *layout;
	Bool *on_stack; /* by temporary: it is the stack pointer, give or take a constant */
	/* The accesses that have no call yet. */
	UInt waiting;
	struct sim_site *sites[MOST_GROUPED];
	IRExpr *addrs[MOST_GROUPED];
};

IRExpr *instrument_assign(IRSB *out, IRExpr *value)
{
	IRTemp temp = newIRTemp(out->tyenv, typeOfIRExpr(out->tyenv, value));
	addStmtToIRSB(out, IRStmt_WrTmp(temp, value));
	return IRExpr_RdTmp(temp);
}

/* `guard` may be NULL. */
static void add_call(struct block *block, void *helper, IRExpr *guard)
{
	IRExpr **args = LibVEX_Alloc((2 * block->waiting + 1) * sizeof(IRExpr *)), **next = args;
	for (UInt i = 0; i < block->waiting; i++) {
		*next++ = mkIRExpr_HWord((HWord)block->sites[i]);
		*next++ = block->addrs[i];
	}
	*next = NULL;
	IRDirty *call = unsafeIRDirty_0_N(0, "access", VG_(fnptr_to_fnentry)(helper), args);
	call->guard = guard ?: call->guard;
	addStmtToIRSB(block->out, IRStmt_Dirty(call));
	block->waiting = 0;
}

/* Needed before each way out of the block. */
static void end_group(struct block *block, IRExpr *guard)
{
	if (block->waiting)
		add_call(block, access_helper(block->sites, block->waiting), guard);
}

static void add_to_group(struct block *block, struct sim_site *site, IRExpr *addr)
{
	block->sites[block->waiting] = site;
	block->addrs[block->waiting++] = addr;
}

static bool is_on_stack(const struct block *block, const IRExpr *value)
{
	switch (value->tag) {
	case Iex_Get:
		return value->Iex.Get.offset == block->layout->offset_SP;
	case Iex_RdTmp:
		return block->on_stack[value->Iex.RdTmp.tmp];
	case Iex_Binop:
		return value->Iex.Binop.arg2->tag == Iex_Const &&
		       is_on_stack(block, value->Iex.Binop.arg1);
	default:
		return false;
	}
}

/* `guard`, and the `data` of a store, may be NULL. */
static struct sim_site *add_access(struct block *block, enum sim_op op, IRExpr *addr, Int size,
				   IRExpr *guard, const IRExpr *data)
{
	struct sim_site *site = sites_find(block->ip, op, block->made[op]++, size);
	if (op == SIM_LOAD)
		block->last_load = site;
	else if (block->opcode == OPCODE_NON_TEMPORAL_STORE)
		sim_site_bypass_caches(site);
	if (guard || block->waiting == MOST_GROUPED)
		end_group(block, NULL);
	add_to_group(block, site, addr);
	/* A load that may miss is simulated first, while the host fetches its line. */
	if (guard || (op == SIM_LOAD && addr->tag != Iex_Const && !is_on_stack(block, addr)))
		end_group(block, guard);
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
		add_access(block, SIM_LOAD, addr, size, NULL, NULL)->locked = true;
	else if (block->opcode != OPCODE_STORE_CONDITIONAL)
		add_access(block, SIM_LOAD, addr, size, NULL, NULL);
}

static void add_guarded_load(struct block *block, const IRLoadG *load)
{
	IRType widened, loaded;
	typeOfIRLoadGOp(load->cvt, &widened, &loaded);
	add_access(block, SIM_LOAD, load->addr, sizeofIRType(loaded), load->guard, NULL);
}

/* VEX spells a locked read-modify-write as a load and then a compare-and-swap. It reads once. */
static void add_swap(struct block *block, const IRCAS *swap)
{
	Int size = size_of(block, swap->dataLo) * (swap->dataHi ? 2 : 1);
	if (!block->last_load)
		add_load(block, swap->addr, size);
	if (block->last_load)
		block->last_load->locked = true;
	add_access(block, SIM_STORE, swap->addr, size, NULL, swap->dataLo)->locked = true;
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
		add_access(block, SIM_STORE, addr, size_of(block, stored), result, stored)->locked =
			true;
	else
		add_access(block, SIM_LOAD, addr, size_of(block, result), NULL, NULL)->locked =
			true;
}

static void add_prefetch(struct block *block, IRExpr *addr)
{
	struct sim_site *site = sites_find_work(block->ip);
	end_group(block, NULL);
	add_to_group(block, site, addr);
	add_call(block, access_prefetch, NULL);
	dataflow_access(SIM_NODE_PREFETCH, site, addr, NULL);
}

/* Instructions that VEX carries out in C, such as xsave. */
static void add_emulated(struct block *block, const IRDirty *call)
{
	if (call->mFx == Ifx_Read || call->mFx == Ifx_Modify)
		add_access(block, SIM_LOAD, call->mAddr, call->mSize, call->guard, NULL);
	if (call->mFx == Ifx_Write || call->mFx == Ifx_Modify)
		add_access(block, SIM_STORE, call->mAddr, call->mSize, call->guard, NULL);
}

static void add_accesses(struct block *block, const IRStmt *statement)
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
		block->on_stack[statement->Ist.WrTmp.tmp] = is_on_stack(block, value);
		if (value->tag == Iex_Load)
			add_load(block, value->Iex.Load.addr, size_of(block, value));
		break;
	}
	case Ist_Store:
		add_access(block, SIM_STORE, statement->Ist.Store.addr,
			   size_of(block, statement->Ist.Store.data), NULL,
			   statement->Ist.Store.data);
		break;
	case Ist_StoreG: {
		const IRStoreG *store = statement->Ist.StoreG.details;
		add_access(block, SIM_STORE, store->addr, size_of(block, store->data), store->guard,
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
		end_group(block, NULL);
		break;
	case Ist_Dirty:
		add_emulated(block, statement->Ist.Dirty.details);
		break;
	case Ist_Exit:
		end_group(block, NULL);
		break;
	default:
		break;
	}
}

IRSB *instrument(IRSB *in, const VexGuestLayout *layout)
{
	SizeT size = in->tyenv->types_used * sizeof(Bool);
	struct block block = { .out = deepCopyIRSBExceptStmts(in),
			       .layout = layout,
			       .on_stack = VG_(memset)(LibVEX_Alloc(size + 1), 0, size) };
	struct sim_block *timed = VG_(perm_malloc)(sizeof(*timed), _Alignof(struct sim_block));
	IRConst *length = IRConst_U64(0);
	sites_begin_block();
	dataflow_begin(in, layout);
	for (Int i = 0; i < in->stmts_used; i++) {
		IRStmt *statement = in->stmts[i];
		if (opcodes_prefetched(statement)) {
			add_prefetch(&block, opcodes_prefetched(statement));
			continue;
		}
		bool goes_first = is_store_conditional(statement);
		if (goes_first)
			addStmtToIRSB(block.out, statement);
		if (!block.ip && statement->tag == Ist_IMark)
			blocks_instrument(block.out, timed, length);
		/* What precedes the first instruction is Valgrind's own. */
		if (block.ip || statement->tag == Ist_IMark) {
			add_accesses(&block, statement);
			dataflow_statement(statement);
		}
		if (!goes_first)
			addStmtToIRSB(block.out, statement);
	}
	end_group(&block, NULL);
	dataflow_end(in, timed);
	length->Ico.U64 = timed->instructions;
	return block.out;
}
