/* Gets the tool's and Valgrind's own large tables onto huge pages, where the kernel has them. The
 * program's data already fills the host's TLB, and the model and the translated code add as much.
 */
#include "record/sources/sim/tool/tool.h"

#include <pub_tool_aspacemgr.h>

enum { HUGE_PAGE = 2 << 20, ADVISE_HUGE_PAGES = 14 };

SysRes memory_map(SizeT size, SysRes (*map)(SizeT size))
{
	if (size < HUGE_PAGE)
		return map(size);
	size = VG_PGROUNDUP(size);
	SysRes made = map(size + HUGE_PAGE);
	if (sr_isError(made))
		return made;
	Addr start = VG_ROUNDUP(sr_Res(made), HUGE_PAGE);
	SizeT before = start - sr_Res(made);
	if (before)
		VG_(am_munmap_valgrind)(sr_Res(made), before);
	VG_(am_munmap_valgrind)(start + size, HUGE_PAGE - before);
	VG_(do_syscall)(__NR_madvise, start, size, ADVISE_HUGE_PAGES, 0, 0, 0, PLAIN_SYSCALL, 0);
	return VG_(mk_SysRes_Success)(start);
}

void *memory_allocate(size_t size)
{
	static Addr next, end;
	size = VG_PGROUNDUP(size);
	if (size > end - next) {
		SizeT whole = VG_ROUNDUP(size, 2 * HUGE_PAGE);
		SysRes made = VG_(am_mmap_anon_float_valgrind)(whole);
		if (sr_isError(made)) {
			VG_(umsg)(WIRE_NO_MEMORY_SIGN " of %lu bytes\n", size);
			VG_(exit)(1);
		}
		next = sr_Res(made);
		end = next + whole;
	}
	next += size;
	return (void *)(next - size);
}
