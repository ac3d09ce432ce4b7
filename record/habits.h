/* The commands and options of perf record, perf mem record and perf c2c record: each works, or is
 * refused with the way to do it here. docs/from-perf.md is the users' side of this. */
#pragma once

#include "base/cli/habits.h"

/* Rewrites the command line in terms of `options`. */
struct error *habits_rewrite(const struct option_table *options, int argc, char **argv,
			     struct translation *line);
