/* What VEX does not tell of an instruction, read from its bytes. */
#include "record/sources/sim/tool/tool.h"

#if defined(VGA_amd64)
static Bool is_prefix(UChar byte)
{
	static const HChar legacy[] = "\x26\x2e\x36\x3e\x64\x65\x66\x67\xf0\xf2\xf3";
	return (byte & 0xf0) == 0x40 || (byte && VG_(strchr)(legacy, (HChar)byte));
}

const UChar *opcodes_skip_prefixes(const UChar *at, const UChar *end)
{
	while (at < end && is_prefix(*at))
		at++;
	return at;
}

/* Of the opcodes that follow 0F, with their ModRM byte. */
static enum opcode two_byte_opcode(UChar opcode, UChar modrm)
{
	Bool in_memory = modrm >> 6 != 3;
	UInt variant = modrm >> 3 & 7;
	if (in_memory && ((opcode == 0x18 && variant < 4) || (opcode == 0x0d && variant < 2)))
		return OPCODE_PREFETCH;
	return opcode == 0x2b || opcode == 0xe7 || opcode == 0xc3 ? OPCODE_NON_TEMPORAL_STORE
								  : OPCODE_PLAIN;
}

enum opcode opcodes_at(Addr ip, UInt length)
{
	const UChar *at = (const UChar *)ip, *end = at + length;
	Bool repeated = False;
	for (; at < end && is_prefix(*at); at++)
		repeated |= *at == 0xf3;
	if (end - at == 1)
		return repeated && (*at >> 1 == 0xa4 >> 1 || *at >> 1 == 0xaa >> 1)
			       ? OPCODE_REPEATED_STRING
			       : OPCODE_PLAIN;
	/* The escape byte, or a VEX prefix of two or three bytes that stands for it. */
	Int escape = end - at < 3			  ? 0
		     : *at == 0x0f			  ? 1
		     : *at == 0xc5			  ? 2
		     : *at == 0xc4 && (at[1] & 0x1f) == 1 ? 3
							  : 0;
	return escape && end - at > escape + 1 ? two_byte_opcode(at[escape], at[escape + 1])
					       : OPCODE_PLAIN;
}
#elif defined(VGA_arm64)
enum opcode opcodes_at(Addr ip, UInt length)
{
	UInt code = length ? *(const UInt *)ip : 0;
	/* The class "load/store exclusive" of the A64 encoding, but for CASP, which lies within. */
	if ((code & 0x3f800000) == 0x08000000 && (code & 0x80200000) != 0x00200000)
		return code >> 22 & 1 ? OPCODE_LOAD_LINKED : OPCODE_STORE_CONDITIONAL;
	/* PRFM with an unsigned offset, an unscaled one, or a register. */
	if ((code & 0xffc00000) == 0xf9800000 || (code & 0xffe00c00) == 0xf8800000 ||
	    (code & 0xffe00c00) == 0xf8a00800)
		return OPCODE_PREFETCH;
	return (code & 0x3bc00000) == 0x28000000 ? OPCODE_NON_TEMPORAL_STORE : OPCODE_PLAIN;
}
#else
enum opcode opcodes_at(Addr ip UNUSED, UInt length UNUSED)
{
	return OPCODE_PLAIN;
}
#endif

static const HChar prefetch_name[] = "prefetch";

/* VEX works out a prefetch's address last, and then does nothing with it. */
IRSB *opcodes_keep_prefetches(IRSB *in)
{
	Bool prefetches = False;
	for (Int i = 0; i < in->stmts_used; i++) {
		const IRStmt *statement = in->stmts[i];
		if (statement->tag == Ist_IMark)
			prefetches = opcodes_at(statement->Ist.IMark.addr,
						statement->Ist.IMark.len) == OPCODE_PREFETCH;
		if (!prefetches || statement->tag != Ist_WrTmp ||
		    (i + 1 < in->stmts_used && in->stmts[i + 1]->tag == Ist_WrTmp) ||
		    typeOfIRTemp(in->tyenv, statement->Ist.WrTmp.tmp) != Ity_I64)
			continue;
		IRExpr **args = mkIRExprVec_1(IRExpr_RdTmp(statement->Ist.WrTmp.tmp));
		addStmtToIRSB(in, IRStmt_NoOp());
		VG_(memmove)
		(&in->stmts[i + 2], &in->stmts[i + 1], (in->stmts_used - i - 2) * sizeof(IRStmt *));
		in->stmts[++i] = IRStmt_Dirty(
			unsafeIRDirty_0_N(0, prefetch_name, (void *)prefetch_name, args));
	}
	return in;
}

IRExpr *opcodes_prefetched(const IRStmt *statement)
{
	const IRDirty *call = statement->tag == Ist_Dirty ? statement->Ist.Dirty.details : NULL;
	return call && call->cee->name == prefetch_name ? call->args[0] : NULL;
}
