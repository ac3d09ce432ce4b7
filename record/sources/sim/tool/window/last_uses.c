/* Keeps the caches' contents known while nothing is simulated.
 *
 * What a cache holds follows from the order in which lines were last used. So outside the window an
 * access only stamps its line in a table, in a few instructions and without a call. When the window
 * opens, the lines that could still be in a cache go through the model once each, oldest first, on
 * the core of the thread that last used them. The kernel tells which pages exist.
 *
 * A stamp is the count of blocks that have run. The table has no tags, so lines that are a multiple
 * of its reach apart share one. */
#include "record/sources/sim/tool/tool.h"

#include <pub_tool_guest.h>
#include <pub_tool_machine.h>
#include <pub_tool_threadstate.h>

enum { WIDEST_TABLE = 1 << 30, NARROWEST_TABLE = 1 << 26, STAMP_SHIFT = 2, AGEING_SHIFT = 4 };
enum { TURNS = 4096, PAGES_AT_ONCE = 16384, ADVISE_SMALL_PAGES = 15 };
/* Ages are told apart to a thousandth. */
enum { AGE_BITS = 10, AGES = (32 - AGE_BITS + 1) << AGE_BITS };
/* Accesses near the stack pointer make no stamps. Lines count as older the further they are. */
enum { STACK_REACH = 32 << 10, STACK_AGE_PER_BYTE = 16 };

static UInt *stamps;	     /* 0 is never */
static UWord mask;	     /* of an index */
static UInt clock, replayed; /* the model knows of the stamps up to the latter */
static UInt *paused;	     /* by ThreadId: the clock as it last stopped */
static ThreadId running;     /* VG_INVALID_THREADID once the clock has caught up with it */
static ULong blocks_at_resume;

/* The translated code finds these in the thread's shadow registers, which is faster than memory. */
struct shadow {
	UInt *stamps;
	UInt end_of_slice; /* the clock once the core's countdown of blocks has run out */
};

enum { COUNTDOWN = offsetof(VexGuestArchState, host_EvC_COUNTER) };

/* Who ran after which stamp. The oldest stands for all before it too. */
static struct turn {
	UInt stamp, thread; /* the model's number */
} turns[TURNS];
static ULong turn_count;

Bool last_uses_prepare(void)
{
	static Bool is_refused;
	for (SizeT size = WIDEST_TABLE; !stamps && !is_refused; size /= 4) {
		SysRes made = VG_(am_mmap_anon_float_valgrind)(size);
		is_refused = sr_isError(made) && size == NARROWEST_TABLE;
		if (sr_isError(made))
			continue;
		stamps = (UInt *)sr_Res(made);
		mask = size / sizeof(*stamps) - 1;
		/* Few of its pages are used, and a fork copies those. */
		VG_(do_syscall)
		(__NR_madvise, (Addr)stamps, size, ADVISE_SMALL_PAGES, 0, 0, 0, PLAIN_SYSCALL, 0);
		paused = VG_(calloc)("memrec.paused", VG_N_THREADS, sizeof(*paused));
	}
	return stamps != NULL;
}

static UInt *stamp_of(Addr addr)
{
	return &stamps[addr >> model.line_shift & mask];
}

enum { STACK_POINTER = -1, NO_BASE = -2, MOST_PLACES = 32 };

/* An address. */
struct place {
	Int base; /* a temporary, or one of those two */
	Long offset;
};

struct block {
	IRSB *out;
	const VexGuestLayout *layout;
	struct place *places;	/* by temporary */
	IRExpr *stamp, *stamps; /* NULL until the block has made one */
	struct place stamped[MOST_PLACES];
	UInt count;
};

static struct place place_of(const struct block *block, const IRExpr *atom)
{
	return atom->tag == Iex_RdTmp
		       ? block->places[atom->Iex.RdTmp.tmp]
		       : (struct place){ NO_BASE, (Long)atom->Iex.Const.con->Ico.U64 };
}

static void note_value(struct block *block, IRTemp temp, const IRExpr *value)
{
	struct place *place = &block->places[temp];
	if (value->tag == Iex_Get && value->Iex.Get.offset == block->layout->offset_SP) {
		place->base = STACK_POINTER;
	} else if (value->tag == Iex_RdTmp) {
		*place = place_of(block, value);
	} else if (value->tag == Iex_Binop && value->Iex.Binop.arg2->tag == Iex_Const &&
		   (value->Iex.Binop.op == Iop_Add64 || value->Iex.Binop.op == Iop_Sub64)) {
		ULong step = value->Iex.Binop.arg2->Iex.Const.con->Ico.U64;
		*place = place_of(block, value->Iex.Binop.arg1);
		place->offset += value->Iex.Binop.op == Iop_Add64 ? step : -step;
	}
}

/* Objects are aligned to 16 bytes as a rule, so fields that close lie in one line. */
static Bool needs_stamp(struct block *block, struct place place)
{
	if (place.base == STACK_POINTER)
		return False;
	place.offset >>= place.base == NO_BASE ? model.line_shift : 4;
	for (UInt i = 0; i < block->count; i++)
		if (block->stamped[i].base == place.base &&
		    block->stamped[i].offset == place.offset)
			return False;
	if (block->count < MOST_PLACES)
		block->stamped[block->count++] = place;
	return True;
}

static IRExpr *compute(struct block *block, IROp op, IRExpr *left, IRConst *right)
{
	return instrument_assign(block->out, IRExpr_Binop(op, left, IRExpr_Const(right)));
}

static IRExpr *get(struct block *block, Int offset, IRType type)
{
	return instrument_assign(block->out, IRExpr_Get(offset, type));
}

static void add_stamp(struct block *block, IRExpr *addr)
{
	if (!needs_stamp(block, place_of(block, addr)))
		return;
	Int shadow = block->layout->total_sizeB;
	if (!block->stamp) {
		IRExpr *end = get(block, shadow + offsetof(struct shadow, end_of_slice), Ity_I32);
		block->stamp = instrument_assign(
			block->out, IRExpr_Binop(Iop_Sub32, end, get(block, COUNTDOWN, Ity_I32)));
		block->stamps = get(block, shadow + offsetof(struct shadow, stamps), Ity_I64);
	}
	IRExpr *at = compute(block, Iop_Shr64, addr, IRConst_U8(model.line_shift));
	at = compute(block, Iop_And64, at, IRConst_U64(mask));
	at = compute(block, Iop_Shl64, at, IRConst_U8(STAMP_SHIFT));
	at = instrument_assign(block->out, IRExpr_Binop(Iop_Add64, block->stamps, at));
	addStmtToIRSB(block->out, IRStmt_Store(HOST_ENDIAN, at, block->stamp));
}

/* NULL if it makes no access, or is a store-conditional, which a store before it could spoil. A
 * masked access has an address even where its mask is clear, next to those that it does use. */
static IRExpr *address_of(const IRStmt *statement)
{
	switch (statement->tag) {
	case Ist_WrTmp:
		return statement->Ist.WrTmp.data->tag == Iex_Load
			       ? statement->Ist.WrTmp.data->Iex.Load.addr
			       : NULL;
	case Ist_Store:
		return statement->Ist.Store.addr;
	case Ist_StoreG:
		return statement->Ist.StoreG.details->addr;
	case Ist_LoadG:
		return statement->Ist.LoadG.details->addr;
	case Ist_CAS:
		return statement->Ist.CAS.details->addr;
	case Ist_Dirty:
		return statement->Ist.Dirty.details->mAddr;
	case Ist_LLSC:
		return statement->Ist.LLSC.storedata ? NULL : statement->Ist.LLSC.addr;
	default:
		return NULL;
	}
}

IRSB *last_uses_instrument(IRSB *in, const VexGuestLayout *layout)
{
	Int temps = in->tyenv->types_used;
	struct block block = { .out = deepCopyIRSBExceptStmts(in),
			       .layout = layout,
			       .places = LibVEX_Alloc((temps + 1) * sizeof(struct place)) };
	for (Int temp = 0; temp < temps; temp++)
		block.places[temp] = (struct place){ .base = temp };
	Bool is_wanted = False;
	for (Int i = 0; i < in->stmts_used; i++) {
		IRStmt *statement = in->stmts[i];
		if (opcodes_prefetched(statement))
			continue;
		/* What precedes the first instruction is Valgrind's own. */
		if (statement->tag == Ist_IMark)
			is_wanted = window_may_open() && opcodes_at(statement->Ist.IMark.addr,
								    statement->Ist.IMark.len) !=
								 OPCODE_NON_TEMPORAL_STORE;
		if (statement->tag == Ist_WrTmp)
			note_value(&block, statement->Ist.WrTmp.tmp, statement->Ist.WrTmp.data);
		if (is_wanted && address_of(statement))
			add_stamp(&block, address_of(statement));
		addStmtToIRSB(block.out, statement);
	}
	return block.out;
}

typedef void page_fn(Addr page, const NSegment *segment);

static void visit_segment(const NSegment *segment, void *visit)
{
	static UChar exists[PAGES_AT_ONCE];
	const SizeT step = PAGES_AT_ONCE * VKI_PAGE_SIZE;
	for (Addr start = segment->start; segment->hasR && start < segment->end; start += step) {
		SizeT size = VG_MIN(step, segment->end + 1 - start);
		if (sr_isError(VG_(do_syscall)(__NR_mincore, start, size, (Addr)exists, 0, 0, 0,
					       PLAIN_SYSCALL, 0)))
			continue;
		for (SizeT i = 0; i < size / VKI_PAGE_SIZE; i++)
			if (exists[i] & 1)
				((page_fn *)visit)(start + i * VKI_PAGE_SIZE, segment);
	}
}

static void visit_pages(page_fn *visit)
{
	address_space_visit(visit_segment, (void *)visit);
}

#define for_each_line(line, page) \
	for (Addr line = (page); (line) < (page) + VKI_PAGE_SIZE; (line) += model.geometry.line)

static UInt aged(UInt stamp)
{
	return stamp ? 1 + (stamp >> AGEING_SHIFT) : 0;
}

static void age_page(Addr page, const NSegment *segment UNUSED)
{
	for_each_line(line, page) if (*stamp_of(line)) * stamp_of(line) = aged(*stamp_of(line));
}

/* Before the clock can wrap. */
static void age_all(void)
{
	visit_pages(age_page);
	clock = aged(clock);
	replayed = aged(replayed);
	for (UInt i = 0; i < TURNS; i++)
		turns[i].stamp = aged(turns[i].stamp);
	for (ThreadId id = 0; id < VG_N_THREADS; id++)
		paused[id] = aged(paused[id]);
}

static void catch_up(void)
{
	if (running != VG_INVALID_THREADID)
		paused[running] = clock += time_slices_blocks() - blocks_at_resume + 1;
	running = VG_INVALID_THREADID;
}

void last_uses_resume(ThreadId id)
{
	catch_up();
	running = id;
	blocks_at_resume = time_slices_blocks();
	if (clock > UINT32_MAX / 2)
		age_all();
	if (!turn_count || turns[(turn_count - 1) % TURNS].thread != model.sharing.running)
		turns[turn_count++ % TURNS] = (struct turn){ clock, model.sharing.running };
	UInt left;
	VG_(get_shadow_regs_area)(id, (UChar *)&left, 0, COUNTDOWN, sizeof(left));
	struct shadow shadow = { stamps, clock + left };
	VG_(set_shadow_regs_area)(id, 1, 0, sizeof(shadow), (const UChar *)&shadow);
}

static void stamp_stacks(void)
{
	ThreadId id;
	Addr sp, top;
	for (VG_(thread_stack_reset_iter)(&id); VG_(thread_stack_next)(&id, &sp, &top);) {
		for (Addr at = sp - STACK_REACH; at < sp + STACK_REACH; at += model.geometry.line) {
			UInt age = STACK_AGE_PER_BYTE * (at < sp ? sp - at : at - sp);
			if (paused[id] > replayed && at <= top)
				*stamp_of(at) =
					VG_MAX(*stamp_of(at),
					       paused[id] - VG_MIN(age, paused[id] - replayed - 1));
		}
	}
}

/* Like a float: small ages have a rank each. */
static UInt rank_of_age(UInt age)
{
	UInt shift = age >> AGE_BITS ? 31 - AGE_BITS - __builtin_clz(age) : 0;
	return (shift << AGE_BITS) + (age >> shift);
}

/* AGES if the line is no news to the model. A page that was away may have missed an ageing. */
static UInt rank_of_line(Addr line)
{
	UInt stamp = *stamp_of(line);
	return stamp > replayed && stamp <= clock ? rank_of_age(clock - stamp) : AGES;
}

/* A counting sort of the youngest lines. */
static struct {
	ULong room[AGES + 1], next[AGES + 1]; /* by rank */
	Addr *lines;
} order;

/* A page of a file or of shared memory may exist without this process having come to it. */
static void survey_page(Addr page, const NSegment *segment)
{
	Bool is_own = segment->kind == SkAnonC && !shared_memory_has(page);
	for_each_line(line, page)
	{
		order.room[rank_of_line(line)]++;
		if (*stamp_of(line) || (is_own && line % model.geometry.page == 0))
			sim_model_assume(&model, line, *stamp_of(line));
	}
}

static void gather_page(Addr page, const NSegment *segment UNUSED)
{
	for_each_line(line, page)
	{
		UInt rank = rank_of_line(line);
		if (order.room[rank]) {
			order.room[rank]--;
			order.lines[order.next[rank]++] = line;
		}
	}
}

/* Sets are not filled evenly, so it takes twice the caches' size to leave nothing older there. */
static ULong make_room(void)
{
	const struct sim_geometry *geometry = &model.geometry;
	ULong cores = VG_MIN(model.threads_started, geometry->cores);
	ULong size = geometry->caches[SIM_L3].size +
		     cores * (geometry->caches[SIM_L2].size + geometry->caches[SIM_L1].size);
	ULong most = 2 * size >> model.line_shift, count = 0;
	order.room[AGES] = 0;
	for (UInt rank = 0; rank < AGES; rank++) {
		order.room[rank] = VG_MIN(order.room[rank], most - count);
		count += order.room[rank];
	}
	for (ULong rank = 0, end = count; rank < AGES; rank++)
		order.next[rank] = end -= order.room[rank];
	return count;
}

static void replay_in_order(ULong count)
{
	struct sim_site site = { 0 };
	sim_site_describe(&site, &model, SIM_LOAD, 1);
	ULong turn = turn_count - VG_MIN(turn_count, TURNS);
	for (ULong i = 0; i < count; i++) {
		Addr line = order.lines[i];
		if (!line) /* its page has gone meanwhile */
			continue;
		while (turn + 1 < turn_count && turns[(turn + 1) % TURNS].stamp < *stamp_of(line))
			turn++;
		if (turns[turn % TURNS].thread != model.sharing.running)
			sim_model_run(&model, turns[turn % TURNS].thread);
		access_warm(&site, line);
	}
}

void last_uses_replay(void)
{
	UInt thread = model.sharing.running;
	catch_up();
	stamp_stacks();
	VG_(memset)(order.room, 0, sizeof(order.room));
	visit_pages(survey_page);
	ULong count = make_room();
	order.lines = VG_(calloc)("memrec.lines", count + 1, sizeof(*order.lines));
	visit_pages(gather_page);
	sim_model_meet_others(&model, NULL);
	replay_in_order(count);
	sim_model_run(&model, thread);
	VG_(free)(order.lines);
	replayed = clock;
	turn_count = 0;
}
