/* x86-64 functions as plain structs, for analyses and for display. Any thread may call this.
 *
 * A function is decoded from its first byte to its last. A byte that starts no instruction becomes
 * one of kind X86_INVALID, so the instructions cover the function without gaps. */
#pragma once

#include "base/error.h"
#include "decode/binary/binary.h"

/* DWARF's numbers. A part of a register, such as eax or ah, has the number of the whole. */
/* clang-format off */
enum x86_register {
	X86_RAX, X86_RDX, X86_RCX, X86_RBX, X86_RSI, X86_RDI, X86_RBP, X86_RSP,
	X86_R8, X86_R9, X86_R10, X86_R11, X86_R12, X86_R13, X86_R14, X86_R15,
	X86_RIP,
	X86_XMM0, /* to xmm15, with their ymm and zmm */
	X86_FLAGS = 49,
	X86_OTHER_REGISTER = 63, /* stands for all the rest */
	X86_NO_REGISTER = 255,
};
/* clang-format on */

enum { X86_GENERAL_REGISTERS = 16, X86_MOST_OPERANDS = 4 };

/* What a function may change, by the System V ABI. */
#define X86_CALL_CLOBBERS                                                             \
	(~(BIT(X86_RBX) | BIT(X86_RBP) | BIT(X86_RSP) | BIT(X86_R12) | BIT(X86_R13) | \
	   BIT(X86_R14) | BIT(X86_R15) | BIT(X86_RIP)))

enum x86_kind {
	X86_OTHER,
	X86_MOVE, /* operand 1 to operand 0, perhaps extended */
	X86_CONDITIONAL_MOVE,
	X86_LEA,
	X86_ADD,      /* also inc, with an immediate 1 */
	X86_SUB,      /* also dec, likewise */
	X86_MULTIPLY, /* imul; with one operand, it writes only rax and rdx */
	X86_SHIFT_LEFT,
	X86_AND,
	X86_XOR,
	X86_CALL,
	X86_JUMP,
	X86_CONDITIONAL_JUMP,
	X86_RETURN,
	X86_PUSH,
	X86_POP,
	X86_NOP,  /* it has no operands */
	X86_TRAP, /* ud2, hlt, int3 */
	X86_INVALID,
};

enum x86_operand_kind { X86_REGISTER, X86_IMMEDIATE, X86_MEMORY };

struct x86_operand {
	uint8_t kind;	    /* enum x86_operand_kind */
	bool read, written; /* neither for the address of a lea */
	uint8_t reg;	    /* of X86_REGISTER */
	/* Of X86_MEMORY; either register may be X86_NO_REGISTER. With base X86_RIP, `value` is the
	 * whole address in the binary. */
	uint8_t base, index, scale;
	bool thread_local; /* relative to fs or gs */
	uint32_t size;	   /* in bytes */
	int64_t value;	   /* the immediate, or the displacement */
};

struct x86_instruction {
	uint64_t vaddr;
	uint64_t target; /* of a direct jump or call; else 0 */
	/* BIT() of each register, also of those that are implied or form an address. A call writes
	 * X86_CALL_CLOBBERS. `xor eax, eax` and its like read nothing; what writes only a part of a
	 * general register, or only on a condition, reads it too. */
	uint64_t reads, writes;
	uint32_t first_successor, successor_count; /* in the function's `successors` */
	uint8_t length;
	uint8_t kind; /* enum x86_kind */
	/* Destination first. They are the visible ones, and the memory of a string instruction. */
	uint8_t operand_count;
	struct x86_operand operands[X86_MOST_OPERANDS];
};

/* The zero value is an empty function. */
struct x86_function {
	uint64_t vaddr;
	struct buffer bytes;
	VEC(struct x86_instruction) instructions;
	/* Indices of instructions. A jump out of the function has none. An indirect jump is taken
	 * to lead to each instruction that nothing else leads to, as the cases of a switch are. */
	VEC(uint32_t) successors;
};

void x86_function_deinit(struct x86_function *function);

/* By the machine that recorded it. */
bool binary_is_x86_64(const struct binary *binary);

/* All replace `function`. They fail in a build without Zydis, and the first two also if the binary
 * is for another architecture or is not to be had. */
struct error *x86_decode(struct binary *binary, uint32_t symbol, struct x86_function *function);
/* The function round an address that has no symbol. */
struct error *x86_decode_unnamed(struct binary *binary, uint64_t vaddr,
				 struct x86_function *function);
struct error *x86_decode_bytes(const void *bytes, size_t size, uint64_t vaddr,
			       struct x86_function *function);

/* The instruction that holds this address, or NULL. */
const struct x86_instruction *x86_find(const struct x86_function *function, uint64_t vaddr);
/* Its first operand that reads or writes memory, or NULL. */
const struct x86_operand *x86_memory_operand(const struct x86_instruction *instruction);
/* Appends it in Intel's syntax. */
void x86_format(const struct x86_function *function, const struct x86_instruction *instruction,
		struct buffer *out);
