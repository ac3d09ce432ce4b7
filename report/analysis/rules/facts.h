/* What several rules need to know of the machine and the source. */
#pragma once

#include "report/analysis/evidence/walk.h"

/* The ns that a line takes if the walk's data is read in order, on a typical server core. */
double stream_line_time(const struct walk *walk);
/* The page walk's part in the time of those of its accesses that need one. */
double page_walk_share(const struct walk *walk);
/* Whether most of its latency is that of lines from beyond L2, or else a timer has seen it wait. */
bool waits_beyond_l2(const struct walk *walk);

/* The walk's loop, or the one round it: "the loop at a.c:12". */
const char *loop_name(const struct walk *walk, bool outer, struct arena *arena);
/* The name of the walk's struct, or NULL. */
const char *record_name(const struct walk *walk, struct arena *arena);
/* Appends where to find the new definition, for a walk that has a struct. */
void put_layout_hint(const struct walk *walk, struct buffer *out);
/* Appends what huge pages would save, if that is much. */
void put_huge_page_hint(const struct walk *walk, struct buffer *out);
/* Appends how far its addresses range and how many go beyond L2, as far as those are known. */
void put_reach(const struct walk *walk, const struct accesses *accesses, struct buffer *out);
