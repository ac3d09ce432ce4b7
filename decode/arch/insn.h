/* Machine instructions in a form that is the same for every architecture. */
#pragma once

#include "base/buffer.h"

/* The general registers come first, with DWARF's numbers. A part of a register has the number of
 * the whole. */
enum {
	GENERAL_REGISTERS = 32,
	REGISTER_VECTOR0 = 32, /* and fifteen more */
	REGISTER_PC = 61,
	REGISTER_FLAGS = 62,
	REGISTER_OTHER = 63, /* stands for all the rest */
	REGISTER_NONE = 255,
};

enum { MOST_OPERANDS = 4 };

enum insn_kind {
	INSN_OTHER,
	INSN_MOVE, /* operand 1 to operand 0, perhaps extended */
	INSN_CONDITIONAL_MOVE,
	INSN_ADDRESS,  /* the address of operand 1 to operand 0 */
	INSN_ADD,      /* also an increment, with an immediate 1 */
	INSN_SUB,      /* also a decrement, likewise */
	INSN_MULTIPLY, /* of the last two operands */
	INSN_DIVIDE,   /* or a square root: tens of cycles, whatever the caches hold */
	INSN_SHIFT_LEFT,
	INSN_AND,
	INSN_XOR,
	INSN_CALL,
	INSN_JUMP,
	INSN_CONDITIONAL_JUMP,
	INSN_RETURN,
	INSN_PUSH,
	INSN_POP,
	INSN_STRING, /* it moves its pointers on, whatever it finds there */
	INSN_NOP,    /* it has no operands */
	INSN_TRAP,
	INSN_INVALID,
};

enum operand_kind { OPERAND_REGISTER, OPERAND_IMMEDIATE, OPERAND_MEMORY };

struct operand {
	uint8_t kind;	    /* enum operand_kind */
	bool read, written; /* neither for the memory of INSN_ADDRESS */
	uint8_t reg;	    /* of OPERAND_REGISTER */
	/* Of OPERAND_MEMORY; either register may be REGISTER_NONE. With base REGISTER_PC, `value`
	 * is the whole address in the binary. */
	uint8_t base, index, scale;
	bool thread_local;
	uint32_t size; /* in bytes */
	int64_t value; /* the immediate, or the displacement */
};

struct insn {
	uint64_t vaddr;
	uint64_t target; /* of a direct jump or call; else 0 */
	/* BIT() of each register, also of those that are implied or form an address. A call writes
	 * all that a function may change. What clears a register, as by `xor`, reads nothing; what
	 * writes only a part of a general register, or only on a condition, reads it too. */
	uint64_t reads, writes;
	/* Indices in its function. A jump out of that has none. An indirect jump is taken to lead
	 * to each instruction that nothing else leads to, as the cases of a switch are. */
	struct {
		const uint32_t *at;
		size_t len;
	} successors;
	uint32_t direct_successors[2];
	uint8_t length;
	uint8_t kind; /* enum insn_kind */
	/* Destination first. They are the visible ones, and the memory of a string instruction. */
	uint8_t operand_count;
	struct operand operands[MOST_OPERANDS];
};

/* For sets of registers, in which the PC never is. */
static inline uint64_t register_bit(uint8_t number)
{
	return number <= REGISTER_OTHER && number != REGISTER_PC ? BIT(number) : 0;
}

static inline uint64_t address_registers(const struct operand *memory)
{
	return register_bit(memory->base) | register_bit(memory->index);
}

/* Its first operand that reads or writes memory, or NULL. */
static inline const struct operand *insn_memory(const struct insn *instruction)
{
	for (size_t i = 0; i < instruction->operand_count; i++) {
		const struct operand *operand = &instruction->operands[i];
		if (operand->kind == OPERAND_MEMORY && (operand->read || operand->written))
			return operand;
	}
	return NULL;
}

/* All that the analyses in decode/code and decode/type need of an architecture. */
struct instruction_set {
	/* Both take the bytes from the instruction on. `decode` finds only `vaddr` set. It leaves
	 * the successors alone, and returns false if the bytes start no instruction. */
	bool (*decode)(const void *bytes, size_t size, struct insn *instruction);
	bool (*put_text)(const void *bytes, size_t size, uint64_t vaddr, struct buffer *out);
	const char *lacking;	   /* the package to install, if this build has neither */
	uint8_t shortest, longest; /* instruction, in bytes */
	uint8_t stack_pointer, frame_pointer, result_register;
	uint8_t pushed_by_call;	     /* bytes */
	uint64_t argument_registers; /* BIT() of each */
};
