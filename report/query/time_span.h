/* --time, which takes seconds since the start of each file's run, seconds of the recording's clock,
 * or shares of the run.
 *
 * A number with a unit counts from the start. Bare ones are told apart by their size, since a clock
 * has nearly always run for much longer than the recording. Where both readings fit, the clock's
 * holds, with a warning.
 *
 * Beside a timer, the span is of its run: see rerun.h. */
#pragma once

#include "report/query/filter.h"

/* Appends the spans that the text lists. */
void time_span_split(const char *text, struct arena *arena, str_vec *spans);
struct error *time_span_parse(const char *text, struct filter *filter);
/* Finds the inputs' times, and settles what the filter's --time means, if it has one. */
struct error *time_span_attach(const struct filter *filter, struct dataset *dataset);
/* Tells from when to when the samples are. */
void time_span_note_runs(struct dataset *dataset);
