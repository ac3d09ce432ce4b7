/* What the tool uses of Valgrind's core beyond its public headers. The linker knows only the names,
 * so scripts/check-valgrind compares these types with those of a release. They hold from 3.19 to
 * 3.27. */
#pragma once

#include <pub_tool_basics.h>

#include <pub_tool_tooliface.h>
#include <pub_tool_vki.h>

/* The program's executable, and the limit that the program believes it has set. */
extern Int VG_(cl_exec_fd);
extern struct vki_rlimit VG_(client_rlimit_stack);

/* What do_syscall() wants as its seventh argument. On ppc64 that selects the instruction sc. */
#if defined(VGA_ppc64le) || defined(VGA_ppc64be)
enum { PLAIN_SYSCALL = 1 };
#else
enum { PLAIN_SYSCALL = 0 };
#endif

SysRes VG_(do_syscall)(UWord number, RegWord, RegWord, RegWord, RegWord, RegWord, RegWord, RegWord,
		       RegWord);
SysRes VG_(mk_SysRes_Error)(UWord errnum);
SysRes VG_(mk_SysRes_Success)(UWord result);

Int VG_(access)(const HChar *path, Bool read, Bool write, Bool execute);
Int VG_(fcntl)(Int fd, Int command, Addr argument);
Int VG_(mkstemp)(const HChar *part, HChar *path);
/* Moves a descriptor to the range that the core reserves. */
Int VG_(safe_fd)(Int fd);
/* Raises no SIGPIPE. */
Int VG_(write_socket)(Int fd, const void *bytes, Int size);

Int VG_(check_executable)(Bool *privileged, const HChar *path, Bool allow_privileged);
SysRes VG_(pre_exec_check)(const HChar *path, Int *fd, Bool native);
Bool VG_(should_we_trace_this_child)(const HChar *path, const HChar **argv);

ULong VG_(di_notify_mmap)(Addr addr, Bool allow_core_file, Int fd);
void VG_(make_coredump)(ThreadId id, const vki_siginfo_t *info, ULong limit);
/* Maps a file with MAP_SHARED, where the program cannot reach it. */
SysRes VG_(am_shared_mmap_file_float_valgrind)(SizeT size, UInt protection, Int fd, Off64T offset);
/* Ends the process, because a table of the address space manager is full. */
void ML_(am_barf_toolow)(const HChar *limit);

/* Flattens a block that VEX has just decoded, and drops what is dead in it. */
IRSB *do_minimal_initial_iropt_BB(IRSB *block);
