/* The table is a treap: a search tree by address, and a heap by a hash of the address. */
#include "record/sources/sim/tool/space/segments.h"

#include "record/sources/sim/tool/tool.h"

struct segment_node {
	NSegment segment;
	struct segment_node *below, *above;
	SizeT most_room; /* in any one node of this subtree */
	HChar path[];
};

static ULong priority(const struct segment_node *node)
{
	ULong hash = node->segment.start * 0x9e3779b97f4a7c15ULL;
	return (hash ^ hash >> 32) * 0x9e3779b97f4a7c15ULL;
}

static SizeT room_in(const NSegment *segment)
{
	if (segment->kind != SkFree || segment->end < LOWEST_CHOICE)
		return 0;
	return segment->end - VG_MAX(segment->start, LOWEST_CHOICE) + 1;
}

static SizeT most_room(const struct segment_node *tree)
{
	return tree ? tree->most_room : 0;
}

static struct segment_node *refresh(struct segment_node *node)
{
	SizeT around = VG_MAX(most_room(node->below), most_room(node->above));
	node->most_room = VG_MAX(around, room_in(&node->segment));
	return node;
}

static struct segment_node *join(struct segment_node *low, struct segment_node *high)
{
	if (!low || !high)
		return low ? low : high;
	if (priority(low) > priority(high)) {
		low->above = join(low->above, high);
		return refresh(low);
	}
	high->below = join(low, high->below);
	return refresh(high);
}

/* `low` gets the nodes that start before `addr`. */
static void split(struct segment_node *tree, Addr addr, struct segment_node **low,
		  struct segment_node **high)
{
	if (!tree) {
		*low = *high = NULL;
	} else if (tree->segment.start < addr) {
		split(tree->above, addr, &tree->above, high);
		*low = refresh(tree);
	} else {
		split(tree->below, addr, low, &tree->below);
		*high = refresh(tree);
	}
}

static struct segment_node *node_create(NSegment segment, const HChar *path)
{
	struct segment_node *node =
		VG_(malloc)("memrec.segment", sizeof(*node) + VG_(strlen)(path) + 1);
	*node = (struct segment_node){ .segment = segment };
	VG_(strcpy)(node->path, path);
	return refresh(node);
}

static void tree_destroy(struct segment_node *tree)
{
	if (!tree)
		return;
	tree_destroy(tree->below);
	tree_destroy(tree->above);
	VG_(free)(tree);
}

NSegment *segments_from(const struct segments *table, Addr addr)
{
	NSegment *found = NULL;
	for (struct segment_node *node = table->root; node;) {
		if (node->segment.end < addr) {
			node = node->above;
		} else {
			found = &node->segment;
			node = found->start <= addr ? NULL : node->below;
		}
	}
	return found;
}

static const HChar *path_of(const NSegment *segment)
{
	return ((const struct segment_node *)segment)->path;
}

const HChar *segments_path(const NSegment *segment)
{
	return *path_of(segment) ? path_of(segment) : NULL;
}

NSegment segment_part(NSegment segment, Addr start, Addr last)
{
	if (segment.kind == SkFileC)
		segment.offset += (Off64T)(start - segment.start);
	segment.start = start;
	segment.end = last;
	return segment;
}

/* Whether the two, which touch or overlap, could be parts of one mapping. */
static Bool are_alike(const NSegment *a, const NSegment *b)
{
	return a->kind == b->kind && a->kind != SkShmC && a->hasR == b->hasR &&
	       a->hasW == b->hasW && a->hasX == b->hasX && a->dev == b->dev && a->ino == b->ino &&
	       segment_part(*a, b->start, b->end).offset == b->offset;
}

void segments_put(struct segments *table, NSegment segment, const HChar *path)
{
	Addr from = segment.start, to = segment.end;	/* all that is replaced */
	struct segment_node *head = NULL, *tail = NULL; /* what is left of the neighbours */
	const NSegment *before = from ? segments_from(table, from - 1) : NULL;
	const NSegment *after = segments_from(table, to + 1);
	if (before && before->start < from) {
		if (are_alike(before, &segment)) {
			segment = segment_part(segment, before->start, segment.end);
			segment.hasT |= before->hasT;
		} else {
			head = node_create(segment_part(*before, before->start, from - 1),
					   path_of(before));
		}
		from = before->start;
	}
	if (after && after->start <= to + 1) {
		if (are_alike(after, &segment)) {
			segment.end = after->end;
			segment.hasT |= after->hasT;
		} else {
			tail = node_create(segment_part(*after, to + 1, after->end),
					   path_of(after));
		}
		to = after->end;
	}
	struct segment_node *added = join(join(head, node_create(segment, path ? path : "")), tail);
	struct segment_node *low, *replaced, *high;
	split(table->root, from, &low, &high);
	split(high, to, &replaced, &high);
	table->root = join(join(low, added), high);
	tree_destroy(replaced);
}

Addr segments_find_room(const struct segments *table, SizeT size)
{
	for (const struct segment_node *node = table->root; node;) {
		if (most_room(node->below) >= size)
			node = node->below;
		else if (room_in(&node->segment) >= size)
			return VG_MAX(node->segment.start, LOWEST_CHOICE);
		else
			node = node->above;
	}
	return 0;
}

/* The value is kept as the inode. No segment can end at the very last address. */
void ranges_set(struct segments *table, Addr first, Addr last, UWord value)
{
	if (!table->root)
		segments_put(table, (NSegment){ .end = ~0UL - 1 }, NULL);
	segments_put(table, (NSegment){ .start = first, .end = last, .ino = value }, NULL);
}

struct range ranges_at(const struct segments *table, Addr addr)
{
	const NSegment *found = segments_from(table, addr);
	if (found)
		return (struct range){ found->start, found->end, found->ino };
	return (struct range){ .first = table->root ? addr : 0, .last = ~0UL };
}
