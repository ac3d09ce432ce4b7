/* The cost that no finding explains, and the functions and data in which it lies. */
#pragma once

#include "report/key/key.h"

enum { REMAINDER_NAMES = 4 };

struct remainder_part {
	const char *name; /* NULL if it is not known */
	uint64_t cost;
};

/* The largest first. */
struct remainder_parts {
	struct remainder_part at[REMAINDER_NAMES];
	size_t len;
};

struct remainder {
	uint64_t cost;
	struct rowmap functions, objects; /* the cost by value of `sym` and of `object` */
	struct rowmap explained;	  /* by instruction and object */
};

void remainder_init(struct remainder *remainder);
void remainder_deinit(struct remainder *remainder);

/* The arguments are values of the keys of those names. Calls of the first come before those of the
 * second, which takes off what they explained. */
void remainder_explain(struct remainder *remainder, const uint64_t *symoff, uint64_t object,
		       uint64_t cost);
void remainder_add(struct remainder *remainder, const uint64_t *symoff, uint64_t object,
		   uint64_t sym, uint64_t cost);

/* `key` is "sym" or "object". The names are in the arena. */
struct remainder_parts remainder_largest(const struct remainder *remainder, struct dataset *dataset,
					 const char *key, struct arena *arena);
