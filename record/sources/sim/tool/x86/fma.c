/* Runs x86's fused multiply-add instructions on the host's own.
 *
 * VEX spells one as a call for each lane, which Valgrind 3.19 answers in software, and gets the
 * sign of some zeros and NaNs wrong. Here it becomes a load, if it has a memory operand, and one
 * call that executes the same instruction on the guest's registers. */
#include "record/sources/sim/tool/tool.h"

#if defined(VGA_amd64)
#include <cpuid.h>
#include <pub_tool_guest.h>

#define GUEST(name) offsetof(VexGuestArchState, guest_##name)

/* Half of a register. The generated code writes registers by halves, and a wider read would have to
 * wait until both had reached the cache. */
typedef ULong half __attribute__((vector_size(16)));

/* The operands, in Intel's order, are offsets into the guest's state. */
typedef void helper(UChar *state, HWord first, HWord second, HWord third, HWord wide);

/* The generated code always rounds to nearest, whatever the guest has chosen. */
static void set_rounding(ULong mode)
{
	enum { MASK_EXCEPTIONS = 0x1f80, ROUNDING_SHIFT = 13 };
	UInt control = MASK_EXCEPTIONS | mode << ROUNDING_SHIFT;
	__asm__ volatile("ldmxcsr %0" : : "m"(control));
}

#define EXECUTE(name, i)                                      \
	__asm__ volatile(#name " %2, %1, %0"                  \
			 : "+x"(((half *)(state + first))[i]) \
			 : "x"(((half *)(state + second))[i]), "m"(((half *)(state + third))[i]))

#define DEFINE(opcode, doubles, name)                                                      \
	static void name(UChar *state, HWord first, HWord second, HWord third, HWord wide) \
	{                                                                                  \
		ULong rounding = ((VexGuestArchState *)state)->guest_SSEROUND;             \
		if (UNLIKELY(rounding != Irrm_NEAREST))                                    \
			set_rounding(rounding);                                            \
		EXECUTE(name, 0);                                                          \
		if (wide)                                                                  \
			EXECUTE(name, 1);                                                  \
		else                                                                       \
			((half *)(state + first))[1] = (half){ 0 };                        \
		if (UNLIKELY(rounding != Irrm_NEAREST))                                    \
			set_rounding(Irrm_NEAREST);                                        \
	}

/* clang-format off */
#define IN_ORDERS(X, opcode, doubles, stem, type) \
	X(opcode, doubles, stem##132##type) \
	X((opcode) + 0x10, doubles, stem##213##type) \
	X((opcode) + 0x20, doubles, stem##231##type)
#define PACKED(X, opcode, stem) IN_ORDERS(X, opcode, 0, stem, ps) IN_ORDERS(X, opcode, 1, stem, pd)
#define PACKED_AND_SCALAR(X, opcode, stem) PACKED(X, opcode, stem) \
	IN_ORDERS(X, (opcode) + 1, 0, stem, ss) IN_ORDERS(X, (opcode) + 1, 1, stem, sd)
#define INSTRUCTIONS(X) \
	PACKED(X, 0x96, vfmaddsub) PACKED(X, 0x97, vfmsubadd) \
	PACKED_AND_SCALAR(X, 0x98, vfmadd) PACKED_AND_SCALAR(X, 0x9a, vfmsub) \
	PACKED_AND_SCALAR(X, 0x9c, vfnmadd) PACKED_AND_SCALAR(X, 0x9e, vfnmsub)
/* clang-format on */

INSTRUCTIONS(DEFINE)

#define ROW(opcode, doubles, name) [opcode][doubles] = (name),
static helper *const helpers[256][2] = { INSTRUCTIONS(ROW) };

struct fma {
	helper *helper;
	Int operands[3]; /* as the helper takes them */
	Bool wide;
	IRType loaded; /* Ity_INVALID if the third operand is a register */
};

/* Valgrind also runs these instructions on a CPU that lacks them. */
static Bool host_has_fma(void)
{
	static UInt features;
	UInt eax, ebx, edx;
	if (!features)
		__cpuid(1, eax, ebx, features, edx);
	return (features & bit_FMA) != 0;
}

static Int vector_register(UInt number)
{
	return (Int)(GUEST(YMM0) + number * sizeof(U256));
}

/* The bytes are C4, ~R ~X ~B and the map 0F38, W ~vvvv L and the prefix 66, opcode, ModRM. */
static Bool decode(const IRStmt *mark, struct fma *fma)
{
	const UChar *end = (const UChar *)mark->Ist.IMark.addr + mark->Ist.IMark.len;
	const UChar *at = opcodes_skip_prefixes((const UChar *)mark->Ist.IMark.addr, end);
	if (end - at < 5 || at[0] != 0xc4 || (at[1] & 0x1f) != 2 || (at[2] & 3) != 1)
		return False;
	UChar opcode = at[3], modrm = at[4];
	Bool doubles = at[2] >> 7, scalar = (opcode & 9) == 9;
	*fma = (struct fma){
		.helper = helpers[opcode][doubles],
		.operands = { vector_register((at[1] & 0x80 ? 0 : 8) | (modrm >> 3 & 7)),
			      vector_register(~at[2] >> 3 & 15),
			      vector_register((at[1] & 0x20 ? 0 : 8) | (modrm & 7)) },
		.wide = !scalar && at[2] & 4,
		.loaded = Ity_INVALID,
	};
	if (modrm >> 6 != 3) {
		fma->operands[2] = GUEST(YMM16); /* VEX's scratch register */
		fma->loaded =
			scalar ? (doubles ? Ity_I64 : Ity_I32) : (fma->wide ? Ity_V256 : Ity_V128);
	}
	return fma->helper && host_has_fma();
}

static void add_effect(IRDirty *call, IREffect effect, Int offset, Int size)
{
	call->fxState[call->nFxState++] =
		(__typeof__(*call->fxState)){ .fx = effect, .offset = offset, .size = size };
}

static void add_call(IRSB *out, const struct fma *fma)
{
	const Int *operands = fma->operands;
	IRExpr **args = mkIRExprVec_5(IRExpr_GSPTR(), mkIRExpr_HWord(operands[0]),
				      mkIRExpr_HWord(operands[1]), mkIRExpr_HWord(operands[2]),
				      mkIRExpr_HWord(fma->wide));
	IRDirty *call = unsafeIRDirty_0_N(0, "fma", fma->helper, args);
	for (Int i = 0; i < 3; i++)
		add_effect(call, i ? Ifx_Read : Ifx_Modify, operands[i], sizeof(U256));
	add_effect(call, Ifx_Read, GUEST(SSEROUND), sizeof(ULong));
	addStmtToIRSB(out, IRStmt_Dirty(call));
}

static Bool defines_word(const IRSB *in, const IRStmt *statement)
{
	return statement->tag == Ist_WrTmp &&
	       typeOfIRTemp(in->tyenv, statement->Ist.WrTmp.tmp) == Ity_I64;
}

static Bool ends_instruction(const IRStmt *statement)
{
	return statement->tag == Ist_Put && statement->Ist.Put.offset == GUEST(RIP);
}

/* VEX works out the address first, and sets the instruction pointer last. What lies between is
 * replaced. Returns the statement that follows it. */
static IRStmt **replace(IRSB *out, IRStmt **next, IRStmt **end, const struct fma *fma)
{
	if (fma->loaded != Ity_INVALID) {
		tl_assert(defines_word(out, *next));
		while (defines_word(out, *next))
			addStmtToIRSB(out, *next++);
		IRExpr *addr = IRExpr_RdTmp(next[-1]->Ist.WrTmp.tmp);
		addStmtToIRSB(
			out, IRStmt_Put(fma->operands[2], IRExpr_Load(Iend_LE, fma->loaded, addr)));
	}
	add_call(out, fma);
	while (next < end && !ends_instruction(*next))
		next++;
	tl_assert(next < end);
	return next;
}

IRSB *fma_use_host(IRSB *block)
{
	IRStmt **next = block->stmts, **end = next + block->stmts_used;
	/* No instruction gets more statements than it had, so they are rewritten in place. */
	block->stmts_used = 0;
	while (next < end) {
		IRStmt *statement = *next++;
		struct fma fma;
		addStmtToIRSB(block, statement);
		if (statement->tag == Ist_IMark && decode(statement, &fma))
			next = replace(block, next, end, &fma);
	}
	return block;
}
#else
IRSB *fma_use_host(IRSB *block)
{
	return block;
}
#endif
