/* What a trace says about the machine that recorded it. */
#pragma once

#include "fmt/trace/sideband.h"

/* Fills the side-band's machine and CPUs. `sysfs` stands for /sys; `argv` is memrec's own. */
void machine_describe(const char *sysfs, char *const *argv, struct sideband *sideband);

/* Replaces `numbers` by those of a file such as sysfs has: "0-3,8". False if there are none. */
bool machine_read_list(u64_vec *numbers, const char *path_format, ...) PRINTF_LIKE(2, 3);
/* Replaces `cpus` by those that are online. There is at least one. */
void machine_online_cpus(const char *sysfs, u64_vec *cpus);

/* The CPU's identity in perf.data's spelling, for the caller to free; NULL if it is not known.
 * `arch` is as `uname -m` gives it, and `cpuinfo` is the text of /proc/cpuinfo. */
char *machine_cpuid(const char *arch, const char *cpuinfo, const char *sysfs);
