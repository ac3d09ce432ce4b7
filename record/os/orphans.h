/* The processes that the command leaves behind, whichever source records it.
 *
 * memrec makes itself the reaper of its descendants, so one that loses its parent becomes memrec's
 * child, even after setsid(). Once the command has ended, any child that memrec still has has
 * outlived it. */
#pragma once

#include <sys/types.h>

#include "fmt/trace/sideband.h"

/* Call it before the command is forked. `inherited` gets the children of whoever executed
 * memrec, such as a shell's `2> >(tee)`. Before a second run, it gets those that the first left
 * too. */
void orphans_adopt(u64_vec *inherited);
/* For a child that memrec has made since, and that is none of the command's. */
void orphans_exempt(u64_vec *inherited, pid_t child);

/* Call these once the command and all other children that have ended are reaped. */
bool orphans_remain(const u64_vec *inherited);
/* Sends SIGTERM to those that are not in `told`, and adds them to it. */
void orphans_terminate(const u64_vec *inherited, u64_vec *told);
/* Adds a gap to `outcome` if some remain. */
void orphans_report(const u64_vec *inherited, struct sideband *outcome);
