/* Keys whose values are whole stacks: chains in the dataset's `chains`, from the outermost caller
 * to the sampled instruction. No stack is empty. Users cannot sort by these. */
#pragma once

#include "report/dataset/chains.h"
#include "report/key/key.h"

/* A frame for each function, whose site has no address. Code without a symbol is one function for
 * each binary. Rows that differ only in this key come in no fixed order. */
extern const struct key function_stack_key;
/* A frame for each call. */
extern const struct key stack_key;

/* As resolve_callers(), but without what is no caller, and within --max-stack. */
void find_callers(struct slice *slice, size_t row, site_vec *callers);

/* Appends "name", "[binary]" or "[unknown]". */
void put_function_name(struct dataset *dataset, struct site site, struct buffer *out);
/* Appends the function's name; without one, "binary+0x10"; without a binary, the address. */
void put_function_or_address(struct dataset *dataset, struct site site, struct buffer *out);
/* An order that does not depend on how threads ran. */
int compare_frames(struct dataset *dataset, uint32_t a, uint32_t b);

/* Whether the key is about the sampled code, so that each frame of a stack has a value too. */
bool key_follows_frames(const struct key *key);
/* Whether that takes the frames of stack_key. */
bool key_needs_calls(const struct key *key);
/* The value that such a key would have if the last of these frames had been sampled. */
void key_value_of_frames(const struct key *key, struct dataset *dataset, const uint32_t *frames,
			 size_t depth, uint64_t value[KEY_MOST_WORDS]);
