/* The user's pager, which takes the place of standard output. */
#pragma once

#include <sys/types.h>

#include "base/error.h"

/* The zero value is a pager that has not been started. */
struct pager {
	pid_t pid;
};

/* Does nothing unless standard output is a terminal and the environment allows a pager. If none can
 * be run, the output still reaches the terminal. */
void pager_start(struct pager *pager);
/* Waits until the user leaves it. Returns `err`, unless all that says is that they left early. */
struct error *pager_finish(struct pager *pager, struct error *err);
