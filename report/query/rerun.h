/* Which samples of a simulation belong to a span of the timer's run.
 *
 * The two runs share no clock, and the simulator slows some code more than other. So they are
 * matched for each instruction on its own, by how much of its time has passed: if a span has the
 * last third of an instruction's measured time, it has the last third of its modelled time too. */
#pragma once

#include "report/query/filter.h"

/* Fills the dataset's `rerun_steps`. The condition has only ranges, of a key that rises with time.
 */
struct error *rerun_match(struct dataset *dataset, const struct condition *span);
/* Needs CODE_COLUMNS. */
bool rerun_is_in_span(struct slice *slice, size_t row);
