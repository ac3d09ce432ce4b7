#include "decode/level/latency.h"

bool latency_column(const struct machine *machine, enum latency latency, enum column *column)
{
	*column = latency == LATENCY_ACCESS	   ? COL_WEIGHT1
		  : latency == LATENCY_INSTRUCTION ? COL_WEIGHT2
						   : COL_WEIGHT3;
	const char *arch = machine->arch;
	if (latency == LATENCY_STAGE)
		return str_starts(arch, "ppc") || str_starts(arch, "powerpc");
	if (latency == LATENCY_RETIRE)
		return str_starts(arch, "x86") || (arch[0] == 'i' && str_ends(arch, "86"));
	return true;
}

const char *latency_name(enum latency latency)
{
	static const char *const names[LATENCY_COUNT] = { "weight", "ins_lat", "p_stage_cyc",
							  "retire_lat" };
	return names[latency];
}
