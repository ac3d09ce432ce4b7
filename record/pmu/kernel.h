/* The running kernel as a mapping. Unlike those of processes, no record announces it. */
#pragma once

#include "fmt/sideband.h"

/* `sysfs` stands for /sys. */
void kernel_add_mapping(const char *sysfs, struct sideband *sideband);
