/* Gives each indirect jump and return on x86-64 a copy of the dispatcher's first look-up.
 *
 * The core sends them all through one jump of its own, which the host cannot predict. A jump of
 * each block's own mostly has one target. A miss still goes to the core. */
#include "record/sources/sim/tool/tool.h"

#if defined(VGA_amd64)
#include "record/sources/sim/tool/stand_in.h"

/* `host` is a number or a pointer, by the release. */
Int emit_AMD64Instr(Bool *counts, UChar *code, Int room, const void *instruction, Bool is_64,
		    UWord host, const void *chain_slowly, const void *chain_fast,
		    const void *dispatcher, const void *assisted);

AMD64_STAND_IN(emit_AMD64Instr, emit);
VEX_ORIGINAL(emit_AMD64Instr, vex_emit);

/* movabs $target, %r11; jmp *%r11 */
enum { JUMP_SIZE = 13, ADDRESS_AT = 2 };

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

/* VEX stores the target's register in the guest's state, and then jumps to the dispatcher. */
static Bool is_indirect_jump(const UChar *code, Int size, const void *dispatcher)
{
	const UChar *jump = code + size - JUMP_SIZE;
	return size > JUMP_SIZE + 2 && (code[0] & ~4) == 0x48 && code[1] == 0x89 &&
	       jump[0] == 0x49 && jump[1] == 0xbb &&
	       VG_(memcmp)(jump + ADDRESS_AT, &dispatcher, sizeof(dispatcher)) == 0;
}

Int emit(Bool *counts, UChar *code, Int room, const void *instruction, Bool is_64, UWord host,
	 const void *chain_slowly, const void *chain_fast, const void *dispatcher,
	 const void *assisted)
{
	enum { TABLE_AT = 21 };
	Int size = vex_emit(counts, code, room, instruction, is_64, host, chain_slowly, chain_fast,
			    dispatcher, assisted);
	if (!is_indirect_jump(code, size, dispatcher))
		return size;
	/* No register but %rbp is live here. */
	// clang-format off
	const UChar look_up[] = {
		code[0], 0x89, 0xc0 | (code[2] & 0x38), /* mov target, %rax */
		0x89, 0xc1,				/* mov %eax, %ecx */
		0xc1, 0xe9, 13,				/* shr $13, %ecx */
		0x31, 0xc1,				/* xor %eax, %ecx */
		0x81, 0xe1, 0xff, 0x1f, 0, 0,		/* and $0x1fff, %ecx */
		0xc1, 0xe1, 6,				/* shl $6, %ecx */
		0x48, 0xba, 0, 0, 0, 0, 0, 0, 0, 0,	/* movabs $table, %rdx */
		0x48, 0x39, 0x04, 0x0a,			/* cmp %rax, (%rdx,%rcx) */
		0x75, 4,				/* jne over the next */
		0xff, 0x64, 0x0a, 8,			/* jmp *8(%rdx,%rcx) */
	};
	// clang-format on
	Addr table = find_table(dispatcher);
	if (!table || size + (Int)sizeof(look_up) > room)
		return size;
	UChar *jump = code + size - JUMP_SIZE;
	VG_(memmove)(jump + sizeof(look_up), jump, JUMP_SIZE);
	VG_(memcpy)(jump, look_up, sizeof(look_up));
	VG_(memcpy)(jump + TABLE_AT, &table, sizeof(table));
	return size + sizeof(look_up);
}
#endif
