/* Watches the core load the program. It maps a .bss modulo 4 GiB, and reports a failure only on the
 * program's stderr. */
#include "record/sources/sim/tool/tool.h"

#include <elf.h>

#include "record/sources/sim/tool/stand_in.h"

STAND_IN(am_mmap_anon_fixed_client, load_zeros);
ORIGINAL(am_mmap_anon_fixed_client, core_load_zeros);
STAND_IN(am_mmap_file_fixed_client, load_file);
ORIGINAL(am_mmap_file_fixed_client, core_load_file);

/* The core's log does not lead to memrec yet. */
static SysRes require(SysRes mapped, Addr start, SizeT size)
{
	if (!sr_isError(mapped))
		return mapped;
	HChar line[sizeof(WIRE_NO_ROOM_SIGN) + 64];
	UInt len = VG_(sprintf)(line, WIRE_NO_ROOM_SIGN " %lu bytes at %#lx\n", size, start);
	VG_(write_socket)(options_inherited_socket(), line, (Int)len);
	VG_(exit)(1);
}

SysRes load_zeros(Addr start, SizeT size, UInt protection)
{
	return require(core_load_zeros(start, size, protection), start, size);
}

static Bool read_at(Int fd, void *into, SizeT size, ULong offset)
{
	SysRes got =
		VG_(do_syscall)(__NR_pread64, fd, (Addr)into, size, offset, 0, 0, PLAIN_SYSCALL, 0);
	return !sr_isError(got) && sr_Res(got) == size;
}

/* `base` is where the executable's first page goes. */
static void load_large_zeros(Int fd, Addr base)
{
	Elf64_Ehdr file;
	Elf64_Phdr part;
	Bool is_first = True;
	if (!read_at(fd, &file, sizeof(file), 0))
		return;
	for (UInt i = 0; i < file.e_phnum; i++) {
		if (!read_at(fd, &part, sizeof(part), file.e_phoff + i * sizeof(part)) ||
		    part.p_type != PT_LOAD)
			continue;
		if (is_first)
			base -= VG_PGROUNDDN(part.p_vaddr);
		is_first = False;
		Addr start = VG_PGROUNDUP(base + part.p_vaddr + part.p_filesz);
		SizeT size = VG_PGROUNDUP(base + part.p_vaddr + part.p_memsz) - start;
		if (size >> 32)
			load_zeros(start, size,
				   VKI_PROT_READ | (part.p_flags & PF_W ? VKI_PROT_WRITE : 0) |
					   (part.p_flags & PF_X ? VKI_PROT_EXEC : 0));
	}
}

SysRes load_file(Addr start, SizeT size, UInt protection, Int fd, Off64T offset)
{
	static Bool has_begun;
	if (!has_begun)
		load_large_zeros(fd, start);
	has_begun = True;
	return require(core_load_file(start, size, protection, fd, offset), start, size);
}
