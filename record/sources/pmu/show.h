/* What --dry-run and --list print. */
#pragma once

#include "base/buffer.h"
#include "base/cli/suggest.h"
#include "record/sources/pmu/plan.h"

/* One JSON object a line, for each event in the order of opening. */
void show_plan(const struct plan *plan, struct buffer *out);
/* The events that -e takes on the request's machine. */
struct error *show_events(const struct request *request, struct buffer *out);
/* Only the names, for completion. What cannot be read is left out. */
void show_event_names(const struct request *request, struct words *out);
void show_metric_names(const struct request *request, struct words *out);
