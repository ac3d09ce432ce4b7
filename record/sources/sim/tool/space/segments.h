/* A table of segments that do not overlap, free ones among them. It has no limit, and takes
 * logarithmic time. A pointer into it holds until the next change. */
#pragma once

#include <pub_tool_basics.h>

#include <pub_tool_aspacemgr.h>

/* Like the core, leave the addresses below to those who ask for them. */
enum { LOWEST_CHOICE = 64 << 20 };

/* Zero is an empty table. */
struct segments {
	struct segment_node *root;
};

/* The segment that holds `addr`, or else the next one, or NULL. */
NSegment *segments_from(const struct segments *table, Addr addr);
/* The file of a segment of this table, or NULL. */
const HChar *segments_path(const NSegment *segment);
/* Replaces what it overlaps, and joins neighbours that continue it. Copies `path`, if any. */
void segments_put(struct segments *table, NSegment segment, const HChar *path);
/* The lowest address for a new mapping, or 0 if no free segment is large enough. */
Addr segments_find_room(const struct segments *table, SizeT size);
/* The part of `segment` from `start` to `last`. */
NSegment segment_part(NSegment segment, Addr start, Addr last);

/* A table can instead give each address a value, at first 0. The core's RangeMap does that too, but
 * takes linear time for each change. */
void ranges_set(struct segments *table, Addr first, Addr last, UWord value);
struct range {
	Addr first, last; /* all that has this value */
	UWord value;
};
struct range ranges_at(const struct segments *table, Addr addr);
