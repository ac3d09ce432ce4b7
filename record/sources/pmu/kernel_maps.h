/* The running kernel and its modules as mappings. Unlike those of processes, no record announces
 * them. */
#pragma once

#include "fmt/trace/sideband.h"

/* `sysfs` stands for /sys, and `procfs` for /proc. */
void kernel_add_mappings(const char *sysfs, const char *procfs, struct sideband *sideband);
