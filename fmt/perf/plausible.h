/* Whether bytes look like perf's records. The format has no checksums, so this is all that tells
 * them from damage. */
#pragma once

#include "fmt/perf/record.h"

bool perf_known_type(uint32_t type);
bool perf_starts_with_record(struct cursor in);
bool perf_plausible_sample(const struct perf_decoder *decoder, const struct perf_record *record);
