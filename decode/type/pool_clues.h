/* What DWARF tells about memory that may be a pool. Any thread may call this. */
#pragma once

#include "decode/binary/binary.h"
#include "decode/process/site.h"
#include "decode/type/type.h"

/* Both append a value for --alloc-fn, if they find a function that takes a size and returns untyped
 * memory. The first looks at the function that holds the code. The second looks for the only other
 * one in its unit whose name says so too. */
bool pool_function_at(struct binary_set *set, struct site code, struct buffer *out);
bool pool_function_beside(struct binary_set *set, struct site code, struct buffer *out);

enum { MOST_POOL_TYPES = 32 };

/* `code` is an instruction that gave the type. */
struct pool_type {
	const struct type *type;
	struct site code;
};

/* Returns BIT() of each type that is no part of another. Of those that some struct holds side by
 * side, only one counts. Such structs are looked for in the units of the types and of `others`. */
uint64_t pool_unrelated_types(struct binary_set *set, const struct pool_type *types, size_t count,
			      const site_vec *others);
