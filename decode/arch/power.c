/* POWER's instructions, told apart only as far as POWER7's levels and call chains need it. */
#include "decode/arch/arch.h"

/* Power ISA 2.06. Under primary opcode 31: fixed-point and floating, then reservations, VMX and
 * VSX. */
#define PRIMARY_LOADS (0xfULL << 32 | 0xfULL << 40 | BIT(46) | 0xfULL << 48 | 0x7ULL << 56)
#define PRIMARY_STORES (0xfULL << 36 | 0x3ULL << 44 | BIT(47) | 0xfULL << 52 | 0x3ULL << 61)
enum { EXTENDED_FORM = 31 };

static const uint16_t extended_loads[] = {
	21,  23,  53,  55,  87,	 119, 279, 311, 341, 343, 373, 375, 532,
	533, 534, 535, 567, 597, 599, 631, 790, 791, 855, 887, 20,  52,
	84,  116, 7,   39,  71,	 103, 359, 332, 588, 780, 844,
};
static const uint16_t extended_stores[] = {
	149, 151, 181, 183, 215, 247, 407, 439, 660, 661, 662, 663, 695, 725, 727, 759,
	918, 919, 983, 150, 214, 694, 726, 135, 167, 199, 231, 487, 716, 908, 972,
};

static bool is_among(uint32_t instruction, uint64_t primaries, const uint16_t *extended,
		     size_t count)
{
	unsigned primary = instruction >> 26;
	for (size_t i = 0; primary == EXTENDED_FORM && i < count; i++)
		if (extended[i] == bit_field(instruction, 1, 10))
			return true;
	return primaries & BIT(primary);
}

enum access_kind power_access_kind(uint32_t instruction)
{
	if (is_among(instruction, PRIMARY_LOADS, extended_loads, ARRAY_LEN(extended_loads)))
		return ACCESS_LOAD;
	if (is_among(instruction, PRIMARY_STORES, extended_stores, ARRAY_LEN(extended_stores)))
		return ACCESS_STORE;
	return ACCESS_NONE;
}

/* mflr into any register. */
bool power_reads_link_register(uint32_t instruction)
{
	const uint32_t mflr = 0x7c0802a6, target = 0x03e00000;
	return (instruction & ~target) == mflr;
}

/* The stack pointer r1 stores itself and moves, by a displacement or by an index register. */
bool power_makes_frame(uint32_t instruction)
{
	const uint32_t stwu = 0x94210000, stdu = 0xf8210001, stwux = 0x7c21016e, stdux = 0x7c21016a;
	const uint32_t bytes = 0xffff, words = 0xfffc, index = 0xf800;
	return (instruction & ~bytes) == stwu || (instruction & ~words) == stdu ||
	       (instruction & ~index) == stwux || (instruction & ~index) == stdux;
}
