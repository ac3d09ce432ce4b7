/* From the rows of one run to counts: the decimal mark, the values, the latencies and the times. */
#pragma once

#include "fmt/perf_stat/cores.h"
#include "fmt/perf_stat/reader.h"
#include "fmt/perf_stat/row.h"

/* `rows` holds only STAT_COUNT and STAT_FOOTER rows. `path` is for messages. */
struct error *stat_assemble(const stat_rows *rows, const char *path, enum perf_stat_decimal decimal,
			    enum stat_target target, struct notes *notes, struct counts *counts);
