/* What the kernel would make a new page from: zeros, a huge page, or a file. */
#include "record/sources/sim/tool/tool.h"

#include <pub_tool_aspacemgr.h>

#include "record/sources/sim/tool/space/segments.h"

/* Valgrind's headers lack these. */
enum { MAP_HUGETLB = 0x40000, MADV_DONTNEED = 4, MADV_HUGEPAGE = 14, MADV_NOHUGEPAGE = 15 };

enum wish { WISH_NONE, WISH_HUGE, WISH_SMALL, WISH_HUGETLB };

static struct segments wishes;

static void wish(Addr start, SizeT size, enum wish what)
{
	if (size)
		ranges_set(&wishes, start, VG_PGROUNDUP(start + size) - 1, what);
}

void backing_unmapped(Addr start, SizeT size)
{
	wish(start, size, WISH_NONE);
	sim_model_unmap(&model, start, size);
}

void backing_after_syscall(UInt number, const UWord *args, SysRes result)
{
	if (sr_isError(result))
		return;
	if (number == __NR_mmap && args[3] & MAP_HUGETLB)
		wish(sr_Res(result), args[1], WISH_HUGETLB);
	else if (number == __NR_mmap && args[3] & VKI_MAP_FIXED)
		backing_unmapped(sr_Res(result), args[1]);
	else if (number == __NR_madvise && args[2] == MADV_DONTNEED)
		sim_model_unmap(&model, args[0], args[1]);
	else if (number == __NR_madvise && (args[2] == MADV_HUGEPAGE || args[2] == MADV_NOHUGEPAGE))
		wish(args[0], args[1], args[2] == MADV_HUGEPAGE ? WISH_HUGE : WISH_SMALL);
}

static enum sim_backing material_at(Addr addr)
{
	struct range range = ranges_at(&wishes, addr);
	enum wish wished = range.value;
	if (wished == WISH_HUGETLB)
		return SIM_BACKING_HUGE;
	const NSegment *segment = VG_(am_find_nsegment)(addr);
	if (!segment || segment->kind != SkAnonC)
		return segment && segment->kind == SkFileC ? SIM_BACKING_FILE : SIM_BACKING_ZEROS;
	Addr start = addr >> SIM_REGION_SHIFT << SIM_REGION_SHIFT;
	Bool fits = VG_MAX(range.first, segment->start) <= start &&
		    VG_MIN(range.last, segment->end) - start >= (1 << SIM_REGION_SHIFT) - 1;
	Bool wanted = wished == WISH_HUGE
			      ? model.geometry.thp != SIM_THP_NEVER
			      : wished == WISH_NONE && model.geometry.thp == SIM_THP_ALWAYS;
	return fits && wanted ? SIM_BACKING_HUGE : SIM_BACKING_ZEROS;
}

enum sim_backing backing_at(Addr addr)
{
	return material_at(addr) | (shared_memory_has(addr) ? SIM_BACKING_SHARED : 0);
}
