/* The marked events of POWER7 that concern memory. Older kernels list none of them in sysfs. */
#pragma once

#include "record/sources/event/sysfs.h"

bool power7_is_pmu(const struct sysfs *host, const struct sysfs_pmu *pmu);
/* 0 if it is none of these events. */
uint64_t power7_code_of(const char *name);
