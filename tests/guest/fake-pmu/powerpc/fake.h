/* SPDX-License-Identifier: GPL-2.0-only */
/* Included last by the POWER PMU drivers, so that their special-purpose registers are fake.c's. */
#include <asm/reg.h>

unsigned long fake_mfspr(unsigned int number);
void fake_mtspr(unsigned int number, unsigned long value);

#undef mfspr
#undef mtspr
#define mfspr(number) fake_mfspr(number)
#define mtspr(number, value) fake_mtspr(number, value)
