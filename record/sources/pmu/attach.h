/* Puts events on tasks that already run.
 *
 * A thread that starts after its parent got events inherits them; one that starts just before does
 * not, and nothing tells which is which. So threads are listed again until no new one appears, and
 * each gets events of its own. Those that now have two sets are left to duplicates.h. */
#pragma once

#include "record/core/sink.h"
#include "record/os/target.h"
#include "record/sources/pmu/open.h"

/* Sets `duplicates` if some thread may have got the events twice. */
struct error *attach_open(struct opener *opener, const struct target *target, bool *duplicates);

/* Adds the names and mappings of the target's processes, or of all if `target` is NULL. Call it
 * once changes are being reported, so that none falls between the two. */
void attach_describe(const struct target *target, struct sink *sink, struct notes *notes);
