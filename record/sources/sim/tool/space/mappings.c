/* Reports the program's mappings as the kernel would, from Valgrind's table of segments. */
#include "record/sources/sim/tool/tool.h"

#include <pub_tool_aspacemgr.h>
#include <pub_tool_machine.h>

#include "record/sources/sim/tool/space/segments.h"

/* What the segments do not say about an address. */
enum use { USE_PRIVATE, USE_SHARED, USE_HEAP, USE_STACK };

static const HChar *const anonymous_names[] = {
	[USE_PRIVATE] = "//anon",
	[USE_SHARED] = "/dev/zero (deleted)",
	[USE_HEAP] = "[heap]",
	[USE_STACK] = "[stack]",
};

static struct segments uses;
static enum use next_use; /* of what the current system call maps */
static Addr heap_start;
static Bool is_reprotecting;

enum { MAP_STACK = 0x20000 };  /* Valgrind's headers lack it */
static struct segments stacks; /* the start of the mapping, if it had MAP_STACK; else 0 */
static Bool next_is_stack;

/* Of shared memory without a file: its inode, for which the kernel gives a System V segment's ID,
 * and the address at which its offset is 0. */
static struct segments segment_ids, origins;
static UWord next_segment_id, next_origin;

/* Lowers *last to the end of the stretch that has the same use as `addr`. */
static enum use use_at(Addr addr, Addr *last)
{
	struct range range = ranges_at(&uses, addr);
	*last = VG_MIN(*last, range.last);
	return range.value;
}

/* Each shared mapping of /dev/zero is new memory. */
static Bool has_file(const NSegment *segment, enum use use)
{
	return segment->kind == SkFileC &&
	       (use != USE_SHARED ||
		VG_(strcmp)(VG_(am_get_filename)(segment) ?: "", "/dev/zero") != 0);
}

static void report_segment(const NSegment *segment, Addr start, Addr last, enum use use)
{
	struct wire_mapping mapping = {
		.start = start,
		.size = last - start + 1,
		.read = segment->hasR,
		.write = segment->hasW,
		.exec = segment->hasX,
		.shared = use == USE_SHARED || segment->kind == SkShmC,
	};
	const HChar *path = anonymous_names[use];
	if (mapping.shared && !has_file(segment, use)) {
		mapping.inode = ranges_at(&segment_ids, start).value;
		mapping.offset = start - ranges_at(&origins, start).value;
		path = segment->kind == SkShmC ? "/SYSV (deleted)" : path;
	} else if (segment->kind == SkFileC) {
		mapping.offset = segment->offset + (start - segment->start);
		mapping.device = segment->dev;
		mapping.inode = segment->ino;
		path = VG_(am_get_filename)(segment);
	}
	channel_put(tasks_header(WIRE_MAPPING), &mapping, sizeof(mapping),
		    path ? path : "//unknown");
	shared_memory_mapped(&mapping);
	if (mapping.exec && mapping.inode) {
		heap_code_changed();
		/* Either lets memrec open the file while it is there. */
		if (options_settings()->heap && !is_reprotecting)
			watches_ask(&mapping);
		else
			channel_flush();
	} else if (mapping.exec) {
		channel_flush(); /* it may be a copy of a file's code: see text_watch.h */
	}
}

static void report_range(Addr start, SizeT size)
{
	Addr end = VG_PGROUNDUP(start + size);
	for (Addr at = VG_PGROUNDDN(start); at < end;) {
		const NSegment *segment = VG_(am_find_nsegment)(at);
		if (!segment)
			return;
		Addr last = segment->end < end ? segment->end : end - 1;
		enum use use = use_at(at, &last);
		/* Valgrind joins neighbouring segments, though each may be other memory. */
		last = VG_MIN(last, ranges_at(&segment_ids, at).last);
		if (segment->kind & (SkAnonC | SkFileC | SkShmC))
			report_segment(segment, at, last, use);
		at = last + 1;
	}
}

static void set_use(Addr start, SizeT size, enum use use)
{
	if (!size)
		return;
	Addr last = VG_PGROUNDUP(start + size) - 1;
	ranges_set(&uses, start, last, use);
	ranges_set(&stacks, start, last, next_is_stack ? start : 0);
	ranges_set(&segment_ids, start, last, next_segment_id);
}

/* For the heap and the stack, which Valgrind keeps as part segment and part reservation. */
static void report_area(Addr start, Addr end, enum use use)
{
	struct wire_mapping area = { .start = start, .size = end - start, .read = 1, .write = 1 };
	set_use(start, area.size, use);
	channel_put(tasks_header(WIRE_MAPPING), &area, sizeof(area), anonymous_names[use]);
}

/* All that the stack may grow to, since nothing announces its growth. */
void mappings_report_stack(ThreadId main_thread)
{
	Addr end = VG_PGROUNDUP(VG_(thread_get_stack_max)(main_thread));
	report_area(VG_PGROUNDDN(end - VG_(thread_get_stack_size)(main_thread)), end, USE_STACK);
}

void mappings_report_thread_stack(ThreadId id)
{
	Addr pointer = VG_(get_SP)(id) - 1;
	struct range range = ranges_at(&stacks, pointer);
	Addr last = range.last;
	const NSegment *segment = VG_(am_find_nsegment)(pointer);
	if (!range.value || !segment || segment->kind != SkAnonC ||
	    use_at(pointer, &last) != USE_PRIVATE)
		return;
	Addr first = VG_MAX(range.first, segment->start);
	struct wire_mapping stack = { .start = first,
				      .size = VG_MIN(last, segment->end) - first + 1,
				      .read = segment->hasR,
				      .write = segment->hasW,
				      .exec = segment->hasX,
				      .stack = 1 };
	channel_put(tasks_header(WIRE_MAPPING), &stack, sizeof(stack),
		    anonymous_names[USE_PRIVATE]);
}

static void heap_grew(Addr start, SizeT size, ThreadId id UNUSED)
{
	if (!size)
		return;
	if (!heap_start)
		heap_start = VG_PGROUNDDN(start);
	report_area(heap_start, VG_PGROUNDUP(start + size), USE_HEAP);
}

static void set_origin(Addr start, SizeT size)
{
	const NSegment *segment = VG_(am_find_nsegment)(start);
	if (size && (next_use == USE_SHARED || (segment && segment->kind == SkShmC)))
		ranges_set(&origins, start, VG_PGROUNDUP(start + size) - 1, next_origin ?: start);
}

static void mapped(Addr start, SizeT size, Bool read UNUSED, Bool write UNUSED, Bool exec UNUSED,
		   ULong debug_info UNUSED)
{
	heap_replaced(start, size);
	set_use(start, size, next_use);
	set_origin(start, size);
	report_range(start, size);
}

static void moved(Addr from, Addr to, SizeT size)
{
	next_origin += to - from;
	heap_replaced(to, size);
	set_use(to, size, next_use);
	set_origin(to, size);
	report_range(to, size);
}

static void reprotected(Addr start, SizeT size, Bool read UNUSED, Bool write UNUSED,
			Bool exec UNUSED)
{
	report_range(start, size);
}

static void given_back(Addr start, SizeT size)
{
	heap_replaced(start, size);
	backing_unmapped(start, size);
}

static void unmapped(Addr start, SizeT size)
{
	set_use(start, size, USE_PRIVATE);
	given_back(start, size);
}

void mappings_before_syscall(UInt number, const UWord *args)
{
	Addr last = 0;
	is_reprotecting = number == __NR_mprotect;
	next_is_stack = number == __NR_mmap && (args[3] & MAP_STACK);
	next_segment_id = number == __NR_mremap ? ranges_at(&segment_ids, args[0]).value : 0;
	next_origin = number == __NR_mremap ? ranges_at(&origins, args[0]).value : 0;
	if (number == __NR_mmap && (args[3] & VKI_MAP_SHARED))
		next_segment_id = shared_memory_new_inode();
#ifdef __NR_shmat
	if (number == __NR_shmat)
		next_segment_id = args[0];
#endif
	if (number == __NR_mremap)
		next_use = use_at(args[0], &last);
	else
		next_use = number == __NR_mmap && (args[3] & VKI_MAP_SHARED) ? USE_SHARED
									     : USE_PRIVATE;
}

void mappings_start(void)
{
	VG_(track_new_mem_startup)(mapped);
	VG_(track_new_mem_mmap)(mapped);
	VG_(track_copy_mem_remap)(moved);
	VG_(track_change_mem_mprotect)(reprotected);
	VG_(track_die_mem_munmap)(unmapped);
	VG_(track_new_mem_brk)(heap_grew);
	VG_(track_die_mem_brk)(given_back);
}
