/* Valgrind's log is kept from the user, except where it shows that the command did not run as it
 * would have without the simulator. */
#pragma once

#include "base/notes.h"
#include "fmt/trace/sideband.h"

#define SIM_NATIVE_HINT "--source software runs the command natively"

/* Adds a gap to `outcome` for each such line of `log`. Most programs do without a system call that
 * is refused, so that is only a note, unless the command `has_failed`. */
void sim_log_explain(const char *log, bool has_failed, struct sideband *outcome,
		     struct notes *notes);
