#include "record/sources/event/power7.h"

enum { PVR_POWER7 = 0x3f, PVR_POWER7_PLUS = 0x4a };

static const struct {
	const char *name;
	uint64_t code;
} power7_events[] = {
	{ "PM_MRK_GRP_CMPL", 0x40030 },
	{ "PM_MRK_LD_MISS_L1", 0x20036 },
	{ "PM_MRK_ST_CMPL", 0x10034 },
	{ "PM_MRK_DATA_FROM_L2", 0x1d040 },
	{ "PM_MRK_DATA_FROM_L2MISS", 0x4d048 },
	{ "PM_MRK_DATA_FROM_L3", 0x1d048 },
	{ "PM_MRK_DATA_FROM_L3MISS", 0x2d048 },
	{ "PM_MRK_DATA_FROM_L21_SHR", 0x3d04e },
	{ "PM_MRK_DATA_FROM_L21_MOD", 0x3d046 },
	{ "PM_MRK_DATA_FROM_L31_SHR", 0x1d04e },
	{ "PM_MRK_DATA_FROM_L31_MOD", 0x1d044 },
	{ "PM_MRK_DATA_FROM_RL2L3_SHR", 0x1d04c },
	{ "PM_MRK_DATA_FROM_RL2L3_MOD", 0x1d042 },
	{ "PM_MRK_DATA_FROM_DL2L3_SHR", 0x3d044 },
	{ "PM_MRK_DATA_FROM_DL2L3_MOD", 0x3d04c },
	{ "PM_MRK_DATA_FROM_LMEM", 0x3d04a },
	{ "PM_MRK_DATA_FROM_RMEM", 0x3d042 },
	{ "PM_MRK_DATA_FROM_DMEM", 0x1d04a },
};

uint64_t power7_code_of(const char *name)
{
	for (size_t i = 0; i < ARRAY_LEN(power7_events); i++)
		if (!strcasecmp(name, power7_events[i].name))
			return power7_events[i].code;
	return 0;
}

/* Without a CPU id, POWER7 is known by its only term, an event code of 20 bits. */
bool power7_is_pmu(const struct sysfs *host, const struct sysfs_pmu *pmu)
{
	if (!str_eq(pmu->name, "cpu"))
		return false;
	if (host->cpu.vendor != CPU_UNKNOWN)
		return host->cpu.vendor == CPU_POWER &&
		       (host->cpu.model == PVR_POWER7 || host->cpu.model == PVR_POWER7_PLUS);
	return pmu->formats.len == 1 && str_eq(pmu->formats.at[0].text, "config:0-19");
}
