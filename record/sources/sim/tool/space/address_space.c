/* Keeps the program's mappings in place of the core, whose table holds 30,000, takes linear time
 * for each change, and has no room beyond 128 GiB.
 *
 * The core keeps what it changes by itself: its own memory, the main stack and the brk heap. Every
 * other address is in segments.c, and the stand-ins here send each part of a range to its table. */
#include "record/sources/sim/tool/tool.h"

#include <pub_tool_libcfile.h>

#include "record/sources/sim/tool/space/segments.h"
#include "record/sources/sim/tool/stand_in.h"

/* Where the core has its own memory, and the main stack. */
#define CORE_START (64UL << 30)
#define CORE_END (128UL << 30)
/* No kernel gives a program more. */
#define LAST_ADDRESS (~0UL >> 1)

enum { PROGRAM_KINDS = SkAnonC | SkFileC | SkShmC, UNUSED_KINDS = SkFree | SkResvn };

STAND_IN(am_find_nsegment, find_segment);
ORIGINAL(am_find_nsegment, core_find_segment);
STAND_IN(am_next_nsegment, find_neighbour);
STAND_IN(am_get_filename, find_path);
ORIGINAL(am_get_filename, core_find_path);
STAND_IN(am_set_segment_hasT, note_translated);
ORIGINAL(am_set_segment_hasT, core_note_translated);
STAND_IN(am_is_valid_for_client, is_mapped);
ORIGINAL(am_is_valid_for_client, core_is_mapped);
STAND_IN(am_is_valid_for_client_or_free_or_resvn, is_mapped_or_unused);
ORIGINAL(am_is_valid_for_client_or_free_or_resvn, core_is_mapped_or_unused);
STAND_IN(am_covered_by_single_free_segment, is_free);
ORIGINAL(am_covered_by_single_free_segment, core_is_free);
STAND_IN(am_get_advisory, place);
ORIGINAL(am_get_advisory, core_place);
STAND_IN(am_get_advisory_client_simple, place_simply);
STAND_IN(am_notify_client_mmap, note_mmap);
ORIGINAL(am_notify_client_mmap, core_note_mmap);
STAND_IN(am_notify_client_shmat, note_shmat);
ORIGINAL(am_notify_client_shmat, core_note_shmat);
STAND_IN(am_notify_mprotect, note_mprotect);
ORIGINAL(am_notify_mprotect, core_note_mprotect);
STAND_IN(am_notify_munmap, note_munmap);
ORIGINAL(am_notify_munmap, core_note_munmap);
STAND_IN(am_munmap_client, unmap);
STAND_IN(am_extend_map_client, extend);
STAND_IN(am_relocate_nooverlap_client, relocate);

static struct segments table;

/* NULL if the address is the core's. */
static NSegment *our_segment(Addr addr)
{
	NSegment *segment = segments_from(&table, addr);
	return segment && segment->start <= addr ? segment : NULL;
}

/* A stretch of a range that lies in one of our segments, or in none. */
struct part {
	Addr start;
	SizeT size, left;
	NSegment *ours;
};

static Bool next_part(struct part *part)
{
	if (!part->left)
		return False;
	part->start += part->size;
	part->size = part->left;
	NSegment *next = segments_from(&table, part->start);
	part->ours = next && next->start <= part->start ? next : NULL;
	if (next)
		part->size = VG_MIN(part->left,
				    (part->ours ? next->end + 1 : next->start) - part->start);
	part->left -= part->size;
	return True;
}

#define for_each_part(part, from, bytes) \
	for (struct part part = { .start = (from), .left = (bytes) }; next_part(&(part));)

static UInt protection_of(const NSegment *segment)
{
	return (segment->hasR ? VKI_PROT_READ : 0) | (segment->hasW ? VKI_PROT_WRITE : 0) |
	       (segment->hasX ? VKI_PROT_EXEC : 0);
}

static NSegment with_protection(NSegment segment, UInt protection)
{
	segment.hasR = !!(protection & VKI_PROT_READ);
	segment.hasW = !!(protection & VKI_PROT_WRITE);
	segment.hasX = !!(protection & VKI_PROT_EXEC);
	return segment;
}

static NSegment new_segment(SegKind kind, Addr start, SizeT size)
{
	return (NSegment){
		.kind = kind, .start = start, .end = start + size - 1, .smode = SmFixed, .fnIdx = -1
	};
}

const NSegment *find_segment(Addr addr)
{
	const NSegment *segment = our_segment(addr);
	if (!segment)
		return core_find_segment(addr);
	return segment->kind == SkFree ? NULL : segment;
}

const NSegment *find_neighbour(const NSegment *segment, Bool above)
{
	if (above)
		return segment->end + 1 ? find_segment(segment->end + 1) : NULL;
	return segment->start ? find_segment(segment->start - 1) : NULL;
}

const HChar *find_path(const NSegment *segment)
{
	return segment == our_segment(segment->start) ? segments_path(segment)
						      : core_find_path(segment);
}

void note_translated(Addr addr)
{
	NSegment *segment = our_segment(addr);
	if (segment)
		segment->hasT = True;
	else
		core_note_translated(addr);
}

static Bool is_all(UInt kinds, Addr start, SizeT size, UInt protection,
		   Bool (*ask_core)(Addr, SizeT, UInt))
{
	if (start + size < start)
		return False;
	protection &= VKI_PROT_READ | VKI_PROT_WRITE | VKI_PROT_EXEC;
	for_each_part(part, start, size)
	{
		if (part.ours ? !(part.ours->kind & kinds) || protection & ~protection_of(part.ours)
			      : !ask_core(part.start, part.size, protection))
			return False;
	}
	return True;
}

Bool is_mapped(Addr start, SizeT size, UInt protection)
{
	return is_all(PROGRAM_KINDS, start, size, protection, core_is_mapped);
}

Bool is_mapped_or_unused(Addr start, SizeT size, UInt protection)
{
	return is_all(PROGRAM_KINDS | UNUSED_KINDS, start, size, protection,
		      core_is_mapped_or_unused);
}

static Bool core_has_free(Addr start, SizeT size, UInt protection UNUSED)
{
	return core_is_free(start, size);
}

Bool is_free(Addr start, SizeT size)
{
	return is_all(SkFree, start, size, 0, core_has_free);
}

Addr place(const MapRequest *request, Bool for_program, Bool *ok)
{
	if (!for_program || !table.root)
		return core_place(request, for_program, ok);
	Addr start = request->start;
	SizeT size = VG_PGROUNDUP(request->len);
	if (request->rkind == MFixed) {
		*ok = size && is_mapped_or_unused(start, size, 0);
		return *ok ? start : 0;
	}
	if (request->rkind != MHint || !is_free(start, size))
		start = size ? segments_find_room(&table, size) : 0;
	*ok = size && start;
	return start;
}

Addr place_simply(Addr start, SizeT size, Bool *ok)
{
	return place(&(MapRequest){ start ? MFixed : MAny, start, size }, True, ok);
}

static Bool tell_core(NSegment segment, Int fd)
{
	SizeT size = segment.end - segment.start + 1;
	if (segment.kind == SkFree)
		return core_note_munmap(segment.start, size);
	if (segment.kind == SkShmC)
		return core_note_shmat(segment.start, size, protection_of(&segment));
	return core_note_mmap(segment.start, size, protection_of(&segment),
			      segment.kind == SkAnonC ? VKI_MAP_ANONYMOUS : 0, fd, segment.offset);
}

/* Like the stand-ins below, returns whether code was translated from what has gone. */
static Bool note(NSegment segment, const HChar *path, Int fd)
{
	Bool translated = False;
	Addr from = segment.start; /* of the run of our segments that is still to be replaced */
	for_each_part(part, segment.start, segment.end - segment.start + 1)
	{
		Addr last = part.start + part.size - 1;
		if (part.ours) {
			translated |= part.ours->hasT;
			if (!part.left || !our_segment(last + 1))
				segments_put(&table, segment_part(segment, from, last), path);
		} else {
			translated |= tell_core(segment_part(segment, part.start, last), fd);
			from = last + 1;
		}
	}
	return translated;
}

Bool note_mmap(Addr start, SizeT size, UInt protection, UInt flags, Int fd, Off64T offset)
{
	NSegment segment = with_protection(new_segment(SkAnonC, start, size), protection);
	if (flags & VKI_MAP_ANONYMOUS)
		return note(segment, NULL, fd);
	segment.kind = SkFileC;
	segment.offset = offset;
	struct vg_stat status;
	if (VG_(fstat)(fd, &status) == 0) {
		segment.dev = status.dev;
		segment.ino = status.ino;
		segment.mode = status.mode;
	}
	HChar link[sizeof("/proc/self/fd/-2147483648")], path[VKI_PATH_MAX];
	VG_(sprintf)(link, "/proc/self/fd/%d", fd);
	SSizeT len = VG_(readlink)(link, path, sizeof(path) - 1);
	path[VG_MAX(len, 0)] = '\0';
	return note(segment, path, fd);
}

Bool note_shmat(Addr start, SizeT size, UInt protection)
{
	return note(with_protection(new_segment(SkShmC, start, size), protection), NULL, -1);
}

Bool note_munmap(Addr start, SizeT size)
{
	return note(new_segment(SkFree, start, size), NULL, -1);
}

Bool note_mprotect(Addr start, SizeT size, UInt protection)
{
	Bool translated = False;
	for_each_part(part, start, size)
	{
		if (!part.ours) {
			translated |= core_note_mprotect(part.start, part.size, protection);
		} else if (part.ours->kind != SkFree) {
			translated |= part.ours->hasT && !(protection & VKI_PROT_EXEC);
			NSegment old =
				segment_part(*part.ours, part.start, part.start + part.size - 1);
			segments_put(&table, with_protection(old, protection),
				     segments_path(part.ours));
		}
	}
	return translated;
}

SysRes unmap(Bool *translated, Addr start, SizeT size)
{
	*translated = False;
	size = VG_PGROUNDUP(size);
	if (!size)
		return VG_(mk_SysRes_Success)(0);
	if (!is_mapped_or_unused(start, size, 0))
		return VG_(mk_SysRes_Error)(VKI_EINVAL);
	SysRes result = VG_(do_syscall)(__NR_munmap, start, size, 0, 0, 0, 0, PLAIN_SYSCALL, 0);
	if (!sr_isError(result))
		*translated = note_munmap(start, size);
	return result;
}

/* Notes that the mapping at `from` now also lies at `to`. */
static Bool note_copy(Addr from, Addr to, SizeT size)
{
	const NSegment *old = find_segment(from);
	HChar path[VKI_PATH_MAX] = "";
	if (find_path(old))
		VG_(strncpy)(path, find_path(old), sizeof(path) - 1);
	NSegment segment = segment_part(*old, from, old->end);
	segment.start = to;
	segment.end = to + size - 1;
	return note(segment, path, -1);
}

const NSegment *extend(Addr start, SizeT more)
{
	SizeT size = find_segment(start)->end + 1 - start;
	if (sr_isError(VG_(do_syscall)(__NR_mremap, start, size, size + more, 0, 0, 0,
				       PLAIN_SYSCALL, 0)))
		return NULL;
	note_copy(start, start, size + more);
	return find_segment(start);
}

Bool relocate(Bool *translated, Addr from, SizeT old_size, Addr to, SizeT size)
{
	if (sr_isError(VG_(do_syscall)(__NR_mremap, from, old_size, size,
				       VKI_MREMAP_MAYMOVE | VKI_MREMAP_FIXED, to, 0, PLAIN_SYSCALL,
				       0)))
		return False;
	*translated = note_copy(from, to, size);
	*translated |= note_munmap(from, old_size);
	return True;
}

void address_space_before_syscall(UInt number, const UWord *args)
{
	if (number == __NR_mmap && args[3] & VKI_MAP_FIXED && args[0] + args[1] > args[0] &&
	    args[0] + args[1] <= CORE_END && !is_mapped_or_unused(args[0], args[1], 0))
		VG_(umsg)(WIRE_OCCUPIED_SIGN " %lu bytes at %#lx\n", args[1], args[0]);
}

static void take_unused(Addr start, Addr last)
{
	if (start < CORE_START)
		segments_put(&table,
			     new_segment(SkFree, start, VG_MIN(last, CORE_START - 1) - start + 1),
			     NULL);
	start = VG_MAX(start, CORE_END);
	last = VG_MIN(last, LAST_ADDRESS);
	if (start <= last)
		segments_put(&table, new_segment(SkFree, start, last - start + 1), NULL);
}

static Bool is_brk_heap(const NSegment *segment)
{
	const NSegment *next = core_find_segment(segment->end + 1);
	return next && next->kind == SkResvn && next->smode == SmLower;
}

void address_space_start(void)
{
	enum { MOST_AT_START = 1024 };
	Addr starts[MOST_AT_START], gap = 0;
	Int count = VG_(am_get_segment_starts)(PROGRAM_KINDS | SkAnonV | SkFileV | SkResvn, starts,
					       MOST_AT_START);
	tl_assert(count > 0);
	for (Int i = 0; i < count; i++) {
		NSegment segment = *core_find_segment(starts[i]);
		if (gap < segment.start)
			take_unused(gap, segment.start - 1);
		if (segment.kind == SkResvn && segment.smode == SmFixed)
			take_unused(segment.start, segment.end);
		else if (segment.kind & PROGRAM_KINDS && segment.end < CORE_START &&
			 !is_brk_heap(&segment))
			segments_put(&table, segment, core_find_path(&segment));
		gap = segment.end + 1;
	}
	/* Or the core would go on there, once its own part is full. */
	for_each_part(part, LOWEST_CHOICE, CORE_START - LOWEST_CHOICE)
	{
		if (part.ours && part.ours->kind == SkFree)
			VG_(am_create_reservation)(part.start, part.size, SmFixed, 0);
	}
}

void address_space_visit(void (*visit)(const NSegment *segment, void *context), void *context)
{
	enum { MOST_OF_CORE = 1024 };
	static Addr starts[MOST_OF_CORE];
	Int count = VG_(am_get_segment_starts)(PROGRAM_KINDS, starts, MOST_OF_CORE);
	for (Int i = 0; i < count; i++)
		if (!our_segment(starts[i]))
			visit(core_find_segment(starts[i]), context);
	for (const NSegment *segment = segments_from(&table, 0); segment;
	     segment = segments_from(&table, segment->end + 1))
		if (segment->kind & PROGRAM_KINDS)
			visit(segment, context);
}
