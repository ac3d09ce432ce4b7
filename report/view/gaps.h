/* Shows what an analysis could not examine, in each format. */
#pragma once

#include "report/analysis/gaps.h"
#include "report/view/view.h"

/* Adds the table "not_evaluated", with a remark for each gap. What the format has no place for
 * becomes a warning. */
void gaps_add_table(const struct app *app, const struct gaps *gaps, struct document *document);
