/* What a trace may ask of its reader, whatever its format. docs/limits.md lists these for users.
 *
 * Passing a limit is ERR_UNSUPPORTED, which ends the reading, where damage is ERR_FORMAT and may be
 * skipped. No total is fixed, as a long recording is rightly large: it is held in proportion to the
 * bytes that it came from. */
#pragma once

#include "base/error.h"

enum {
	LIMIT_EVENTS = 1 << 14, /* and as many counters */
	LIMIT_CPUS = 1 << 16,
	LIMIT_STRING = 1 << 20,
	LIMIT_CHAIN_DEPTH = 1 << 13, /* more than a perf record can hold */
	/* Decoded data may take the first, plus the second for each byte of its source. */
	LIMIT_FREE_BYTES = 1 << 26,
	LIMIT_EXPANSION = 1 << 12,
};

/* "WHAT is over the limit of 1,234" */
ERROR_MAKER struct error *limit_passed(const char *what, uint64_t limit);
ERROR_MAKER struct error *limit_passed_size(const char *what, uint64_t bytes);
/* `stored` counts bytes of the file as it was given: see trace_stored_bytes(). */
struct error *limit_check_expansion(const char *what, uint64_t stored, uint64_t decoded);
