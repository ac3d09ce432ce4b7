/* Lays out the jumps of translated x86-64 code so that the host takes few, and can predict them.
 *
 * VEX jumps over each thing that is seldom done: the end of a time slice, a guarded call, a side
 * exit. Here those move to stubs after the block. An exit leads to its stub until the core chains
 * that to a translation, and from then on straight there. So it cannot store its target in the
 * guest's state, and each block stores its own address instead.
 *
 * The core sends all indirect jumps and returns through one jump of its own. Here each has a copy
 * of the dispatcher's first look-up, and only a miss goes to the core.
 *
 * Instructions are known by the bytes that VEX emits. Any others stay as they are. */
#include "record/sources/sim/tool/tool.h"

#if defined(VGA_amd64)
#include <pub_tool_guest.h>

#include "record/sources/sim/tool/stand_in.h"

/* `host` is a number or a pointer, by the release. */
Int emit_AMD64Instr(Bool *counts, UChar *code, Int room, const void *instruction, Bool is_64,
		    UWord host, const void *chain_slowly, const void *chain_fast,
		    const void *dispatcher, const void *assisted);

AMD64_STAND_IN(emit_AMD64Instr, emit);
VEX_ORIGINAL(emit_AMD64Instr, vex_emit);
AMD64_STAND_IN(LibVEX_evCheckSzB, size_of_check);
AMD64_STAND_IN(LibVEX_Translate, translate_with_stubs);
VEX_ORIGINAL(LibVEX_Translate, vex_translate);
AMD64_STAND_IN(LibVEX_Chain, chain);
VEX_ORIGINAL(LibVEX_Chain, vex_chain);
AMD64_STAND_IN(LibVEX_UnChain, unchain);
VEX_ORIGINAL(LibVEX_UnChain, vex_unchain);

/* movabs $target, %r11; and then jmp *%r11, or call *%r11 */
enum { FAR_SIZE = 13, ADDRESS_AT = 2, FAR_JUMP = 0xe3, FAR_CALL = 0xd3 };
enum { JUMP = 0xe9, SHORT_BRANCH = 0x70, BRANCH = 0x80, ALWAYS = -1, IF_NEGATIVE = 8 };
enum { CHECK_SIZE = 9, MOST_STUBS = 512, LONGEST_STUB = 40 };

/* It follows the call in an exit's stub, which never returns. Both count back from that call. */
struct trailer {
	Int to_jump_end, to_stub;
};

static struct stub {
	Int jump_end; /* in the block, of the jump that leads here */
	enum { STUB_CHECK, STUB_CALL, STUB_EXIT } kind;
	Int size;
	UChar code[LONGEST_STUB];
} stubs[MOST_STUBS];
static Int stub_count, emitted;
static Addr block_address;

static UChar *put(UChar *at, const void *bytes, SizeT size)
{
	return (UChar *)VG_(memcpy)(at, bytes, size) + size;
}

#define PUT_BYTES(at, ...) put(at, (UChar[]){ __VA_ARGS__ }, sizeof((UChar[]){ __VA_ARGS__ }))

static UChar *put_int(UChar *at, Int value)
{
	return put(at, &value, sizeof(value));
}

/* Leaves the jump that ends there as it is if it cannot reach. */
static void aim(UChar *jump_end, const UChar *target)
{
	Long distance = target - jump_end;
	if (distance == (Int)distance)
		put_int(jump_end - sizeof(Int), (Int)distance);
}

static UChar *put_block_address(UChar *at)
{
	const Int place = offsetof(VexGuestArchState, guest_RIP);
	if (block_address <= INT32_MAX) /* movq $address, place(%rbp) */
		return put_int(put_int(PUT_BYTES(at, 0x48, 0xc7, 0x85), place), (Int)block_address);
	at = put(PUT_BYTES(at, 0x49, 0xbb), &block_address, sizeof(block_address));
	return put_int(PUT_BYTES(at, 0x4c, 0x89, 0x9d), place); /* mov %r11, place(%rbp) */
}

/* Writes the jump to the stub at `at`, within the instruction `code`, and returns its end. */
static UChar *add_stub(const UChar *code, UChar *at, Int condition, struct stub stub)
{
	at = condition == ALWAYS ? PUT_BYTES(at, JUMP) : PUT_BYTES(at, 0x0f, BRANCH | condition);
	at = put_int(at, 0);
	stub.jump_end = emitted + (Int)(at - code);
	stubs[stub_count++] = stub;
	return at;
}

/* A jump forwards enters a block this far in. */
Int size_of_check(VexArch arch UNUSED)
{
	return CHECK_SIZE;
}

/* In place of a block's first instruction, which counts it off the time slice. */
static Int write_check(UChar *code)
{
	struct stub stub = { .kind = STUB_CHECK };
	UChar *end = PUT_BYTES(put_block_address(stub.code), 0xff, 0x65, /* jmp *failed(%rbp) */
			       offsetof(VexGuestArchState, host_EvC_FAILADDR));
	stub.size = (Int)(end - stub.code);
	end = PUT_BYTES(code, 0xff, 0x4d, offsetof(VexGuestArchState, host_EvC_COUNTER)); /* decl */
	return (Int)(put_block_address(add_stub(code, end, IF_NEGATIVE, stub)) - code);
}

static Bool ends_with(const UChar *code, Int size, UChar how)
{
	return size > 3 && code[size - 3] == 0x41 && code[size - 2] == 0xff &&
	       code[size - 1] == how;
}

static Bool leads_to(const UChar *code, Int size, UChar how, const void *target)
{
	if (size <= FAR_SIZE || !ends_with(code, size, how))
		return False;
	const UChar *far = code + size - FAR_SIZE;
	return far[0] == 0x49 && far[1] == 0xbb &&
	       VG_(memcmp)(far + ADDRESS_AT, &target, sizeof(target)) == 0;
}

/* Whether it begins with a branch over the rest. */
static Bool is_guarded(const UChar *code, Int size)
{
	return size > 2 && (code[0] & 0xf0) == SHORT_BRANCH && code[1] == size - 2;
}

static Int move_to_stub(UChar *code, Int size, struct stub stub)
{
	Int guard = is_guarded(code, size) ? 2 : 0;
	stub.size = size - guard;
	tl_assert(stub.size <= LONGEST_STUB && stub_count < MOST_STUBS);
	put(stub.code, code + guard, stub.size);
	return (Int)(add_stub(code, code, guard ? (code[0] & 0x0f) ^ 1 : ALWAYS, stub) - code);
}

/* The core's table of translations; 0 unless the dispatcher uses it in the way known here. */
static Addr find_table(const UChar *dispatcher)
{
	enum { NEAR = 64 };
	/* After movabs $table, %r10: lea (%r10,%r9), %r9; cmp %rax, (%r9); jne; jmp *8(%r9) */
	static const UChar use[] = { 0x4f, 0x8d, 0x0c, 0x0a, 0x49, 0x39, 0x01,
				     0x75, 0x06, 0x41, 0xff, 0x61, 0x08 };
	Addr table = 0;
	for (const UChar *at = dispatcher; at < dispatcher + NEAR; at++)
		if (at[0] == 0x49 && at[1] == 0xba && VG_(memcmp)(at + 10, use, sizeof(use)) == 0)
			VG_(memcpy)(&table, at + ADDRESS_AT, sizeof(table));
	return table;
}

/* Of the address in %rax. It goes on if it misses. VEX keeps nothing in these registers. */
static UChar *put_look_up(UChar *at, Addr table)
{
	at = PUT_BYTES(at, 0x89, 0xc1, 0xc1, 0xe9, 13);	 /* mov %eax, %ecx; shr $13, %ecx */
	at = PUT_BYTES(at, 0x31, 0xc1);			 /* xor %eax, %ecx */
	at = put_int(PUT_BYTES(at, 0x81, 0xe1), 0x1fff); /* and $0x1fff, %ecx */
	at = PUT_BYTES(at, 0xc1, 0xe1, 6);		 /* shl $6, %ecx */
	at = put(PUT_BYTES(at, 0x48, 0xba), &table, sizeof(table)); /* movabs $table, %rdx */
	at = PUT_BYTES(at, 0x48, 0x39, 0x04, 0x0a, 0x75, 4);	    /* cmp %rax, (%rdx,%rcx); jne */
	return PUT_BYTES(at, 0xff, 0x64, 0x0a, 8);		    /* jmp *8(%rdx,%rcx) */
}

/* VEX's instruction stores the target's register in the guest's state, and then jumps. */
static Int add_look_up(UChar *code, Int size, Int room, const void *dispatcher)
{
	static Addr table;
	table = table ?: find_table(dispatcher);
	if (!table || (code[0] & ~4) != 0x48 || code[1] != 0x89)
		return size;
	UChar look_up[64];
	UChar *at =
		PUT_BYTES(look_up, code[0], 0x89, 0xc0 | (code[2] & 0x38)); /* mov target, %rax */
	Int more = (Int)(put_look_up(at, table) - look_up);
	if (size + more > room)
		return size;
	VG_(memmove)(code + more, code, size);
	put(code, look_up, more);
	return size + more;
}

Int emit(Bool *counts, UChar *code, Int room, const void *instruction, Bool is_64, UWord host,
	 const void *chain_slowly, const void *chain_fast, const void *dispatcher,
	 const void *assisted)
{
	Int size = vex_emit(counts, code, room, instruction, is_64, host, chain_slowly, chain_fast,
			    dispatcher, assisted);
	if (!emitted)
		size = write_check(code);
	else if (leads_to(code, size, FAR_CALL, chain_slowly) ||
		 leads_to(code, size, FAR_CALL, chain_fast))
		size = move_to_stub(code, size, (struct stub){ .kind = STUB_EXIT });
	else if (leads_to(code, size, FAR_JUMP, dispatcher))
		size = add_look_up(code, size, room, dispatcher);
	/* Half of the stubs are kept for exits, since chain() counts on each having one. */
	else if (is_guarded(code, size) && ends_with(code, size, FAR_CALL) &&
		 size <= LONGEST_STUB && stub_count < MOST_STUBS / 2)
		size = move_to_stub(code, size, (struct stub){ .kind = STUB_CALL });
	emitted += size;
	return size;
}

static UChar *write_stub(UChar *block, UChar *start, const struct stub *stub)
{
	UChar *jump_end = block + stub->jump_end, *end = put(start, stub->code, stub->size);
	aim(jump_end, start);
	if (stub->kind == STUB_CALL) {
		end = put_int(PUT_BYTES(end, JUMP), 0);
		aim(end, jump_end);
	} else if (stub->kind == STUB_EXIT) {
		const UChar *call = end - FAR_SIZE;
		struct trailer trailer = { (Int)(call - jump_end), (Int)(call - start) };
		end = put(end, &trailer, sizeof(trailer));
	}
	return end;
}

VexTranslateResult translate_with_stubs(VexTranslateArgs *args)
{
	/* Where the core redirects a function, the guest knows it by its first address. */
	block_address = ((const VgCallbackClosure *)args->callback_opaque)->nraddr;
	stub_count = emitted = 0;
	VexTranslateResult result = vex_translate(args);
	if (result.status != VexTransOK)
		return result;
	tl_assert(emitted == *args->host_bytes_used);
	tl_assert(emitted + stub_count * (LONGEST_STUB + (Int)sizeof(struct trailer)) <=
		  args->host_bytes_size);
	UChar *end = args->host_bytes + emitted;
	for (Int i = stub_count; i--;)
		end = write_stub(args->host_bytes, end, &stubs[i]);
	*args->host_bytes_used = (Int)(end - args->host_bytes);
	return result;
}

static struct trailer trailer_of(const UChar *call)
{
	struct trailer trailer;
	VG_(memcpy)(&trailer, call + FAR_SIZE, sizeof(trailer));
	return trailer;
}

/* x86 needs no flushing of changed code. */
VexInvalRange chain(VexArch arch, VexEndness order, void *call, const void *chainer,
		    const void *target)
{
	aim((UChar *)call - trailer_of(call).to_jump_end, target);
	return vex_chain(arch, order, call, chainer, target);
}

VexInvalRange unchain(VexArch arch, VexEndness order, void *call, const void *target,
		      const void *chainer)
{
	struct trailer trailer = trailer_of(call);
	aim((UChar *)call - trailer.to_jump_end, (UChar *)call - trailer.to_stub);
	return vex_unchain(arch, order, call, target, chainer);
}
#endif
