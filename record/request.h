/* What the user asked memrec to do. The zero value is the default; strings point into argv. */
#pragma once

#include "base/vec.h"

#define DEFAULT_OUTPUT "memrec.data"

/* In the order of --source's choices. */
enum source_choice { SOURCE_AUTO, SOURCE_HARDWARE, SOURCE_SIM, SOURCE_SOFTWARE };

enum access_type { ACCESS_LOAD = 1, ACCESS_STORE = 2 };

struct request {
	const char *output;
	enum source_choice source;
	str_vec events;
	uint64_t period, frequency;
	unsigned types; /* of enum access_type; 0 is both */
	bool call_chains;
	const char *sysfs; /* stands for /sys */

	/* The simulator's settings. */
	const char *cache;

	str_vec command; /* a NULL follows the last word */
};

static inline const char *request_sysfs(const struct request *request)
{
	return request->sysfs ? request->sysfs : "/sys";
}
