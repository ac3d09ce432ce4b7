/* Valgrind's log is kept from the user, except where it shows that the command did not run as it
 * would have without the simulator. */
#pragma once

#include "base/notes.h"

/* Adds a note for each such line of `log`. */
void sim_log_explain(const char *log, struct notes *notes);
/* Whether Valgrind gave up, through no fault of the command. */
bool sim_log_tells_of_failure(const char *log);
