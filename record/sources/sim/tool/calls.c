/* Call chains, from a shadow stack for each thread. It needs no frame pointers and no unwind
 * tables, and is kept only for -g and for the stacks of allocations.
 *
 * A call pushes its return address with the stack pointer. A frame is over once the stack pointer
 * has risen above it, whether by a return, longjmp() or an exception. A tail call pushes nothing,
 * so its maker drops out of the chain, as it does from the real stack. */
#include "record/sources/sim/tool/tool.h"

#include <pub_tool_machine.h>
#include <pub_tool_threadstate.h>

/* What a call instruction takes from the stack, and a return gives back. */
#if defined(VGA_amd64) || defined(VGA_x86)
enum { RETURN_SLOT = sizeof(Addr) };
#else
enum { RETURN_SLOT = 0 };
#endif

enum { FIRST_CAPACITY = 64 };

struct frame {
	Addr return_address;
	Addr height; /* of the stack, as the callee found it */
};

struct stack {
	struct frame *frames; /* outermost first */
	SizeT depth, capacity;
	SizeT watched; /* the depth of the innermost call that allocators.c waits for, or 0 */
	Addr signal_stack;
	SizeT signal_stack_size;
};

static struct stack *stacks; /* by ThreadId; NULL if no callers are wanted */
static Bool samples_have_callers;

/* A signal stack may lie anywhere, but its frames are inside all others: so it counts as lowest. */
static Addr height_of(const struct stack *stack, Addr sp)
{
	Addr offset = sp - stack->signal_stack;
	return offset < stack->signal_stack_size ? offset : sp;
}

static void drop_below(struct stack *stack, Addr height)
{
	while (stack->depth && stack->frames[stack->depth - 1].height < height)
		stack->depth--;
}

/* Before the frames that were dropped are written over. `target` is where a return goes, or 0. */
static void end_watched(struct stack *stack, Addr target)
{
	while (stack->depth < stack->watched)
		stack->watched = allocators_end_call(
			target == stack->frames[stack->watched - 1].return_address);
}

static void push(struct stack *stack, Addr return_address, Addr height)
{
	drop_below(stack, height + 1);
	end_watched(stack, 0);
	if (stack->depth == stack->capacity) {
		stack->capacity = stack->capacity ? 2 * stack->capacity : FIRST_CAPACITY;
		stack->frames = VG_(realloc)("memrec.frames", stack->frames,
					     stack->capacity * sizeof(*stack->frames));
	}
	stack->frames[stack->depth++] = (struct frame){ return_address, height };
}

static VG_REGPARM(2) void called(Addr sp, Addr return_address)
{
	struct stack *stack = &stacks[VG_(get_running_tid)()];
	push(stack, return_address, height_of(stack, sp));
}

/* With a link register, a caller has the same stack pointer as its callee starts with. So a jump
 * there may be a tail call or a PLT stub's. It is a way out only if it leaves deeper frames too. */
static VG_REGPARM(2) void left(Addr sp, Addr returned_to)
{
	struct stack *stack = &stacks[VG_(get_running_tid)()];
	Addr height = height_of(stack, sp);
	SizeT depth = stack->depth;
	drop_below(stack, height);
	if ((returned_to || stack->depth < depth) && !RETURN_SLOT)
		drop_below(stack, height + 1);
	end_watched(stack, returned_to);
}

/* Ends the block with a call of helper(the stack pointer, argument). */
static void add_helper(IRSB *block, const VexGuestLayout *layout, const HChar *name, void *helper,
		       IRExpr *argument)
{
	IRType word = integerIRTypeOfSize(layout->sizeof_SP);
	IRTemp sp = newIRTemp(block->tyenv, word);
	addStmtToIRSB(block, IRStmt_WrTmp(sp, IRExpr_Get(layout->offset_SP, word)));
	IRExpr **args = mkIRExprVec_2(IRExpr_RdTmp(sp), argument);
	IRDirty *call = unsafeIRDirty_0_N(2, name, VG_(fnptr_to_fnentry)(helper), args);
	addStmtToIRSB(block, IRStmt_Dirty(call));
}

static Addr end_of(const IRSB *block)
{
	for (Int i = block->stmts_used; i--;)
		if (block->stmts[i]->tag == Ist_IMark)
			return block->stmts[i]->Ist.IMark.addr + block->stmts[i]->Ist.IMark.len;
	return 0;
}

static bool ends_in_call(const IRSB *block)
{
	if (block->jumpkind != Ijk_Call)
		return false;
#ifdef VGA_arm64
	/* VEX says that of the plain branch B too, which differs from BL in its top bit. */
	return ((const UInt *)end_of(block))[-1] >> 26 != 0x05;
#else
	return true;
#endif
}

/* Calls and returns come only at the end of a block, because memrec turns chasing off. */
void calls_instrument(IRSB *block, const VexGuestLayout *layout, Bool hidden)
{
	if (!stacks)
		return;
	if (!hidden && ends_in_call(block))
		add_helper(block, layout, "called", (void *)called, mkIRExpr_HWord(end_of(block)));
	else if (block->jumpkind == Ijk_Ret)
		add_helper(block, layout, "left", (void *)left, block->next);
	else if (block->jumpkind == Ijk_Boring && block->next->tag != Iex_Const)
		add_helper(block, layout, "left", (void *)left,
			   mkIRExpr_HWord(0)); /* perhaps longjmp() */
}

/* The handler shows as called by what it interrupted. Readers look up the byte before a return
 * address, hence the 1. */
static void before_signal(ThreadId id, Int number UNUSED, Bool on_signal_stack)
{
	struct stack *stack = &stacks[id];
	push(stack, VG_(get_IP)(id) + 1, height_of(stack, VG_(get_SP)(id)) - 1);
	if (on_signal_stack) {
		stack->signal_stack = VG_(thread_get_altstack_min)(id);
		stack->signal_stack_size = VG_(thread_get_altstack_size)(id);
	}
}

static void after_signal(ThreadId id, Int number UNUSED)
{
	drop_below(&stacks[id], height_of(&stacks[id], VG_(get_SP)(id)));
}

void calls_forget_signal_stack(ThreadId id)
{
	if (stacks && !VG_(thread_get_altstack_size)(id))
		stacks[id].signal_stack_size = 0;
}

void calls_reset(ThreadId id)
{
	if (stacks)
		stacks[id].depth = stacks[id].watched = stacks[id].signal_stack_size = 0;
}

SizeT calls_depth(void)
{
	return stacks ? stacks[VG_(get_running_tid)()].depth : 0;
}

Bool calls_is_at_start(void)
{
	ThreadId id = VG_(get_running_tid)();
	const struct stack *stack = &stacks[id];
	return stack->depth &&
	       stack->frames[stack->depth - 1].height == height_of(stack, VG_(get_SP)(id));
}

void calls_watch_frame(void)
{
	stacks[VG_(get_running_tid)()].watched = calls_depth();
}

static SizeT list_frames(SizeT depth, uint64_t *callers, SizeT most)
{
	SizeT count = 0;
	for (; count < depth && count < most; count++)
		callers[count] =
			stacks[VG_(get_running_tid)()].frames[depth - 1 - count].return_address;
	return count;
}

SizeT calls_list(uint64_t *callers, SizeT most)
{
	return list_frames(calls_depth(), callers, most);
}

void calls_put_sample(struct wire_header header, const struct wire_sample *sample, SizeT depth)
{
	static struct wire_chained_sample body;
	body.sample = *sample;
	SizeT count = samples_have_callers ? list_frames(depth, body.callers, WIRE_MAX_CALLERS) : 0;
	channel_put(header, &body, sizeof(*sample) + count * sizeof(*body.callers), NULL);
}

void calls_start(void)
{
	samples_have_callers = options_settings()->call_chains;
	if (!samples_have_callers && !options_settings()->heap)
		return;
	stacks = VG_(calloc)("memrec.stacks", VG_N_THREADS, sizeof(*stacks));
	VG_(track_pre_deliver_signal)(before_signal);
	VG_(track_post_deliver_signal)(after_signal);
}
