/* Which CPU a plan is for. An id is spelled as perf's mapfile.csv has it (GenuineIntel-6-8F-8,
 * 0x004e1202, 0x00000000410fd0c0) or as perf.data has it (GenuineIntel,6,143,8 and 78,4610). */
#pragma once

#include "base/error.h"

enum cpu_vendor { CPU_UNKNOWN, CPU_INTEL, CPU_AMD, CPU_OTHER_X86, CPU_ARM, CPU_POWER };

struct cpu_id {
	enum cpu_vendor vendor;
	uint64_t family, stepping; /* of x86 */
	uint64_t model;		   /* x86's model, Arm's MIDR, or the upper half of POWER's PVR */
};

struct error *cpu_id_parse(const char *text, struct cpu_id *id);
/* That of the machine that runs this program, for the caller to free; or NULL. */
char *cpu_id_native(void);
