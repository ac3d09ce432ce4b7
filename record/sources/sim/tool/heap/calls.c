/* Call chains, from a shadow stack for each thread. It needs no frame pointers and no unwind
 * tables, and is kept only for -g and for the stacks of allocations.
 *
 * A call pushes its return address with the stack pointer. A frame is over once the stack pointer
 * has risen above it, whether by a return, longjmp() or an exception. A tail call pushes nothing,
 * so its maker drops out of the chain, as it does from the real stack.
 *
 * It is kept outside the window too, where it is much of the cost. So the translated code does the
 * usual push and pop itself, and calls a helper only where that was wrong. */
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
	/* Of the stack, as the callee found it. Inverted while allocators.c waits for the call,
	 * which makes the translated code leave the frame to the helpers. */
	Word height;
};

struct stack {
	struct frame *top;
	struct frame *limit;  /* the highest `top` that the translated code may push on; or NULL */
	struct frame *frames; /* outermost first, after one that is never dropped */
	SizeT capacity;	      /* there is room for one more */
	SizeT watched; /* the depth of the innermost call that allocators.c waits for, or 0 */
	Addr signal_stack;
	SizeT signal_stack_size;
};

static struct stack *stacks; /* by ThreadId; NULL if no callers are wanted */
static struct stack current; /* in the place of the thread's that ran last */
static ThreadId owner = MAIN_THREAD;
static Bool samples_have_callers;

static struct stack *stack_of(ThreadId id)
{
	return id == owner ? &current : &stacks[id];
}

static struct stack *running(void)
{
	return stack_of(VG_(get_running_tid)());
}

void calls_resume(ThreadId id)
{
	if (!stacks || id == owner)
		return;
	stacks[owner] = current;
	current = stacks[id];
	owner = id;
}

static SizeT depth_of(const struct stack *stack)
{
	return stack->top - stack->frames;
}

static Addr top_height(const struct stack *stack)
{
	return stack->top->height < 0 ? ~stack->top->height : stack->top->height;
}

/* A signal stack may lie anywhere, but its frames are inside all others: so it counts as lowest. */
static Addr height_of(const struct stack *stack, Addr sp)
{
	Addr offset = sp - stack->signal_stack;
	return offset < stack->signal_stack_size ? offset : sp;
}

/* The translated code knows nothing of signal stacks. */
static void set_limit(struct stack *stack, Bool on_signal_stack)
{
	stack->limit = on_signal_stack ? NULL : stack->frames + stack->capacity - 2;
}

static void drop_below(struct stack *stack, Addr height)
{
	while (depth_of(stack) && top_height(stack) < height)
		stack->top--;
}

/* Before the frames that were dropped are written over. `target` is where a return goes, or 0. */
static void end_watched(struct stack *stack, Addr target)
{
	while (depth_of(stack) < stack->watched)
		stack->watched =
			allocators_end_call(target == stack->frames[stack->watched].return_address);
}

static void resize(struct stack *stack, SizeT capacity)
{
	SizeT depth = depth_of(stack);
	stack->frames = VG_(realloc)("memrec.frames", stack->frames,
				     (capacity + 1) * sizeof(*stack->frames));
	stack->capacity = capacity;
	stack->top = stack->frames + depth;
}

static void push(struct stack *stack, Addr return_address, Addr height)
{
	drop_below(stack, height + 1);
	end_watched(stack, 0);
	if (depth_of(stack) + 1 == stack->capacity)
		resize(stack, 2 * stack->capacity);
	*++stack->top = (struct frame){ return_address, (Word)height };
}

/* It takes back the translated code's push first. */
static VG_REGPARM(2) void called(Addr sp, Addr return_address)
{
	Addr height = height_of(&current, sp);
	current.top--;
	push(&current, return_address, height);
	set_limit(&current, height != sp);
}

/* With a link register, a caller has the same stack pointer as its callee starts with. So a jump
 * there may be a tail call or a PLT stub's. It is a way out only if it leaves deeper frames too. */
static VG_REGPARM(2) void left(Addr sp, Addr returned_to)
{
	Addr height = height_of(&current, sp);
	const struct frame *top = current.top;
	drop_below(&current, height);
	if ((returned_to || current.top < top) && !RETURN_SLOT)
		drop_below(&current, height + 1);
	end_watched(&current, returned_to);
	set_limit(&current, height != sp);
}

/* It takes back the translated code's pop first. */
static VG_REGPARM(2) void returned(Addr sp, Addr target)
{
	current.top++;
	left(sp, target);
}

static IRExpr *constant(const void *pointer)
{
	return mkIRExpr_HWord((HWord)pointer);
}

static IRExpr *compute(IRSB *block, IROp op, IRExpr *a, IRExpr *b)
{
	return instrument_assign(block, IRExpr_Binop(op, a, b));
}

static IRExpr *plus(IRSB *block, IRExpr *value, Word more)
{
	return more ? compute(block, Iop_Add64, value, mkIRExpr_HWord(more)) : value;
}

static IRExpr *load(IRSB *block, IRExpr *addr)
{
	return instrument_assign(block, IRExpr_Load(HOST_ENDIAN, Ity_I64, addr));
}

static void store(IRSB *block, IRExpr *addr, IRExpr *value)
{
	addStmtToIRSB(block, IRStmt_Store(HOST_ENDIAN, addr, value));
}

static IRExpr *load_height(IRSB *block, IRExpr *frame)
{
	return load(block, plus(block, frame, offsetof(struct frame, height)));
}

static void add_helper(IRSB *block, void *helper, IRExpr *sp, IRExpr *argument, IRExpr *guard)
{
	IRDirty *call = unsafeIRDirty_0_N(2, "calls", VG_(fnptr_to_fnentry)(helper),
					  mkIRExprVec_2(sp, argument));
	call->guard = guard;
	addStmtToIRSB(block, IRStmt_Dirty(call));
}

/* Right if the top frame is above the new one, and there is room. */
static void add_push(IRSB *block, IRExpr *sp, IRExpr *return_address)
{
	IRExpr *top = load(block, constant(&current.top));
	IRExpr *above = plus(block, compute(block, Iop_Sub64, load_height(block, top), sp), -1);
	IRExpr *room = compute(block, Iop_Sub64, load(block, constant(&current.limit)), top);
	IRExpr *next = plus(block, top, sizeof(struct frame));
	store(block, next, return_address);
	store(block, plus(block, next, offsetof(struct frame, height)), sp);
	store(block, constant(&current.top), next);
	add_helper(block, (void *)called, sp, return_address,
		   compute(block, Iop_CmpLT64S, compute(block, Iop_Or64, above, room),
			   mkIRExpr_HWord(0)));
}

/* Right if it is the top frame that returns. */
static void add_pop(IRSB *block, IRExpr *sp)
{
	IRExpr *top = load(block, constant(&current.top));
	IRExpr *expected = plus(block, load_height(block, top), RETURN_SLOT);
	store(block, constant(&current.top), plus(block, top, -(Word)sizeof(struct frame)));
	add_helper(block, (void *)returned, sp, block->next,
		   compute(block, Iop_CmpNE64, expected, sp));
}

/* An indirect jump may be longjmp(), and a hidden return may end a frame. `target` is the latter's.
 */
static void add_jump(IRSB *block, IRExpr *sp, IRExpr *target)
{
	IRExpr *height = load_height(block, load(block, constant(&current.top)));
	add_helper(block, (void *)left, sp, target ?: mkIRExpr_HWord(0),
		   compute(block, Iop_CmpLT64S, height, plus(block, sp, target && !RETURN_SLOT)));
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
	IRExpr *sp = instrument_assign(block, IRExpr_Get(layout->offset_SP, Ity_I64));
	if (!hidden && ends_in_call(block))
		add_push(block, sp, mkIRExpr_HWord(end_of(block)));
	else if (block->jumpkind == Ijk_Ret && hidden)
		add_jump(block, sp, block->next);
	else if (block->jumpkind == Ijk_Ret)
		add_pop(block, sp);
	else if (block->jumpkind == Ijk_Boring && block->next->tag != Iex_Const)
		add_jump(block, sp, NULL);
}

/* The handler shows as called by what it interrupted. Readers look up the byte before a return
 * address, hence the 1. */
static void before_signal(ThreadId id, Int number UNUSED, Bool on_signal_stack)
{
	struct stack *stack = stack_of(id);
	push(stack, VG_(get_IP)(id) + 1, height_of(stack, VG_(get_SP)(id)) - 1);
	set_limit(stack, True);
	if (on_signal_stack) {
		stack->signal_stack = VG_(thread_get_altstack_min)(id);
		stack->signal_stack_size = VG_(thread_get_altstack_size)(id);
	}
}

static void after_signal(ThreadId id, Int number UNUSED)
{
	struct stack *stack = stack_of(id);
	drop_below(stack, height_of(stack, VG_(get_SP)(id)));
	end_watched(stack, 0);
	set_limit(stack, True);
}

void calls_forget_signal_stack(ThreadId id)
{
	if (stacks && !VG_(thread_get_altstack_size)(id))
		stack_of(id)->signal_stack_size = 0;
}

void calls_reset(ThreadId id)
{
	if (!stacks)
		return;
	struct stack *stack = stack_of(id);
	*stack = (struct stack){ .top = stack->frames, .frames = stack->frames };
	resize(stack, FIRST_CAPACITY);
	*stack->frames = (struct frame){ .height = INT64_MAX };
}

SizeT calls_depth(void)
{
	return stacks ? depth_of(running()) : 0;
}

Bool calls_is_at_start(void)
{
	return depth_of(&current) &&
	       top_height(&current) == height_of(&current, VG_(get_SP)(owner));
}

void calls_watch_frame(void)
{
	current.watched = depth_of(&current);
	current.top->height = ~(Word)top_height(&current);
}

static SizeT list_frames(SizeT depth, uint64_t *callers, SizeT most)
{
	const struct frame *frames = running()->frames;
	SizeT count = 0;
	for (; count < depth && count < most; count++)
		callers[count] = frames[depth - count].return_address;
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
	calls_reset(MAIN_THREAD);
	VG_(track_pre_deliver_signal)(before_signal);
	VG_(track_post_deliver_signal)(after_signal);
}
