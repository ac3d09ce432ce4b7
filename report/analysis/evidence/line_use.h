/* How much of the lines that a walk fetches it goes on to use. */
#pragma once

#include "report/analysis/evidence/walk.h"

/* Sets the walk's members from `step` on. */
void line_use_find(struct walk *walk);
/* Its `used`, with what other loops and functions use of the lines while they are in the cache. */
uint64_t line_use_with_others(const struct walk *walk);
