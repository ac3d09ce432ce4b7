/* What each register holds at each instruction of a function, as a term: a root, such as an
 * argument or a word loaded from another term, plus an offset. Equal terms are the same address,
 * which is how a store finds the variable that it goes through. For one thread. */
#pragma once

#include "base/rowmap.h"
#include "decode/code/callee.h"

/* The first three have one root each, whose ID is their kind. */
enum root_kind {
	ROOT_NUMBER,
	ROOT_IMAGE,    /* the binary's address 0 */
	ROOT_FRAME,    /* the stack pointer before the call */
	ROOT_STACK,    /* the stack pointer, once it was aligned or moved by an unknown amount */
	ROOT_ARGUMENT, /* what register `which` held on entry */
	ROOT_RESULT,   /* of the call with index `which` */
	ROOT_LOADED,   /* from `address` */
	ROOT_OTHER,
};

struct term {
	uint32_t root;
	uint32_t step; /* if not 0, some multiple of this is added too */
	int64_t offset;
};

struct root {
	enum root_kind kind;
	uint64_t which;
	struct term address;
};

enum { WORD = 8, MOST_SLOTS = 48 };

struct terms_state {
	struct term registers[GENERAL_REGISTERS];
	struct frame_slot {
		struct term address, value;
	} slots[MOST_SLOTS];
	size_t slot_count;
};

struct terms_block {
	size_t first, last;
	struct terms_state *before; /* NULL if it is never reached */
};

struct terms {
	struct disassembly code;
	uint32_t binary;
	struct callees *callees;
	struct span fixed; /* the addresses of a binary that is not position-independent */
	struct rowmap roots;
	VEC(struct terms_block) blocks;
	uint32_t *block_of; /* each instruction */
};

/* NULL if the function round the site is not to be had, or is too large or too tangled. */
struct terms *terms_create(struct callees *callees, struct binary *binary, struct site site);
void terms_destroy(struct terms *terms);

struct root terms_root(const struct terms *terms, struct term term);
struct term terms_argument(struct terms *terms, uint8_t reg);
bool terms_on_stack(const struct terms *terms, struct term term);

/* False if the instruction is never reached. */
bool terms_before(struct terms *terms, size_t index, struct terms_state *state);
void terms_run(struct terms *terms, size_t index, struct terms_state *state);
struct term terms_address(struct terms *terms, const struct terms_state *state, size_t index,
			  const struct operand *memory);
struct term terms_load(struct terms *terms, const struct terms_state *state, struct term address);

/* Moves a term by a number. */
struct term term_plus(struct term term, int64_t offset, uint32_t step);

static inline bool term_equal(struct term a, struct term b)
{
	return a.root == b.root && a.step == b.step && a.offset == b.offset;
}

/* How far `a` lies behind `b`, if they have one root. */
static inline uint64_t term_distance(struct term a, struct term b)
{
	return (uint64_t)a.offset - (uint64_t)b.offset;
}
