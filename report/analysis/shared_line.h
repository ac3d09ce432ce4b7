/* Whether the threads that take a line from each other want the same bytes of it. */
#pragma once

#include "report/analysis/lifetime.h"
#include "report/analysis/sharing.h"

enum { FEWEST_CONTENDED = 3 }; /* samples, for a verdict */

/* Sets the line's verdict and evidence, and how each of its accesses shares. */
void verdict_judge(struct shared_line *line, const struct lifetimes *lifetimes);
