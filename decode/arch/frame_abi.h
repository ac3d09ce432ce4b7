/* What an unwinder must know of a kind of program, beside its call frame information.
 *
 * Registers go by "slots": DWARF's number for a general register, and two more for what has no such
 * number everywhere. */
#pragma once

#include "base/util.h"

struct arch;

enum { SLOT_LINK_POWER = 32, SLOT_PC, SLOT_COUNT, SLOT_NONE = 255 };

/* The code to which a signal handler returns, for where no table describes it. */
struct signal_return {
	uint8_t code[12], code_size;
	uint16_t context; /* the interrupted registers lie so far above the stack pointer */
	uint8_t count, slots[SLOT_COUNT]; /* in this order */
};

struct frame_abi {
	uint16_t elf_machine;
	uint8_t word;
	uint8_t stack_pointer;
	/* It points to a record of its old value and the return address. May be SLOT_NONE. */
	uint8_t frame_pointer;
	uint8_t link;			/* SLOT_NONE where a call pushes the return address */
	uint8_t link_number, pc_number; /* DWARF's, if they have no slot of that number; or 0 */
	uint64_t sampled_mask;		/* of perf_event_attr.sample_regs_user */
	uint8_t sampled_slots[64];	/* by bit of that */
	/* Every function that calls has its caller's stack pointer where its own points, and its
	 * return address so far above that. 0 elsewhere. */
	uint8_t back_chain_return;
	bool signs_returns; /* their upper bits may be a signature */
	struct signal_return signal_return;
	/* Where the direct call that ends at `end` goes, or 0. `code` is the 8 bytes before. */
	uint64_t (*call_target)(const uint8_t *code, uint64_t end);
	/* Whether a function that starts with these 8 bytes sets the frame pointer. */
	bool (*sets_frame_pointer)(const uint8_t *code);
};

/* Of that architecture's programs with words of so many bytes, or of its widest for 0. NULL if they
 * cannot be unwound. */
const struct frame_abi *frame_abi_of(const struct arch *arch, size_t word);

/* The slot of a DWARF register, or SLOT_NONE. */
static inline uint8_t frame_abi_slot(const struct frame_abi *abi, uint64_t number)
{
	return number && number == abi->pc_number     ? SLOT_PC
	       : number && number == abi->link_number ? abi->link
	       : number < SLOT_LINK_POWER	      ? number
						      : SLOT_NONE;
}
