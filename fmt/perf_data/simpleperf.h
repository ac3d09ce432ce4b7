/* What Android's simpleperf adds to perf.data, as far as the samples depend on it. */
#pragma once

#include "fmt/perf_data/header.h"

/* Takes the record that gives events further IDs, as for a CPU that came online. False for any
 * other record. */
bool simpleperf_add_ids(struct perf_decoder *decoder, const struct perf_record *record);
/* The section of keys and values, which names the events and the recorder. */
void simpleperf_take_meta_info(struct perf_header *header, struct cursor *in);
