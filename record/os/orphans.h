/* The processes that the command leaves behind, whichever source records it.
 *
 * memrec makes itself the reaper of its descendants, so one that loses its parent becomes memrec's
 * child, even after setsid(). Once the command has ended, any child that memrec still has has
 * outlived it. The zero value is ready for orphans_adopt(). */
#pragma once

#include "fmt/trace/sideband.h"

struct orphans {
	u64_vec inherited; /* children of whoever executed memrec, such as a shell's `2> >(tee)` */
};

/* Call it before the command is forked. */
void orphans_adopt(struct orphans *orphans);
void orphans_deinit(struct orphans *orphans);

/* Call these once the command and all other children that have ended are reaped. */
bool orphans_remain(const struct orphans *orphans);
/* Adds a gap to `outcome` if some remain. */
void orphans_report(const struct orphans *orphans, struct sideband *outcome);
