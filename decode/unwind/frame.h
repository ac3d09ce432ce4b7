/* One frame of a thread that is being unwound: its registers, and the copy of the stack that is all
 * the memory there is. */
#pragma once

#include <elfutils/libdw.h>

#include "base/cursor.h"
#include "decode/arch/frame_abi.h"
#include "fmt/trace/batch.h"

struct frame_registers {
	uint64_t known; /* BIT() of each slot */
	uint64_t value[SLOT_COUNT];
};

struct frame_memory {
	const struct frame_abi *abi;
	bool big_endian;
	uint64_t start; /* the address of the first byte */
	struct stack_copy copy;
	uint64_t missed; /* the last address that was asked for in vain, or 0 */
};

static inline bool frame_register(const struct frame_registers *registers, uint8_t slot,
				  uint64_t *value)
{
	if (slot >= SLOT_COUNT || !(registers->known & BIT(slot)))
		return false;
	*value = registers->value[slot];
	return true;
}

static inline void frame_set_register(struct frame_registers *registers, uint8_t slot,
				      uint64_t value)
{
	registers->known |= BIT(slot);
	registers->value[slot] = value;
}

/* Arithmetic wraps at the program's word size. */
static inline uint64_t frame_word(const struct frame_abi *abi, uint64_t value)
{
	return abi->word == sizeof(uint32_t) ? (uint32_t)value : value;
}

static inline bool frame_load(struct frame_memory *memory, uint64_t address, uint64_t *value)
{
	uint64_t offset = address - memory->start;
	if (offset >= memory->copy.size || memory->copy.size - offset < memory->abi->word) {
		memory->missed = address;
		return false;
	}
	const uint8_t *bytes = memory->copy.bytes + offset;
	*value = memory->abi->word == sizeof(uint32_t) ? load_u32(bytes, memory->big_endian)
						       : load_u64(bytes, memory->big_endian);
	return true;
}
