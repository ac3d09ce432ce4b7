/* A guess at the last few instructions that ran before a sample, and what the registers then held.
 *
 * Each instruction relates the values before it to those after it. Starting from the sampled ones,
 * these relations are applied in both directions until nothing more is learnt. That either brings
 * back values that were overwritten, or ends in a contradiction, which rules the guess out. Memory
 * is not known. */
#pragma once

#include "decode/arch/insn.h"
#include "decode/stall/bits.h"

enum { LONGEST_PATH = 12, PATH_FLAGS = GENERAL_REGISTERS, PATH_REGISTERS };

struct sampled_state {
	/* By number. The flags have BIT() of each enum flag. */
	struct bits registers[PATH_REGISTERS];
	uint64_t vaddr; /* of the instruction that was to run next */
	uint64_t bias;	/* added to the binary's own addresses */
};

/* Time runs backwards: moment 0 is the sample, and moment N is just before steps[N - 1]. */
struct path {
	const struct sampled_state *sampled;
	size_t length;
	const struct insn *steps[LONGEST_PATH];
	/* Where each register's value is at each moment, and how many values there are by then. */
	uint16_t places[LONGEST_PATH + 1][PATH_REGISTERS], counts[LONGEST_PATH + 1];
	struct bits values[(LONGEST_PATH + 1) * PATH_REGISTERS];
	bool learnt, contradicted;
};

/* Borrows the state. */
void path_start(struct path *path, const struct sampled_state *sampled);
/* Puts an instruction before the first `length` steps, in place of any others. False if they cannot
 * have run so. */
bool path_extend(struct path *path, size_t length, const struct insn *instruction);

struct bits path_register(const struct path *path, size_t moment, uint8_t reg);
struct bits path_address(const struct path *path, size_t moment, const struct operand *memory);
/* The moment just before the step that gave the register the value that it has at `moment`, or 0
 * if the path does not go back so far. */
size_t path_writer(const struct path *path, size_t moment, uint8_t reg);
