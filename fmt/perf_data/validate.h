/* Whether bytes look like perf's records. The format has no checksums, so this is all that tells
 * them from damage.
 *
 * A sound record must always pass, and its addresses, sizes and names can spell anything, a
 * record's header included. So the bytes that its type accounts for are never evidence against it.
 */
#pragma once

#include "fmt/perf_abi/record.h"

/* The kernel's and perf's. */
bool perf_known_type(uint32_t type);
bool perf_simpleperf_type(uint32_t type);
/* Whether a header of one of those comes next. */
bool perf_starts_with_record(struct cursor in);
bool perf_valid_sample(const struct perf_decoder *decoder, const struct perf_record *record);
/* Of a record that is no sample: whether its type may exist, and can have this size and content. */
bool perf_valid_other(const struct perf_record *record);
/* Of such a record: whether its size must be wrong, as it covers a run of samples that goes on in
 * the bytes `after` it. Garbage with a long size often ends, by chance, where a true record starts.
 */
bool perf_hides_samples(const struct perf_decoder *decoder, const struct perf_record *record,
			struct cursor after);
