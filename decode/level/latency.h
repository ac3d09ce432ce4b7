/* Which latency each of a sample's three weight fields is. That depends on the architecture that
 * recorded it, never on the one that reads it. A field that is 0 was not given. */
#pragma once

#include "fmt/trace/sideband.h"

enum latency {
	LATENCY_ACCESS,	     /* the load's or store's own: perf's "weight" */
	LATENCY_INSTRUCTION, /* Intel: dispatch to retirement; AMD: tag to retire; POWER: finish */
	LATENCY_STAGE,	     /* POWER10: dispatch cycles */
	LATENCY_RETIRE,	     /* Intel: cycles since the previous instruction retired */
	LATENCY_COUNT
};

/* False if that architecture has no such latency. */
bool latency_column(const struct machine *machine, enum latency latency, enum column *column);
/* perf's name for it: "weight", "ins_lat", "p_stage_cyc", "retire_lat". */
const char *latency_name(enum latency latency);
