/* What --dry-run and --list print. */
#pragma once

#include "base/buffer.h"
#include "record/pmu/plan.h"

/* One JSON object a line, for each event in the order of opening. */
void show_plan(const struct plan *plan, struct buffer *out);
/* The events that -e takes on the request's machine. */
struct error *show_events(const struct request *request, struct buffer *out);
