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

/* Arithmetic, from INSN_ADD to INSN_XOR, combines the last two of its two or three operands into
 * operand 0. A variant that does anything else is INSN_OTHER, or has an `opaque` operand. A result
 * of 4 bytes clears the rest of its register. */
enum insn_kind {
	INSN_OTHER,
	INSN_MOVE,	/* operand 1 to operand 0, perhaps extended */
	INSN_MOVE_PAIR, /* two registers from or to the halves of its memory */
	/* Operand 1 if the condition holds; else operand 2, or without one operand 0. */
	INSN_CONDITIONAL_MOVE,
	INSN_ADDRESS, /* the address of operand 1 to operand 0 */
	INSN_ADD,     /* also an increment, with an immediate 1 */
	INSN_SUB,     /* also a decrement, likewise */
	INSN_MULTIPLY,
	INSN_DIVIDE, /* or a square root: tens of cycles, whatever the caches hold */
	INSN_SHIFT_LEFT,
	INSN_SHIFT_RIGHT, /* arithmetic if what it shifts `is_signed` */
	INSN_AND,
	INSN_OR,
	INSN_XOR,
	INSN_MULTIPLY_ADD, /* operand 1 times operand 2, plus operand 3 */
	INSN_COMPARE,	   /* sets the flags by the difference of its two operands */
	INSN_TEST,	   /* likewise, by the bits that they share */
	INSN_CALL,
	INSN_JUMP,
	INSN_CONDITIONAL_JUMP,
	INSN_RETURN,
	INSN_PUSH,
	INSN_POP,
	INSN_LEAVE,    /* a pop from where the frame pointer points */
	INSN_PREFETCH, /* its memory operand counts as read */
	INSN_SYSTEM_CALL,
	INSN_STRING, /* it moves its pointers on, whatever it finds there */
	INSN_NOP,    /* it has no operands */
	INSN_TRAP,
	INSN_INVALID,
};

/* What the flags say after a comparison, and two that only x86 has. */
enum flag {
	FLAG_ZERO,
	FLAG_SIGN,
	FLAG_OVERFLOW,
	FLAG_BELOW, /* unsigned */
	FLAG_PARITY,
	FLAG_BACKWARD, /* string instructions go down */
	FLAG_RESUMED,  /* the instruction had begun: it faulted, or was amid its repeats */
	FLAG_COUNT
};

enum insn_condition {
	CONDITION_OTHER,
	CONDITION_OVERFLOW,
	CONDITION_BELOW,
	CONDITION_EQUAL,
	CONDITION_BELOW_OR_EQUAL,
	CONDITION_NEGATIVE,
	CONDITION_PARITY,
	CONDITION_LESS,
	CONDITION_LESS_OR_EQUAL,
	CONDITION_REGISTER_ZERO, /* operand 0 */
	CONDITION_BIT_CLEAR,	 /* of operand 0; operand 1 is its number */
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
	bool is_signed; /* its value is extended by its sign, and not with zeros */
	uint8_t shift;	/* to the left, of a register's value once it is extended */
	/* Its value, or its address, is not what these fields say: a register's second byte, say.
	 */
	bool opaque;
	/* The rest are of OPERAND_MEMORY too. */
	uint8_t index_size; /* 4 if only so many bytes of the index count; else 0 */
	bool signed_index;
	bool short_address; /* it wraps round at 32 bits */
	bool scattered;	    /* the access is at an unknown distance from the address */
	/* The base is pre- or post-indexed: by `write_back`, or else by the last operand. */
	bool advances;
	int16_t write_back; /* is added to the base register once the address has been formed */
	uint32_t size;	    /* in bytes; 0 if only the CPU knows */
	int64_t value; /* the immediate, the displacement, or the mask that makes a register opaque
			*/
};

struct insn {
	uint64_t vaddr;
	uint64_t target; /* of a direct jump or call; else 0 */
	/* The address in the binary that it forms, or that of its memory without the index, where
	 * earlier instructions have left a part of that in a register; else 0. */
	uint64_t built_address;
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
	uint8_t kind;	   /* enum insn_kind */
	uint8_t condition; /* enum insn_condition, of a conditional jump or move */
	bool negated;	   /* the condition */
	bool locked;	   /* its access is atomic */
	bool repeats;	   /* as often as the set's `repeat_counter` says */
	/* Destination first. They are the visible ones, and the memory of a string instruction. */
	uint8_t operand_count;
	struct operand operands[MOST_OPERANDS];
	struct operand implied; /* memory that is not among them, such as the stack of a push */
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

static inline bool is_at_fixed_distance(const struct operand *memory)
{
	return memory->index == REGISTER_NONE && !memory->scattered;
}

/* The place in `operands` of the first of the two that arithmetic combines. */
static inline size_t insn_first_source(const struct insn *instruction)
{
	return instruction->operand_count > 2 ? instruction->operand_count - 2 : 0;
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

/* The same, or else the memory that it implies. */
static inline const struct operand *insn_access(const struct insn *instruction)
{
	const struct operand *implied = &instruction->implied;
	return insn_memory(instruction) ?: implied->read || implied->written ? implied : NULL;
}

/* The address of the global that it accesses or indexes, in the binary; else 0. */
static inline uint64_t insn_global(const struct insn *instruction)
{
	const struct operand *memory = insn_memory(instruction);
	if (!memory)
		return 0;
	return memory->base == REGISTER_PC ? (uint64_t)memory->value : instruction->built_address;
}

/* What is quick to learn of an instruction. */
struct insn_outline {
	uint64_t target; /* of a direct jump or call; else 0 */
	uint8_t length;
	uint8_t kind;	     /* enum insn_kind, but a division may be INSN_OTHER */
	bool may_name_table; /* it may form a fixed address, or index from one */
};

/* All that the analyses in decode/code, decode/stall and decode/type need of an architecture. */
struct instruction_set {
	/* Both take the bytes from the instruction on. `decode` finds only `vaddr` set. It gives
	 * no successors and no built address, and returns false if the bytes start no instruction.
	 */
	bool (*decode)(const void *bytes, size_t size, struct insn *instruction);
	bool (*put_text)(const void *bytes, size_t size, uint64_t vaddr, struct buffer *out);
	/* Accepts the same bytes as `decode`. NULL where `builds_addresses`, as that takes all. */
	bool (*outline)(const void *bytes, size_t size, uint64_t vaddr, struct insn_outline *out);
	const char *lacking;	   /* the package to install, if this build has neither */
	uint8_t shortest, longest; /* instruction, in bytes */
	uint8_t stack_pointer, frame_pointer, result_register;
	uint8_t pushed_by_call;	     /* bytes */
	uint64_t argument_registers; /* BIT() of each */
	bool builds_addresses;	     /* of globals, in several instructions */

	/* The user registers that a timer samples, as perf_event_attr's mask; and for each bit of
	 * that, by its number, the register's number here. */
	uint64_t sampled_mask;
	uint8_t sampled_registers[64];
	uint64_t flag_bits[FLAG_COUNT]; /* each flag's mask in the sampled REGISTER_FLAGS */
	uint64_t address_tag;		/* the bits of a data address that the CPU ignores */
	uint8_t repeat_counter;
	uint8_t system_call_length;
	uint64_t system_call_link; /* BIT() of a register in which that leaves its return address */
};
