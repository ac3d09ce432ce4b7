/* How a catalogue's names for PMUs relate to those of sysfs. catalog.h declares the matching. */
#pragma once

#include "base/arena.h"

/* The PMU that a Unit stands for. */
const char *pmu_of_unit(const char *unit, struct arena *arena);
/* Whether a POSIX extended regular expression matches all of the text. One that is faulty, or too
 * intricate to be safe, does not. */
bool pattern_matches(const char *pattern, const char *text, bool any_case);
bool pattern_is_valid(const char *pattern);
/* An Arm ID also stands for the later variants and revisions of its part. */
bool midr_matches(uint64_t least, uint64_t midr);
