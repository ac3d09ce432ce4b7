/* Holds what each rule needs against what the events and their samples tell. */
#pragma once

#include "report/analysis/sharing.h"

/* Adds a gap for all that a rule cannot judge. */
void needs_find_gaps(struct dataset *dataset, const struct result *evidence,
		     const struct sharing *sharing, struct gaps *gaps);
