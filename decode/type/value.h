/* What is known of a register's content without running the program.
 *
 * A value is `offset` plus some multiple of `step`, from a base: 0, the start of a typed object, or
 * the stack frame. So a pointer that a loop advances by 256 bytes keeps its place within a struct
 * of that size, and an index shifted left by 8 may be added to it. */
#pragma once

#include "decode/type/type.h"

enum value_base {
	BASE_ZERO,
	BASE_POINTEE,  /* an object that may be one of an array */
	BASE_VARIABLE, /* an object that is known to be alone */
	BASE_ELEMENTS, /* perhaps an array of them: only steps of their size show it */
	BASE_FRAME,    /* the stack pointer before the call */
};

struct value {
	const struct type *type; /* of the object */
	int64_t offset;
	uint64_t step; /* 0 if the offset is exact */
	/* Values with the same counter, if not 0, have taken the same unknown number of steps,
	 * though perhaps backwards. That is how i + 2 * i is known to be a multiple of 3. */
	uint64_t counter;
	bool backwards;
	bool counted; /* it is made of small constants alone, so it is no address */

	enum value_base base;
};

#define VALUE_ANY ((struct value){ .step = 1 })

static inline struct value value_number(int64_t number)
{
	return (struct value){ .offset = number, .counted = number > -65536 && number < 65536 };
}

/* Pointers to bytes and to void may point to anything, so they give VALUE_ANY. */
struct value value_pointer(const struct type *pointee);
bool value_equal(struct value a, struct value b);
struct value value_add(struct value a, struct value b);
struct value value_multiply(struct value a, struct value b);
/* What holds where two paths meet. Repeated merging comes to an end. */
struct value value_merge(struct value old, struct value other);

/* Where in its object it points, if that is beyond doubt. */
struct place value_place(struct value value);
