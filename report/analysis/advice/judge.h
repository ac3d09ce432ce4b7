/* Applies the rules to the evidence. */
#pragma once

#include "report/analysis/advice/finding.h"
#include "report/analysis/evidence/walk.h"
#include "report/analysis/sharing.h"

/* One of the rules that have a `verdict`. */
void judge_lines(struct findings *findings, enum rule_id rule, const struct sharing *sharing);
/* All that have a `judge`. Call it after the others, whose findings bear on the evidence. */
struct error *judge_walks(struct findings *findings, const struct result *evidence,
			  struct walks *walks);
