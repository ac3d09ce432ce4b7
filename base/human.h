/* Numbers as people read them. The result is a value, so that a call can stand among the arguments
 * of printf: `human_count(n).text`. */
#pragma once

#include "base/util.h"

struct human {
	char text[32];
};

/* "1,234,567" */
struct human human_count(uint64_t count);
/* "1,234,567", "12.35", "0.00123"; or "-" for NAN */
struct human human_number(double number);
/* "12.345", "0.004", "0.0000123" */
struct human human_seconds(double seconds);
/* "512 B", "32 KiB", "1.5 MiB" */
struct human human_size(uint64_t bytes);

/* Rounds an estimate to two digits. */
uint64_t human_rough(uint64_t count);

static inline const char *plural(uint64_t count)
{
	return count == 1 ? "" : "s";
}
