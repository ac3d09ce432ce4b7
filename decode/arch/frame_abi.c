/* The numbers are those of each processor's ELF supplement, of the kernel's <asm/perf_regs.h> and
 * of its struct sigcontext. */
#include "decode/arch/frame_abi.h"

#include <elf.h>

#include "base/cursor.h"
#include "decode/arch/arch.h"

static uint64_t x86_call_target(const uint8_t *code, uint64_t end)
{
	return code[3] == 0xe8 ? end + (int32_t)load_u32(code + 4, false) : 0;
}

/* A push and a move, in either encoding, perhaps after an endbr. */
static bool x86_sets_frame_pointer(const uint8_t *code)
{
	code += memcmp(code, "\xf3\x0f\x1e", 3) ? 0 : 4;
	const uint8_t *move = code + 1 + (code[1] == 0x48);
	return code[0] == 0x55 && (!memcmp(move, "\x89\xe5", 2) || !memcmp(move, "\x8b\xec", 2));
}

static uint64_t arm64_call_target(const uint8_t *code, uint64_t end)
{
	uint32_t instruction = load_u32(code + 4, false);
	int64_t distance = (int32_t)(instruction << 6) >> 4;
	return instruction >> 26 == 0x25 ? end - 4 + distance : 0;
}

/* stp x29, x30, [sp, #-N]!; mov x29, sp */
static bool arm64_sets_frame_pointer(const uint8_t *code)
{
	return (load_u32(code, false) & 0xffc07fff) == 0xa9807bfd &&
	       load_u32(code + 4, false) == 0x910003fd;
}

#define SLOTS_0_TO_31                                                                             \
	0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22, 23, 24, \
		25, 26, 27, 28, 29, 30, 31

// clang-format off
static const struct frame_abi abis[] = {
	{ EM_X86_64, .word = 8, .stack_pointer = 7, .frame_pointer = 6, .link = SLOT_NONE,
	  .pc_number = 16, .sampled_mask = 0xff01ff,
	  .sampled_slots = { 0, 3, 2, 1, 4, 5, 6, 7, SLOT_PC, [16] = 8, 9, 10, 11, 12, 13, 14, 15 },
	  .signal_return = { "\x48\xc7\xc0\x0f\0\0\0\x0f\x05", 9, .context = 40, .count = 17,
			     { 8, 9, 10, 11, 12, 13, 14, 15, 5, 4, 6, 3, 1, 0, 2, 7, SLOT_PC } },
	  .call_target = x86_call_target, .sets_frame_pointer = x86_sets_frame_pointer },
	{ EM_386, .word = 4, .stack_pointer = 4, .frame_pointer = 5, .link = SLOT_NONE,
	  .pc_number = 8, .sampled_mask = 0x1ff,
	  .sampled_slots = { 0, 3, 1, 2, 6, 7, 5, 4, SLOT_PC },
	  .call_target = x86_call_target, .sets_frame_pointer = x86_sets_frame_pointer },
	{ EM_AARCH64, .word = 8, .stack_pointer = 31, .frame_pointer = 29, .link = 30,
	  .pc_number = 32, .sampled_mask = BIT(33) - 1, .sampled_slots = { SLOTS_0_TO_31, SLOT_PC },
	  .signs_returns = true,
	  .signal_return = { "\x68\x11\x80\xd2\x01\0\0\xd4", 8, .context = 312, .count = 33,
			     { SLOTS_0_TO_31, SLOT_PC } },
	  .call_target = arm64_call_target, .sets_frame_pointer = arm64_sets_frame_pointer },
	{ EM_PPC64, .word = 8, .stack_pointer = 1, .frame_pointer = SLOT_NONE,
	  .link = SLOT_LINK_POWER, .link_number = 65, .back_chain_return = 16,
	  .sampled_mask = (BIT(33) - 1) | BIT(36),
	  .sampled_slots = { SLOTS_0_TO_31, SLOT_PC, [36] = SLOT_LINK_POWER } },
};
// clang-format on

const struct frame_abi *frame_abi_of(const struct arch *arch, size_t word)
{
	for (size_t kind = 0; kind < (word ? ARRAY_LEN(arch->elf_machines) : 1); kind++)
		for (size_t i = 0; i < ARRAY_LEN(abis); i++)
			if (abis[i].elf_machine == arch->elf_machines[kind] &&
			    (!word || abis[i].word == word))
				return &abis[i];
	return NULL;
}
