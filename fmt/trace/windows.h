/* The parts of a run that were recorded, where that was not all of it. */
#pragma once

#include "fmt/table/document.h"
#include "fmt/trace/sideband.h"

/* Of one run. All is 0 if it has no windows. */
struct windows_total {
	uint64_t count, length, causes;
	uint64_t start, end; /* in ns from the run's start */
};

/* Those of the native run if there are two. */
struct windows_total windows_total(const struct sideband *sideband);
/* Whether a timed and a simulated run are of the same work, as far as their windows tell. */
bool windows_match(const struct sideband *timed, const struct sideband *simulated);

/* "from 1.00 to 3.00 s of the run, as the program asked"; NULL if there are none. */
const char *windows_describe(const struct sideband *sideband, struct arena *arena);
/* Adds the facts window, windows and window_seconds. `file` may be NULL. */
void windows_add_facts(const struct sideband *sideband, const char *file,
		       struct document *document);
