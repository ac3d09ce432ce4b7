#include "decode/process/managed_heap.h"

#define KIB UINT64_C(1024)
#define MIB (KIB << 10)
#define GIB (MIB << 10)
#define MALLOC_ARENA (64 * MIB) /* glibc's size and alignment */

/* One process's mappings. */
struct mappings {
	const struct space *space;
	struct placement *const *at;
	size_t len;
	struct binary_set *set;
};

/* Addresses from `start` to before `end`. */
struct range {
	uint64_t start, end;
};

static const struct mapping *nth(const struct mappings *all, size_t index)
{
	return all->at[index]->mapping;
}

static struct range range_of(const struct mapping *mapping)
{
	return (struct range){ mapping->start, end_of(mapping->start, mapping->size) };
}

static bool has(struct range range, uint64_t addr)
{
	return addr >= range.start && addr < range.end;
}

static bool is_plain(const struct placement *placement)
{
	return binary_kind(placement->binary) == BINARY_ANONYMOUS &&
	       !(placement->mapping->flags & (MAPPING_EXEC | MAPPING_STACK)) &&
	       !str_eq(binary_path(placement->binary), "[heap]");
}

static bool is_reservation(const struct placement *placement)
{
	return is_plain(placement) && !(placement->mapping->flags & (MAPPING_READ | MAPPING_WRITE));
}

static bool is_file(const struct placement *placement, const char *prefix)
{
	return str_starts(path_base(binary_path(placement->binary)), prefix);
}

static const struct placement *placed_at(const struct mappings *all, uint64_t time, uint64_t addr)
{
	return space_find(all->space, LAYER_MAPPINGS, time, addr, &EXTENT_ALL);
}

static void mark(const struct mappings *all, size_t index, const char *name, struct range heap)
{
	struct range own = range_of(nth(all, index));
	if (MAX(own.start, heap.start) >= MIN(own.end, heap.end))
		return;
	all->at[index]->heap =
		binary_set_add(all->set, &(struct mapping){ .path = name, .build_id = "" });
	all->at[index]->heap_part = (struct span){ heap.start, heap.end - 1 };
}

/* A thread's stack and an arena of malloc's are opened as soon as they are reserved. */
static bool is_libc_reservation(const struct mappings *all, size_t index)
{
	enum { SOON = 8 };
	struct range reserved = range_of(nth(all, index));
	for (size_t i = index + 1; i < MIN(index + SOON, all->len); i++) {
		const struct mapping *opened = nth(all, i);
		uint64_t guard = opened->start - reserved.start;
		if (has(reserved, opened->start) && opened->flags & MAPPING_WRITE)
			return (opened->start % MALLOC_ARENA == 0 && opened->size < MIB) ||
			       (guard && guard <= LARGEST_PAGE &&
				opened->size >= reserved.end - opened->start);
	}
	return false;
}

/* The index of the first memory that was made executable within an earlier reservation, or `len`.
 */
static size_t find_code_cache(const struct mappings *all)
{
	bool has_jvm = false;
	for (size_t i = 0; i < all->len; i++) {
		const struct mapping *mapping = nth(all, i);
		has_jvm |= is_file(all->at[i], "libjvm.so");
		if (!has_jvm || !(mapping->flags & MAPPING_EXEC) || !mapping->time ||
		    binary_kind(all->at[i]->binary) != BINARY_ANONYMOUS)
			continue;
		const struct placement *before = placed_at(all, mapping->time - 1, mapping->start);
		if (before && is_reservation(before))
			return i;
	}
	return all->len;
}

/* Takes off the unused end of an arena below, and a guard above, if the kernel joined them. */
static struct range without_neighbours(const struct mappings *all, const struct mapping *mapping)
{
	struct range range = range_of(mapping);
	const struct placement *below = placed_at(all, mapping->time, range.start - 1);
	if (below && is_plain(below) && below->mapping->flags & MAPPING_WRITE &&
	    below->mapping->start == (range.start & -MALLOC_ARENA) && range.start >= 32 * GIB)
		range.start = below->mapping->start + MALLOC_ARENA;
	range.end -= (range.end - range.start) % MIB;
	return range;
}

static bool is_opened_at(const struct mappings *all, size_t from, uint64_t start)
{
	for (size_t i = from; i < all->len; i++)
		if (nth(all, i)->start == start && nth(all, i)->flags & MAPPING_WRITE)
			return true;
	return false;
}

/* HotSpot gives back a heap that is not aligned to its regions, and takes the middle of a larger
 * one. That looks like a collector's table, joined with the heap. But a table is larger than a
 * usual region, and the heap is first used at its start. */
static struct range aligned_anew(const struct mappings *all, size_t index, struct range first)
{
	const struct mapping *next = nth(all, index);
	uint64_t size = first.end - first.start, alignment = next->size - size;
	if (next->size <= size || alignment & (alignment - 1) || alignment < 2 * MIB ||
	    first.start % alignment == 0)
		return first;
	uint64_t start = (next->start + alignment - 1) & -alignment;
	bool moved = alignment <= MAX(2 * MIB, size / 1024) ||
		     (is_opened_at(all, index, start) && start != next->start);
	return moved ? (struct range){ start, start + size } : first;
}

static struct range java_heap_at_launch(const struct mappings *all, size_t code_cache)
{
	size_t i = code_cache;
	while (i < all->len && (!is_reservation(all->at[i]) || nth(all, i)->size < 8 * MIB ||
				is_libc_reservation(all, i)))
		i++;
	if (i + 1 >= all->len)
		return (struct range){ 0 };
	struct range heap = without_neighbours(all, nth(all, i));
	if (is_reservation(all->at[i + 1]))
		heap = aligned_anew(all, i + 1, heap);
	/* If the heap's record was lost, this is a table of the collector's, or the space for
	 * classes. */
	for (size_t other = code_cache; other < MIN(i + 32, all->len); other++)
		if (other < i
			    ? is_file(all->at[other], "classes")
			    : is_plain(all->at[other]) && nth(all, other)->flags & MAPPING_WRITE &&
				      nth(all, other)->size / 32 > heap.end - heap.start)
			return (struct range){ 0 };
	return heap;
}

/* The heap lies directly below 32 GiB or 4 GiB. Without an archive of classes, the gigabyte for
 * those may come first. Archived objects are mapped into the heap from that file. */
static struct range java_heap_with_compressed_pointers(const struct mappings *all)
{
	bool has_archive = false;
	for (size_t i = 0; i < all->len; i++)
		has_archive |= str_ends(binary_path(all->at[i]->binary), ".jsa");
	const uint64_t ends[] = { has_archive ? 32 * GIB : 31 * GIB, 4 * GIB };
	for (size_t i = 0; i < ARRAY_LEN(ends); i++) {
		uint64_t start = ends[i];
		const struct placement *piece = placed_at(all, VALUE_UNKNOWN, start - 1);
		for (; piece && piece->mapping->start >= 2 * GIB &&
		       (is_plain(piece) || is_file(piece, "classes"));
		     piece = placed_at(all, VALUE_UNKNOWN, start - 1))
			start = piece->mapping->start;
		if (start < ends[i])
			return (struct range){ start, ends[i] };
	}
	return (struct range){ 0 };
}

/* One that does not fit there starts at 64 GiB, with a part without access. */
static struct range java_heap_above_base(const struct mappings *all)
{
	struct range heap = { 64 * GIB, 64 * GIB };
	const struct placement *piece = placed_at(all, VALUE_UNKNOWN, heap.start);
	if (!piece || piece->mapping->start != heap.start || !is_reservation(piece))
		return (struct range){ 0 };
	for (; piece && heap.end < 96 * GIB && (is_plain(piece) || is_file(piece, "classes"));
	     piece = placed_at(all, VALUE_UNKNOWN, heap.end))
		heap.end = range_of(piece->mapping).end;
	return heap;
}

static void mark_java(const struct mappings *all)
{
	bool has_jvm = false, in_file = false;
	for (size_t i = 0; i < all->len; i++)
		has_jvm |= is_file(all->at[i], "libjvm.so");
	for (size_t i = 0; has_jvm && i < all->len; i++) {
		if (is_file(all->at[i], "memfd:java_heap") || is_file(all->at[i], "jvmheap.")) {
			mark(all, i, JAVA_HEAP, range_of(nth(all, i)));
			in_file = true;
		}
	}
	if (!has_jvm || in_file)
		return;
	size_t code_cache = find_code_cache(all);
	bool launched = code_cache < all->len;
	struct range heap = launched ? java_heap_at_launch(all, code_cache) : (struct range){ 0 };
	if (!heap.end && !launched)
		heap = java_heap_above_base(all);
	if (!heap.end)
		heap = java_heap_with_compressed_pointers(all);
	for (size_t i = launched ? code_cache : 0; i < all->len; i++)
		if (is_plain(all->at[i]) || is_file(all->at[i], "classes"))
			mark(all, i, JAVA_HEAP, heap);
}

#define V8_PAGE (256 * KIB)

/* To align a page, V8 first reserves nearly a page more. */
static bool was_aligned_by_v8(const struct mappings *all, const struct mapping *mapping)
{
	const struct placement *before =
		mapping->time ? placed_at(all, mapping->time - 1, mapping->start) : NULL;
	if (!before || !is_reservation(before) || before->mapping->size <= mapping->size)
		return false;
	uint64_t spare = before->mapping->size - mapping->size;
	return spare >= V8_PAGE - LARGEST_PAGE && spare < V8_PAGE;
}

/* It is where the kernel puts nothing by itself, and has no neighbour. */
static bool is_scattered(const struct mappings *all, const struct mapping *mapping)
{
	const struct placement *above = placed_at(all, mapping->time, range_of(mapping).end);
	return has((struct range){ 4 * GIB, BIT(46) }, mapping->start) &&
	       !placed_at(all, mapping->time, mapping->start - 1) &&
	       (!above || (above->mapping->start == mapping->start &&
			   above->mapping->size < mapping->size + V8_PAGE));
}

static bool is_v8_page(const struct mappings *all, size_t index)
{
	const struct mapping *mapping = nth(all, index);
	return is_plain(all->at[index]) && mapping->flags & MAPPING_READ &&
	       mapping->start % V8_PAGE == 0 &&
	       (was_aligned_by_v8(all, mapping) || is_scattered(all, mapping));
}

/* Many programs embed V8, so pages of its size at many unrelated addresses are evidence too. */
static bool has_v8(const struct mappings *all)
{
	enum { MANY = 8 };
	static const char *const files[] = { "node", "nodejs", "d8", "deno" };
	size_t scattered = 0;
	uint64_t last = 0;
	for (size_t i = 0; i < all->len && scattered < MANY; i++) {
		const struct mapping *mapping = nth(all, i);
		if (mapping->flags & MAPPING_EXEC) {
			for (size_t file = 0; file < ARRAY_LEN(files); file++)
				if (str_eq(path_base(binary_path(all->at[i]->binary)), files[file]))
					return true;
			if (is_file(all->at[i], "libnode.so") || is_file(all->at[i], "libv8"))
				return true;
		} else if (mapping->size == V8_PAGE && is_v8_page(all, i) &&
			   mapping->start / (4 * GIB) != last) {
			last = mapping->start / (4 * GIB);
			scattered++;
		}
	}
	return scattered == MANY;
}

static void mark_v8(const struct mappings *all)
{
	for (size_t i = 0, count = has_v8(all) ? all->len : 0; i < count; i++)
		if (is_v8_page(all, i))
			mark(all, i, V8_HEAP, range_of(nth(all, i)));
}

/* Go also reserves hundreds of megabytes for an index of its pages. Newer versions name what they
 * map, where the kernel lets them. */
static void mark_go(const struct mappings *all)
{
	const uint64_t first_arena = UINT64_C(0xc0) << 32, on_arm64 = UINT64_C(0x40) << 32,
		       arena = 64 * MIB;
	struct range heap = { 0 };
	bool has_index = false;
	for (size_t i = 0; i < all->len; i++) {
		struct range own = range_of(nth(all, i));
		if (is_file(all->at[i], "[anon: Go: heap]"))
			mark(all, i, GO_HEAP, own);
		if (!is_plain(all->at[i]))
			continue;
		if (!heap.end && (own.start == first_arena || own.start == on_arm64))
			heap = own;
		else if (heap.end && own.start >= heap.start && own.start <= heap.end)
			heap.end = MAX(heap.end, own.end);
		else
			has_index |= is_reservation(all->at[i]) &&
				     own.end - own.start > 2 * MALLOC_ARENA;
	}
	for (size_t i = 0; has_index && (heap.end - heap.start) % arena == 0 && i < all->len; i++)
		if (is_plain(all->at[i]))
			mark(all, i, GO_HEAP, heap);
}

void managed_heaps_mark(const struct space *space, struct placement *const *placements,
			size_t count, struct binary_set *set)
{
	struct mappings all = { space, placements, count, set };
	mark_go(&all);
	mark_v8(&all);
	mark_java(&all);
}
