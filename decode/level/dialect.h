/* Some drivers write data_src words that, taken at face value, say something else than what the CPU
 * found. This turns them into words that say it plainly. The trace keeps the raw ones. */
#pragma once

#include "fmt/trace/sideband.h"

enum dialect {
	DIALECT_COMMON,	     /* for the words that only one driver writes, whoever recorded them */
	DIALECT_ATOM_STORES, /* which say LOAD before Linux 6.12.122 and 7.3 */
	DIALECT_IBS,
	DIALECT_IBS_L2_UNSURE, /* with AMD's erratum 1293, or on a CPU that is not known */
};

enum dialect dialect_of(const struct machine *machine, const struct event *event);
void dialect_translate(enum dialect dialect, const uint64_t *raw, size_t count, uint64_t *plain);
