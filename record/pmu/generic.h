/* The events that the kernel names alike on every machine, in perf's spelling. */
#pragma once

#include "record/pmu/plan.h"

/* Takes "NAME" or "NAME:MODIFIERS". Fills the event's PMU and provenance, and of its attributes the
 * encoding, the modes, the default rate, and the sample fields that mean something for it. */
struct error *generic_event_parse(const char *text, struct planned_event *event);
