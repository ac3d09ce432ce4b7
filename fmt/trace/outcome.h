/* How a recorded run ended, and why its trace is not that of a whole run, as the side-band tells.
 *
 * A perf.data, a trace of release 0.1 and one that was cut do not say how their runs ended. That is
 * "unknown", which is never the same as "well". */
#pragma once

#include "base/notes.h"
#include "fmt/table/document.h"
#include "fmt/trace/sideband.h"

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

/* Adds the facts outcome, exit_status, signal and incomplete, and those of windows.h. People see
 * one only if something is amiss, and then with the name of `file`, unless that is NULL. */
void outcome_add_facts(const struct sideband *sideband, const char *file,
		       struct document *document);
/* Adds a warning for an abnormal end, for each gap, and for each of the recorder's remarks. */
void outcome_warn(const struct sideband *sideband, const char *file, struct notes *notes);

/* The rest is for writers. */

/* Adds the row with a copy of its text, unless the side-band has it already. An ending replaces the
 * one that is there. */
void outcome_add(struct sideband *sideband, struct outcome row);
void outcome_add_gap(struct sideband *sideband, enum outcome_kind kind, const char *format, ...)
	PRINTF_LIKE(3, 4);
/* With the windows. */
void outcome_copy(const struct sideband *from, struct sideband *to);
bool outcome_has(const struct sideband *sideband, enum outcome_kind kind);
