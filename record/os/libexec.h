/* Finds the files that memrec loads into the command, in the build tree or where it is installed.
 */
#pragma once

#include "base/arena.h"
#include "base/error.h"

/* The absolute path of the file `name`, which messages call `what`. Fails with ERR_UNSUPPORTED if
 * it is missing. */
struct error *libexec_find(const char *what, const char *name, struct arena *arena, char **path);
