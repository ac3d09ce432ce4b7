/* The commands and options of perf report, mem, c2c, script and annotate: each works, or is refused
 * with the way to do it here. docs/from-perf.md is the users' side of this. */
#pragma once

#include "report/app/settings.h"

/* Fills the settings from the command line. */
struct error *habits_parse(int argc, char **argv, struct settings *settings);
