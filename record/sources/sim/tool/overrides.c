/* Stand-ins for functions of Valgrind's core, where the program would otherwise not behave as it
 * does natively. */
#include "record/sources/sim/tool/tool.h"

#include <pub_tool_libcfile.h>

#include "record/sources/sim/program.h"
#include "record/sources/sim/tool/stand_in.h"

VEX_STAND_IN(do_minimal_initial_iropt_BB, before_optimising);
VEX_ORIGINAL(do_minimal_initial_iropt_BB, vex_optimise);
VEX_STAND_IN(sanityCheckIRSB, skip_check);
STAND_IN(am_mmap_anon_float_valgrind, map_own_memory);
ORIGINAL(am_mmap_anon_float_valgrind, core_map_own_memory);
STAND_IN(di_notify_mmap, skip_debug_info);
STAND_IN(make_coredump, skip_core_dump);
STAND_IN(mkstemp, make_temp_file);
ORIGINAL(mkstemp, core_make_temp_file);
STAND_IN(unlink, remove_temp_file);
ORIGINAL(unlink, core_unlink);
STAND_IN(should_we_trace_this_child, should_simulate);
STAND_IN(pre_exec_check, check_exec);
ORIGINAL(pre_exec_check, core_check_exec);
STAND_IN(do_syscall, call_kernel);
ORIGINAL(do_syscall, core_call_kernel);
LOCAL_STAND_IN(am_barf_toolow, give_up_on_mappings);

/* The path that the program is passing to exec, if it leads to the tool; else NULL. */
static const HChar *path_to_self;

/* The only look at a block as the front end made it. */
IRSB *before_optimising(IRSB *block)
{
	if (window_skips())
		block = registers_write_whole(block);
	block = vex_optimise(opcodes_keep_prefetches(strings_widen(fma_use_host(block))));
	return window_skips() ? block : unused_loads_keep(block);
}

/* VEX checks its own work several times a block, which slows down translation. */
void skip_check(const IRSB *block UNUSED, const HChar *caller UNUSED, Bool is_flat UNUSED,
		IRType word UNUSED)
{
}

SysRes map_own_memory(SizeT size)
{
	return memory_map(size, core_map_own_memory);
}

/* memrep finds the symbols. The core's reader takes half of the start-up time, and in Valgrind 3.19
 * aborts on clang's DWARF 5. */
ULong skip_debug_info(Addr addr UNUSED, Bool allow_core_file UNUSED, Int fd UNUSED)
{
	return 0;
}

/* It would leave a vgcore file in the working directory, whatever kernel.core_pattern says. */
void skip_core_dump(ThreadId id UNUSED, const vki_siginfo_t *info UNUSED, ULong limit UNUSED)
{
}

/* The core keeps its versions of /proc/self/cmdline and auxv in files, and gives up if TMPDIR is
 * unusable. It needs their paths only to unlink them. */
Int make_temp_file(const HChar *part, HChar *path)
{
	SysRes made =
		core_call_kernel(__NR_memfd_create, (Addr)part, 0, 0, 0, 0, 0, PLAIN_SYSCALL, 0);
	if (sr_isError(made))
		return core_make_temp_file(part, path);
	*path = '\0';
	return VG_(safe_fd)((Int)sr_Res(made));
}

Int remove_temp_file(const HChar *path)
{
	return *path ? core_unlink(path) : 0;
}

static int read_program(const char *path, struct sim_program *program)
{
	struct vg_stat status;
	SysRes found = VG_(stat)(path, &status);
	if (sr_isError(found))
		return (int)sr_Err(found);
	if (!VKI_S_ISREG(status.mode) || VG_(access)(path, False, False, True))
		return VKI_EACCES;
	Bool privileged = False;
	VG_(check_executable)(&privileged, path, False);
	program->privileged = privileged;
	Int fd = VG_(fd_open)(path, VKI_O_RDONLY, 0);
	program->readable = fd >= 0;
	if (program->readable) {
		VG_(read)(fd, program->head, SIM_PROGRAM_HEAD);
		VG_(close)(fd);
	}
	return 0;
}

static Bool is_this_tool(const HChar *path)
{
	struct vg_stat file, tool;
	return !sr_isError(VG_(stat)(path, &file)) &&
	       !sr_isError(VG_(stat)("/proc/self/exe", &tool)) && file.dev == tool.dev &&
	       file.ino == tool.ino;
}

/* A program that executes /proc/self/exe means itself, but the core would start the tool. */
static void name_own_program(const HChar **argv)
{
	static HChar own[VKI_PATH_MAX];
	HChar link[sizeof("/proc/self/fd/2147483647")];
	VG_(sprintf)(link, "/proc/self/fd/%d", VG_(cl_exec_fd));
	SSizeT len = VG_(readlink)(link, own, sizeof(own) - 1);
	while (*argv && *argv != path_to_self)
		argv++;
	if (*argv && len > 0) {
		own[len] = '\0';
		*argv = own;
	}
}

SysRes call_kernel(UWord number, RegWord a, RegWord b, RegWord c, RegWord d, RegWord e, RegWord f,
		   RegWord g, RegWord h)
{
	if (number == __NR_execve && path_to_self)
		name_own_program((const HChar **)b);
	if (number == __NR_exit_group)
		tasks_before_exit();
	return core_call_kernel(number, a, b, c, d, e, f, g, h);
}

/* The core would tell the user, on the program's stderr, to rebuild Valgrind. */
void give_up_on_mappings(const HChar *limit)
{
	VG_(umsg)(WIRE_NO_SEGMENTS_SIGN ", by %s\n", limit);
	VG_(exit)(1);
}

/* A program that Valgrind cannot run is better left out of the trace than kept from running. */
Bool should_simulate(const HChar *path, const HChar **argv UNUSED)
{
	struct sim_program_verdict verdict = sim_program_judge(path, read_program);
	const HChar *which = verdict.interpreted ? "the interpreter of " : "";
	if (verdict.obstacle)
		VG_(umsg)(SIM_NATIVE_SIGN "%s%s %s\n", which, path, verdict.obstacle);
	path_to_self = is_this_tool(path) ? path : NULL;
	channel_keep_on_exec(!verdict.obstacle);
	peers_before_exec(!verdict.obstacle);
	return !verdict.obstacle;
}

/* After this check the core cannot return from exec, so it must fail wherever the kernel would. The
 * core's own overlooks a missing interpreter, and refuses a file that it cannot read. */
SysRes check_exec(const HChar *path, Int *fd, Bool native)
{
	struct sim_program_verdict verdict = sim_program_judge(path, read_program);
	if (verdict.errnum)
		return VG_(mk_SysRes_Error)(verdict.errnum);
	if (native && VG_(access)(path, True, False, False))
		return VG_(mk_SysRes_Success)(0);
	return core_check_exec(path, fd, native);
}
