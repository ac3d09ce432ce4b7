/* From the rows of one run to counts: the decimal mark, the values, the latencies and the times. */
#pragma once

#include "fmt/perf_stat/reader.h"
#include "fmt/perf_stat/row.h"

/* `path` is for messages. */
struct error *stat_convert(const stat_rows *rows, const char *path, enum perf_stat_decimal decimal,
			   struct notes *notes, struct counts *counts);
