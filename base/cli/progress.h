/* A bar on stderr that shows how far long work has got.
 *
 * It appears only in a program that has called progress_enable(), only on a terminal, and only once
 * the program has run for half a second (or for MEMREP_PROGRESS_DELAY milliseconds). It is erased
 * when the work ends, so nothing may be printed to the terminal meanwhile. */
#pragma once

#include "base/util.h"

/* The zero value, or any without a label, shows nothing. */
struct progress {
	const char *label;
	uint64_t total, done; /* in any unit */
};

/* Call it before any thread starts. */
void progress_enable(void);
/* For a program that takes over the screen. Call it while no work is under way. */
void progress_disable(void);

/* Any thread may call these, and they cost little: once for each block of work is fine. */
void progress_add(struct progress *progress, uint64_t more);
void progress_reach(struct progress *progress, uint64_t done);
/* Erases the bar. A guard for SCOPED(). */
void progress_end(struct progress *progress);
