/* POWER7's memory levels. Mainline kernels leave data_src empty on this CPU, but the MMCRA register
 * has the answer: its DCACHE_SRC field says where a marked load that missed L1 was served. */
#pragma once

#include "fmt/trace/batch.h"

/* DCACHE_SRC's 16 values, and then these. */
enum { POWER7_SOURCE_L1 = 16, POWER7_SOURCE_UNKNOWN };

/* The data_src of an instruction that missed L1: the architecture-neutral level, and HITM for a
 * line that was modified in another core's cache. 0 if MMCRA does not say that it missed. */
uint64_t power7_miss_data_src(uint64_t mmcra);

/* The exact source. Without MMCRA (VALUE_UNKNOWN) it follows only from some neutral levels. */
unsigned power7_source(uint64_t mmcra, uint64_t data_src);
/* "L21_MOD", "RMEM", "N/A". */
const char *power7_source_name(unsigned source);

/* Whether the line came, modified, from another core of this chip. Its level calls that remote. */
bool power7_is_local_hitm(uint64_t data_src);
