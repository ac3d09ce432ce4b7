/* A function's instructions, and how control passes between them. Any thread may call this.
 *
 * A function is decoded from its first byte to its last. Bytes that start no instruction become
 * one of kind INSN_INVALID, so the instructions cover the function without gaps. */
#pragma once

#include "base/error.h"
#include "decode/arch/arch.h"
#include "decode/binary/binary.h"

/* The zero value is an empty function. */
struct disassembly {
	const struct instruction_set *set;
	uint64_t vaddr;
	struct buffer bytes;
	VEC(struct insn) instructions;
	VEC(uint32_t) cases; /* the successors of its indirect jumps */
};

void disassembly_deinit(struct disassembly *function);

/* By the machine that recorded it; NULL if there is no decoder for that. */
const struct instruction_set *binary_instruction_set(const struct binary *binary);

/* Both replace `function`. The first takes the symbol's code or, given SYMBOL_NONE, the function
 * round `vaddr`. */
struct error *disassemble(struct binary *binary, uint32_t symbol, uint64_t vaddr,
			  struct disassembly *function);
struct error *disassemble_bytes(const struct instruction_set *set, const void *bytes, size_t size,
				uint64_t vaddr, struct disassembly *function);

/* The two steps of disassemble(). The first leaves the function its bytes and no instructions. */
struct error *disassembly_read(struct binary *binary, uint32_t symbol, uint64_t vaddr,
			       struct disassembly *function);
void disassembly_decode(struct disassembly *function);
/* Decodes one instruction of those bytes, without successors or a built address. */
void disassembly_decode_at(const struct disassembly *function, uint64_t vaddr,
			   struct insn *instruction);

/* The instruction that holds this address, or NULL. */
const struct insn *disassembly_find(const struct disassembly *function, uint64_t vaddr);
void disassembly_put_text(const struct disassembly *function, const struct insn *instruction,
			  struct buffer *out);
