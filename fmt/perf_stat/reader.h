/* Saved `perf stat` output, in its plain, -x and -j forms.
 *
 * The last line that only perf can have printed gives the form, and every line is then read in that
 * form, into fields of text. Those of the last run become numbers once its decimal mark is known.
 */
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
