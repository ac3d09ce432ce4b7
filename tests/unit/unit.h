/* cmocka, with the headers that it needs first, and assertions about errors. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/error.h"
#include "tests/unit/machine.h"

/* A test skips through machine.h, and in no other way. */
#undef skip

#define TEST(name) static void name(void **state UNUSED)

/* cmocka leaves a failed test by longjmp, which static analysers cannot see. */
#define assert_present(pointer)           \
	do {                              \
		assert_non_null(pointer); \
		if (!(pointer))           \
			abort();          \
	} while (0)

/* cmocka 2 deprecates assert_in_range(), and 1.1 lacks its successors. */
#define assert_between(value, least, most) assert_true((least) <= (value) && (value) <= (most))

static inline void assert_ok(struct error *err)
{
	if (err)
		fail_msg("unexpected error: %s", err->message);
}

/* Frees the error. */
static inline void assert_fails(struct error *err, const char *part_of_message)
{
	assert_present(err);
	if (!strstr(err->message, part_of_message))
		fail_msg("'%s' does not mention '%s'", err->message, part_of_message);
	error_free(err);
}
