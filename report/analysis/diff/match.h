/* Follows rows across an edit that moved lines or renamed things.
 *
 * Rows first meet by their labels. Here a row's old half goes to another row where that explains
 * the change away, and the two halves are then compared like any others. */
#pragma once

#include "report/analysis/diff/comparison.h"

/* Sets `was` in the rows that got another's old half. Some rows may be left empty. */
void match_rows(struct comparison *comparison);
