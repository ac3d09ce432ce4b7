#include "decode/level/cpu_model.h"

/* "AuthenticAMD,25,17,1" */
struct amd_model machine_amd_model(const struct machine *machine)
{
	const char *id = machine->cpuid;
	if (!str_starts(id, "AuthenticAMD,") && !str_starts(id, "HygonGenuine,"))
		return (struct amd_model){ 0 };
	char *rest;
	uint64_t family = strtoull(strchr(id, ',') + 1, &rest, 10);
	return (struct amd_model){ family, *rest == ',' ? strtoull(rest + 1, NULL, 10) : 0 };
}

/* The PVR's halves in decimal, "63,513", or as newer versions of perf write it, "0x003f0201". */
uint64_t machine_power_version(const struct machine *machine)
{
	const char *id = machine->cpuid;
	if (!str_starts(machine->arch, "ppc"))
		return 0;
	return str_starts(id, "0x") ? strtoull(id, NULL, 16) >> 16 : strtoull(id, NULL, 10);
}
