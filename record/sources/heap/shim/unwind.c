/* Finds the callers from the unwind tables, so it needs no frame pointers.
 *
 * libgcc's unwinder interprets a function's table at every step. On x86-64 nearly every step comes
 * down to two offsets, which are looked up once for each return address and kept. A stack with any
 * other kind of frame, such as a signal's, is left to libgcc. */
#include <stdatomic.h>
#include <unwind.h>

#include "record/sources/heap/shim/shim.h"

struct walk {
	uint64_t *frames;
	unsigned depth;
};

static struct code_range own_code;

void unwind_start(void)
{
	own_code = code_range_around((uintptr_t)unwind_start);
}

/* False once no more are wanted. */
static bool add_frame(struct walk *walk, uintptr_t ip)
{
	if (ip && !code_range_has(own_code, ip))
		walk->frames[walk->depth++] = ip;
	return ip && walk->depth < HEAP_STACK_DEPTH;
}

#if defined(__x86_64__) && defined(__LP64__)

enum { DWARF_RBP = 6, DWARF_RSP = 7, DWARF_RETURN = 16, DWARF_COLUMNS = 18 };
enum { NOT_SAVED, SAVED_AT_OFFSET };

/* libgcc's interface for reading one row of a table. It has been frozen since GCC 3. */
struct frame_state {
	void *cfa, *eh_ptr;
	long cfa_offset, args_size;
	long offsets[DWARF_COLUMNS];
	unsigned short cfa_register, return_column;
	char saved[DWARF_COLUMNS];
};
struct frame_state *__frame_state_for(void *ip, struct frame_state *state);

enum step_kind { STEP_UNKNOWN, STEP_FROM_RSP, STEP_FROM_RBP, STEP_LAST };
enum { INDEX_BITS = 12, TAG_BITS = 35, FRAME_BITS = 19, RBP_BITS = 8 };

/* One word, so that threads can share it without a lock. */
union step {
	struct {
		uint64_t tag : TAG_BITS; /* the bits of the address above the index */
		uint64_t kind : 2;
		uint64_t frame_words : FRAME_BITS; /* from the register up to the caller's rsp */
		uint64_t rbp_words : RBP_BITS;	   /* from there down to the saved rbp; or 0 */
	};
	uint64_t word;
};

/* Two ways, since among a server's few dozen busy calls two often have the same index. */
static _Atomic uint64_t steps[1 << INDEX_BITS][2];

static bool fits_in_words(long bytes, unsigned bits)
{
	return bytes > 0 && bytes % 8 == 0 && bytes / 8 < 1L << bits;
}

static union step read_step(uintptr_t ip)
{
	union step step = { .tag = ip >> INDEX_BITS };
	struct frame_state row = { 0 };
	if (!__frame_state_for((void *)(ip - 1), &row))
		return step;
	bool rbp_saved = row.saved[DWARF_RBP] != NOT_SAVED;
	if (row.saved[DWARF_RETURN] != SAVED_AT_OFFSET || row.offsets[DWARF_RETURN] != -8) {
		/* _start and clone() mark the return address as undefined. */
		step.kind = row.offsets[DWARF_RETURN] ? STEP_UNKNOWN : STEP_LAST;
		return step;
	}
	if ((row.cfa_register != DWARF_RSP && row.cfa_register != DWARF_RBP) ||
	    row.saved[DWARF_RSP] != NOT_SAVED || !fits_in_words(row.cfa_offset, FRAME_BITS) ||
	    (rbp_saved && (row.saved[DWARF_RBP] != SAVED_AT_OFFSET ||
			   !fits_in_words(-row.offsets[DWARF_RBP], RBP_BITS))))
		return step;
	step.kind = row.cfa_register == DWARF_RSP ? STEP_FROM_RSP : STEP_FROM_RBP;
	step.frame_words = row.cfa_offset / 8;
	step.rbp_words = rbp_saved ? -row.offsets[DWARF_RBP] / 8 : 0;
	return step;
}

static union step step_at(uintptr_t ip)
{
	_Atomic uint64_t *kept =
		steps[ip % (1 << INDEX_BITS) ^ (ip >> INDEX_BITS) % (1 << INDEX_BITS)];
	union step newer = { .word = atomic_load_explicit(&kept[0], memory_order_relaxed) };
	if (newer.tag == ip >> INDEX_BITS)
		return newer;
	union step step = { .word = atomic_load_explicit(&kept[1], memory_order_relaxed) };
	if (step.tag != ip >> INDEX_BITS) {
		step = read_step(ip);
		atomic_store_explicit(&kept[1], newer.word, memory_order_relaxed);
		atomic_store_explicit(&kept[0], step.word, memory_order_relaxed);
	}
	return step;
}

static __attribute__((noinline)) bool walk_quickly(struct walk *walk)
{
	/* Asking for it gives this function a frame: the caller's rbp, then the return address. */
	const uintptr_t *frame = __builtin_frame_address(0);
	const uintptr_t *rbp = (const uintptr_t *)frame[0], *rsp = frame + 2;
	while (add_frame(walk, rsp[-1])) {
		union step step = step_at(rsp[-1]);
		if (step.kind == STEP_UNKNOWN || step.kind == STEP_LAST)
			return step.kind == STEP_LAST;
		rsp = (step.kind == STEP_FROM_RSP ? rsp : rbp) + step.frame_words;
		if (step.rbp_words)
			rbp = (const uintptr_t *)*(rsp - step.rbp_words);
	}
	return true;
}

void unwind_forget(void)
{
	for (size_t i = 0; i < 2 << INDEX_BITS; i++)
		atomic_store_explicit(&steps[i / 2][i % 2], 0, memory_order_relaxed);
}

#else

static bool walk_quickly(struct walk *walk)
{
	(void)walk;
	return false;
}

void unwind_forget(void)
{
}

#endif

static _Unwind_Reason_Code visit(struct _Unwind_Context *context, void *walk)
{
	return add_frame(walk, _Unwind_GetIP(context)) ? _URC_NO_REASON : _URC_END_OF_STACK;
}

unsigned unwind(uint64_t frames[HEAP_STACK_DEPTH])
{
	struct walk walk = { .frames = frames };
	if (!walk_quickly(&walk)) {
		walk.depth = 0;
		_Unwind_Backtrace(visit, &walk);
	}
	return walk.depth;
}
