/* Saved `perf stat` output, in its plain, -x and -j forms.
 *
 * Each line is split into the fields of a row, still as text, by the syntax that fits it; other
 * lines are the counted command's. Once all rows are known, they decide together whether the file
 * has decimal points or commas, and only then do the fields become numbers. */
#pragma once

#include "base/error.h"
#include "base/notes.h"
#include "fmt/trace/counts.h"

enum perf_stat_decimal {
	PERF_STAT_DECIMAL_AUTO,
	PERF_STAT_DECIMAL_POINT,
	PERF_STAT_DECIMAL_COMMA,
};

struct perf_stat_options {
	enum perf_stat_decimal decimal; /* as given by --decimal */
	bool no_quotes; /* in warnings, since a stray line may be a part of the command */
};

/* `text` is UTF-8 with \n line ends, and `path` is for messages. Fills the empty `counts`, which
 * the caller ends even after a failure, and calls counts_finish(). */
struct error *perf_stat_read(const char *text, const char *path,
			     const struct perf_stat_options *options, struct notes *notes,
			     struct counts *counts);
