/* Whether bytes look like perf's records. The format has no checksums, so this is all that tells
 * them from damage. */
#pragma once

#include "fmt/perf/record.h"

/* No later version will get this far: the kernel and perf each add about one type a year. */
enum { PERF_TYPE_LIMIT = 256 };

bool perf_known_type(uint32_t type);
bool perf_starts_with_record(struct cursor in);
/* Of a record that is no sample: whether its type may exist, and can have this size and content. */
bool perf_plausible_other(const struct perf_record *record);
/* Whether a sample, of exactly the right size and with a record after it, lies in the first `size`
 * bytes. */
bool perf_holds_sample(const struct perf_decoder *decoder, struct cursor in, size_t size);
bool perf_plausible_sample(const struct perf_decoder *decoder, const struct perf_record *record);
