/* What --dry-run and --list print. */
#pragma once

#include "base/buffer.h"
#include "record/sources/pmu/plan.h"

/* One JSON object a line, for each event in the order of opening. */
void show_plan(const struct plan *plan, struct buffer *out);
/* The events that -e takes on the machine. */
struct error *show_events(const struct machine_options *machine,
			  const struct sample_options *sampling, struct buffer *out);
