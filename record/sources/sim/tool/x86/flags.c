/* Drops the stores with which a block of x86-64 code leaves flags that nothing will read.
 *
 * VEX takes four stores to keep the flags, and nearly every block ends with them, since it does not
 * know what follows. Mostly that is a few moves and then an instruction that sets them all anew.
 * This looks ahead for that. It knows only common instructions: any other may read the flags. */
#include "record/sources/sim/tool/tool.h"

#if defined(VGA_amd64)
#include <pub_tool_guest.h>

#define AT(name) offsetof(VexGuestArchState, guest_##name)

enum { MOST_AHEAD = 16, LONGEST_READ = 16 };
enum { REX = 0x40, REX_WIDE = 8, ESCAPE = 0x0f, OPERAND_SIZE = 0x66, REPEAT = 0xf3 };

enum effect { MAY_READ, IGNORES, SETS_ALL, JUMPS };

struct instruction {
	enum effect effect;
	UInt operands; /* bytes after the opcode */
};

/* The bytes of the operand that begins with a ModRM byte. */
static UInt operand_size(const UChar *at)
{
	UInt mode = at[0] >> 6, has_index = (at[0] & 7) == 4, base = at[has_index] & 7;
	if (mode == 3)
		return 1;
	return 1 + has_index + (mode == 1 ? 1 : mode == 2 || base == 5 ? 4 : 0);
}

/* Of the eight that are numbered from add to cmp, adc and sbb read the carry. */
static enum effect arithmetic(UInt number)
{
	return number == 2 || number == 3 ? MAY_READ : SETS_ALL;
}

static struct instruction decode_escaped(const UChar *at)
{
	switch (at[0]) {
	case 0x10 ... 0x17: /* moves of vectors */
	case 0x28 ... 0x29:
	case 0x6e ... 0x6f:
	case 0x7e ... 0x7f:
	case 0xd6:
	case 0x1e ... 0x1f: /* endbr64, nop */
	case 0x57:	    /* xorps */
	case 0xef:	    /* pxor */
	case 0xaf:	    /* imul */
	case 0xb6 ... 0xb7: /* movzx */
	case 0xbe ... 0xbf: /* movsx */
		return (struct instruction){ IGNORES, 1 + operand_size(at + 1) };
	default:
		return (struct instruction){ .effect = MAY_READ };
	}
}

/* `immediate` is the size of a full one. The length is left out where the search ends. */
static struct instruction decode(const UChar *at, UInt immediate, Bool is_wide)
{
	UInt number = at[1] >> 3 & 7, operand = operand_size(at + 1);
	switch (at[0]) {
	case 0x00 ... 0x0e:
	case 0x10 ... 0x3f:
		return (struct instruction){ .effect = (at[0] & 7) < 6 ? arithmetic(at[0] >> 3)
								       : MAY_READ };
	case ESCAPE:
		return decode_escaped(at + 1);
	case 0x80 ... 0x81:
	case 0x83:
		return (struct instruction){ .effect = arithmetic(number) };
	case 0x84 ... 0x85: /* test */
	case 0xa8 ... 0xa9:
		return (struct instruction){ .effect = SETS_ALL };
	case 0xf6 ... 0xf7: /* test, neg */
		return (struct instruction){ .effect = number == 0 || number == 3 ? SETS_ALL
										  : MAY_READ };
	case 0x50 ... 0x5f: /* push, pop */
	case 0x90:	    /* nop */
	case 0x98 ... 0x99: /* cltq, cqto */
		return (struct instruction){ .effect = IGNORES };
	case 0x63: /* movslq */
	case 0x88 ... 0x8b:
	case 0x8d: /* lea */
		return (struct instruction){ IGNORES, operand };
	case 0xb8 ... 0xbf: /* moves of constants */
		return (struct instruction){ IGNORES, is_wide ? 8 : immediate };
	case 0xc6 ... 0xc7:
		return (struct instruction){ number ? MAY_READ : IGNORES,
					     operand + (at[0] & 1 ? immediate : 1) };
	case 0xc1: /* shifts, but not rotations */
		return (struct instruction){ number < 4 ? MAY_READ : IGNORES, operand + 1 };
	case 0xff: /* inc, dec */
		return (struct instruction){ number < 2 ? IGNORES : MAY_READ, operand };
	case 0xe8 ... 0xe9: /* call, jmp */
		return (struct instruction){ immediate == 4 ? JUMPS : MAY_READ, 4 };
	case 0xeb:
		return (struct instruction){ JUMPS, 1 };
	default:
		return (struct instruction){ .effect = MAY_READ };
	}
}

static Bool are_dead_at(Addr ip, const NSegment *code)
{
	for (UInt i = 0; i < MOST_AHEAD && ip >= code->start && ip < code->end - LONGEST_READ;
	     i++) {
		const UChar *at = (const UChar *)ip;
		Bool is_short = *at == OPERAND_SIZE;
		at += is_short || *at == REPEAT;
		UChar rex = (*at & 0xf0) == REX ? *at++ : 0;
		Bool is_wide = (rex & REX_WIDE) != 0;
		struct instruction found = decode(at, is_short && !is_wide ? 2 : 4, is_wide);
		if (found.effect == MAY_READ || found.effect == SETS_ALL)
			return found.effect == SETS_ALL;
		ip = (Addr)++at + found.operands;
		if (found.effect == JUMPS) {
			Int distance = (at[0] ^ 0x80) - 0x80; /* a signed byte */
			if (found.operands > 1)
				VG_(memcpy)(&distance, at, sizeof(distance));
			ip += distance;
		}
	}
	return False;
}

static Bool is_flags(Int offset)
{
	return offset >= (Int)AT(CC_OP) && offset <= (Int)AT(CC_NDEP);
}

static Bool may_read_flags(const IRStmt *statement)
{
	if (statement->tag == Ist_Dirty)
		return statement->Ist.Dirty.details->nFxState != 0;
	return statement->tag == Ist_WrTmp && statement->Ist.WrTmp.data->tag == Iex_Get &&
	       is_flags(statement->Ist.WrTmp.data->Iex.Get.offset);
}

static Bool is_plain(IRJumpKind kind)
{
	return kind == Ijk_Boring || kind == Ijk_Call;
}

/* VEX clears the words that an operation has no use for, which only Memcheck needs. */
static void drop_unused_words(IRSB *block)
{
	enum { FIRST_ADD = 1, LAST_SUBTRACT = 8, FIRST_LOGIC = 17, LAST_LOGIC = 20 };
	ULong operation = 0; /* of this instruction */
	for (Int i = 0; i < block->stmts_used; i++) {
		const IRStmt *statement = block->stmts[i];
		if (statement->tag == Ist_IMark)
			operation = 0;
		if (statement->tag != Ist_Put || statement->Ist.Put.data->tag != Iex_Const)
			continue;
		SizeT word = statement->Ist.Put.offset;
		if (word == AT(CC_OP))
			operation = statement->Ist.Put.data->Iex.Const.con->Ico.U64;
		Bool is_logic = operation >= FIRST_LOGIC && operation <= LAST_LOGIC;
		Bool is_sum = operation >= FIRST_ADD && operation <= LAST_SUBTRACT;
		if (word == AT(CC_NDEP) ? is_logic || is_sum : word == AT(CC_DEP2) && is_logic)
			block->stmts[i] = IRStmt_NoOp();
	}
}

void flags_drop_dead(IRSB *block, Addr start)
{
	drop_unused_words(block);
	/* Other code may change without this block being translated again. */
	const NSegment *code = VG_(am_find_nsegment)(start);
	if (!code || code->kind != SkFileC || code->hasW || !code->hasR)
		return;
	Bool are_dead = is_plain(block->jumpkind) && block->next->tag == Iex_Const &&
			are_dead_at(block->next->Iex.Const.con->Ico.U64, code);
	for (Int i = block->stmts_used; are_dead && i--;) {
		const IRStmt *statement = block->stmts[i];
		if (statement->tag == Ist_Exit)
			are_dead = is_plain(statement->Ist.Exit.jk) &&
				   are_dead_at(statement->Ist.Exit.dst->Ico.U64, code);
		else if (statement->tag == Ist_Put && is_flags(statement->Ist.Put.offset))
			block->stmts[i] = IRStmt_NoOp();
		else
			are_dead = !may_read_flags(statement) &&
				   !(faults_are_exact() && registers_may_fault(statement));
	}
}
#else
void flags_drop_dead(IRSB *block UNUSED, Addr start UNUSED)
{
}
#endif
