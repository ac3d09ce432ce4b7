/* A function that can fail returns an error, or NULL on success. Whoever receives one owns it, and
 * passes it up (with more context, if it has some) or frees it. Only main() prints. */
#pragma once

#include "base/util.h"

enum error_code {
	ERR_SYSTEM,	 /* a system call failed; see errnum */
	ERR_USAGE,	 /* the command line is wrong */
	ERR_FORMAT,	 /* the input is not what it should be */
	ERR_UNSUPPORTED, /* this machine or this build cannot do it */
};

struct error {
	enum error_code code;
	int errnum; /* 0 unless code is ERR_SYSTEM */
	char *message;
};

#define ERROR_MAKER __attribute__((returns_nonnull, warn_unused_result))

ERROR_MAKER struct error *error_new(enum error_code code, const char *format, ...)
	PRINTF_LIKE(2, 3);
/* "MESSAGE: strerror(errnum)". */
ERROR_MAKER struct error *error_system(int errnum, const char *format, ...) PRINTF_LIKE(2, 3);
/* Puts "CONTEXT: " before the message. NULL stays NULL. */
struct error *error_wrap(struct error *err, const char *format, ...) PRINTF_LIKE(2, 3);
/* Returns `first` and frees `second`, or returns `second` if there is no first. */
struct error *error_first(struct error *first, struct error *second);
void error_free(struct error *err);

#define TRY(call)                                \
	do {                                     \
		struct error *failure_ = (call); \
		if (failure_)                    \
			return failure_;         \
	} while (0)
