/* What the tool uses of Valgrind's core beyond its public headers. The linker knows only the names,
 * so scripts/check-valgrind compares these types with those of a release. They hold from 3.19 to
 * 3.27. */
#pragma once

#include <pub_tool_basics.h>

#include <pub_tool_aspacemgr.h>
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

void VG_(discard_translations)(Addr start, ULong size, const HChar *who);
SysRes VG_(am_mmap_anon_float_valgrind)(SizeT size);
ULong VG_(di_notify_mmap)(Addr addr, Bool allow_core_file, Int fd);
void VG_(make_coredump)(ThreadId id, const vki_siginfo_t *info, ULong limit);
/* Maps a file with MAP_SHARED, where the program cannot reach it. */
SysRes VG_(am_shared_mmap_file_float_valgrind)(SizeT size, UInt protection, Int fd, Off64T offset);
/* Ends the process, because a table of the address space manager is full. */
void ML_(am_barf_toolow)(const HChar *limit);

/* The address space manager. */
typedef struct {
	enum { MFixed, MHint, MAny } rkind;
	Addr start, len;
} MapRequest;

Addr VG_(am_get_advisory)(const MapRequest *request, Bool for_program, Bool *ok);
Addr VG_(am_get_advisory_client_simple)(Addr start, SizeT size, Bool *ok);
const NSegment *VG_(am_next_nsegment)(const NSegment *segment, Bool above);
Bool VG_(am_is_valid_for_client_or_free_or_resvn)(Addr start, SizeT size, UInt protection);
Bool VG_(am_covered_by_single_free_segment)(Addr start, SizeT size);
void VG_(am_set_segment_hasT)(Addr addr);
Bool VG_(am_create_reservation)(Addr start, SizeT size, ShrinkMode mode, SSizeT margin);
Bool VG_(am_notify_client_mmap)(Addr start, SizeT size, UInt protection, UInt flags, Int fd,
				Off64T offset);
Bool VG_(am_notify_client_shmat)(Addr start, SizeT size, UInt protection);
Bool VG_(am_notify_mprotect)(Addr start, SizeT size, UInt protection);
Bool VG_(am_notify_munmap)(Addr start, SizeT size);
SysRes VG_(am_mmap_anon_fixed_client)(Addr start, SizeT size, UInt protection);
SysRes VG_(am_mmap_file_fixed_client)(Addr start, SizeT size, UInt protection, Int fd,
				      Off64T offset);
SysRes VG_(am_munmap_client)(Bool *translated, Addr start, SizeT size);
const NSegment *VG_(am_extend_map_client)(Addr start, SizeT more);
Bool VG_(am_relocate_nooverlap_client)(Bool *translated, Addr from, SizeT old_size, Addr to,
				       SizeT size);

/* The core's handlers of a system call. */
typedef struct SyscallArgLayout SyscallArgLayout;
typedef struct SyscallArgs SyscallArgs;
typedef struct {
	enum { SsComplete = 1, SsHandToKernel } what;
	SysRes result;
} SyscallStatus;
typedef struct {
	void (*before)(ThreadId, SyscallArgLayout *, SyscallArgs *, SyscallStatus *, UWord *flags);
	void (*after)(ThreadId, SyscallArgs *, SyscallStatus *);
} SyscallTableEntry;
enum { SYSCALL_MAY_BLOCK = 2 }; /* among the flags */

SyscallTableEntry *ML_(get_linux_syscall_entry)(UInt number);

/* Flattens a block that VEX has just decoded, and drops what is dead in it. */
IRSB *do_minimal_initial_iropt_BB(IRSB *block);
