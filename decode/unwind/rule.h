/* How to get from a frame to its caller's, for each address that has been asked about.
 *
 * libdw runs a function's call frame instructions anew for each question, so its answers are kept
 * here as a few additions and loads. Code that the tables leave out gets a rule only where its
 * conventions are certain. A cache is one thread's, is bounded, and must not outlive its binaries.
 */
#pragma once

#include "base/rowmap.h"
#include "decode/binary/binary.h"
#include "decode/unwind/expression.h"

enum { BASE_CFA = SLOT_COUNT, BASE_EXPRESSION };

/* A value is `base` plus `offset`, or else is in memory at that address. */
struct recipe {
	uint8_t slot; /* that it restores */
	uint8_t base; /* a slot of the callee's frame, or one of the above; SLOT_NONE always fails
		       */
	bool in_memory;
	uint16_t op_count;
	int64_t offset; /* of an expression: the index of its first operation */
};

enum rule_kind {
	RULE_NONE,    /* nothing is known of this code */
	RULE_NO_FILE, /* nor is its binary to be had */
	RULE_RECIPES,
	RULE_POINTER,	/* all that is known is that it keeps the frame pointer */
	RULE_OUTERMOST, /* it has no caller */
};

struct frame_rule {
	uint8_t kind;	 /* enum rule_kind */
	bool is_signal;	 /* its caller was interrupted, and made no call */
	bool is_go;	 /* recipes, if any, know nothing of frame pointers and of other stacks */
	bool has_record; /* of the frame pointer and the return address, at `record` from the CFA */
	int64_t record;
	struct recipe cfa, return_address;
	uint32_t first, count; /* in `recipes`: those of the other registers that have changed */
};

struct rule_cache {
	struct rowmap places; /* binary, vaddr, machine -> nothing: the row is the rule's index */
	VEC(struct frame_rule) rules;
	VEC(struct recipe) recipes;
	VEC(Dwarf_Op) ops;
	uint64_t generation;	/* counts the times that it was full, which ends all rules so far */
	struct rowmap runtimes; /* binary -> whether it has V8 */
	struct buffer code;
};

void rule_cache_init(struct rule_cache *cache);
void rule_cache_deinit(struct rule_cache *cache);

/* For an address in an image. The rule lasts until the next call. */
const struct frame_rule *rule_find(struct rule_cache *cache, const struct frame_abi *abi,
				   struct binary *binary, uint64_t vaddr);
/* That of a function that has pushed so many words since it was called, and has done nothing else.
 */
struct frame_rule rule_after_call(const struct frame_abi *abi, size_t pushes);

/* `cfa` is NULL for the recipe of the CFA. */
static inline bool recipe_follow(const struct rule_cache *cache, const struct recipe *recipe,
				 const struct frame_registers *registers, const uint64_t *cfa,
				 struct frame_memory *memory, uint64_t *value)
{
	if (recipe->base == BASE_EXPRESSION) {
		if (!expression_evaluate(cache->ops.at + recipe->offset, recipe->op_count,
					 registers, cfa, memory, value))
			return false;
	} else {
		if (recipe->base == BASE_CFA && cfa)
			*value = *cfa;
		else if (!frame_register(registers, recipe->base, value))
			return false;
		*value = frame_word(memory->abi, *value + recipe->offset);
	}
	return !recipe->in_memory || frame_load(memory, *value, value);
}
