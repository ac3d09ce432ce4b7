/* SPDX-License-Identifier: GPL-2.0-only */
/* Included by the SPE driver after its own headers, so that its system registers are fake ones. */
#pragma once

#include <asm/sysreg.h>

u64 fake_spe_read(u32 name);
void fake_spe_write(u32 name, u64 value);

#undef read_sysreg_s
#undef write_sysreg_s
#define read_sysreg_s(name) fake_spe_read(name)
#define write_sysreg_s(value, name) fake_spe_write(name, value)
