/* Puts events on tasks that already run.
 *
 * A thread that starts after its parent got events inherits them; one that starts just before does
 * not, and nothing tells which is which. So threads are listed again until no new one appears, and
 * each gets events of its own. Those that now have two sets are left to twins.h. */
#pragma once

#include "record/pmu/open.h"
#include "record/sink.h"
#include "record/target.h"

/* For --tid: only the named threads are sampled, but any thread of the process may map what they
 * touch. Gives the plan an undelayed event that can follow all threads. */
void attach_plan_threads(struct plan *plan);

/* Sets `twins` if some thread may have got the events twice. */
struct error *attach_open(struct opener *opener, const struct targets *targets, bool *twins);

/* Adds the names and mappings of the targets, or of all processes if `targets` is NULL. Call it
 * once changes are being reported, so that none falls between the two. */
void attach_describe(const struct targets *targets, struct sink *sink, struct notes *notes);
