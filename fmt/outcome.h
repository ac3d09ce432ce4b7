/* How a recorded run ended, and why its trace is not that of a whole run, as the side-band tells.
 *
 * A perf.data, a trace of release 0.1 and one that was cut do not say how their runs ended. That is
 * "unknown", which is never the same as "well". */
#pragma once

#include "fmt/sideband.h"

/* The row that says how the run ended, or NULL if that is unknown. */
const struct outcome *outcome_ending(const struct sideband *sideband);
/* Whether it is known to have ended badly: with a status other than 0, or without a status. */
bool outcome_is_abnormal(const struct sideband *sideband);
/* Whether both ends are known, and are not the same. */
bool outcomes_differ(const struct sideband *a, const struct sideband *b);

struct outcome_text {
	char text[96];
};

/* "the command exited with status 1", "the command was killed by SIGABRT", ..., or "unknown". */
struct outcome_text outcome_describe(const struct sideband *sideband);

static inline bool outcome_is_gap(const struct outcome *outcome)
{
	return outcome->kind >= OUTCOME_FIRST_GAP;
}

/* The first reason why the trace is incomplete, or NULL if it tells of none. Lost samples and a
 * damaged file are not among these: see sideband_losses() and notes_add_loss(). */
const char *outcome_why_incomplete(const struct sideband *sideband);
