/* The page and the profile are made to be passed on, and a command line may hold a password. So
 * they name only the program, unless the user gives --with-command. */
#pragma once

#include "fmt/trace/counts.h"
#include "fmt/trace/sideband.h"

/* The recorded program's name, or "" if that is not known. It lasts as long as the side-band. */
const char *redact_command(const struct sideband *sideband);
/* Cuts `counts->command` down. `sideband` is that of their trace, or NULL if they have none. */
void redact_counts(struct counts *counts, const struct sideband *sideband);
