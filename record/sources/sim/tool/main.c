/* Joins the tool's parts to Valgrind's core. */
#include "record/sources/sim/tool/tool.h"

static void start(void)
{
	struct wire_settings *settings = options_settings();
	settings->socket = channel_open(settings->socket);
	options_restore_argv0();
	address_space_start();
	tasks_start();
	peers_start();
	turns_start();
	time_slices_start();
	mappings_start();
	calls_start();
	access_start();
	window_start();
}

static IRSB *translate(VgCallbackClosure *closure UNUSED, IRSB *in, const VexGuestLayout *layout,
		       const VexGuestExtents *extents, const VexArchInfo *host UNUSED,
		       IRType guest_word UNUSED, IRType host_word UNUSED)
{
	if (window_skips())
		registers_drop_dead_address(in);
	else
		unused_loads_release(in);
	Bool hidden = heap_is_shim(extents->base[0]);
	IRSB *out = hidden	     ? in
		    : window_skips() ? last_uses_instrument(in, layout)
				     : instrument(in, layout);
	flags_drop_dead(out, extents->base[0]);
	calls_instrument(out, layout, hidden);
	if (hidden && window_skips())
		requests_shorten(out);
	return allocators_instrument(out, extents->base[0]);
}

/* The core does not call finish() when a program is replaced. */
static void before_exec(Addr argv)
{
	access_settle();
	channel_put(tasks_header(WIRE_BEFORE_EXEC), NULL, 0, NULL);
	channel_flush();
	options_before_exec(argv);
}

static void before_syscall(ThreadId id, UInt number, UWord *args, UInt count UNUSED)
{
	heap_send_held();
	time_slices_before_syscall(id, number);
	turns_before_syscall(number, args);
	blocking_before_syscall(number, args);
	address_space_before_syscall(number, args);
	mappings_before_syscall(number, args);
	if (number == __NR_execve)
		before_exec(args[1]);
	else if (number == __NR_execveat)
		before_exec(args[2]);
	else
		channel_flush_soon(); /* the call may block for long, or until SIGKILL */
}

static void after_syscall(ThreadId id, UInt number, UWord *args, UInt count UNUSED, SysRes result)
{
	time_slices_after_syscall(id, number, result);
	peers_after_syscall(result);
	faults_after_syscall(number, args, result);
	backing_after_syscall(number, args, result);
	if (number == __NR_prctl && args[0] == VKI_PR_SET_NAME)
		tasks_check_name(id);
	else if (number == __NR_sigaltstack)
		calls_forget_signal_stack(id);
}

static void finish(Int status UNUSED)
{
	turns_pause();
	peers_leave();
	access_settle();
	tasks_finish();
}

static void register_tool(void)
{
	VG_(details_name)("memrec");
	VG_(details_version)(NULL);
	VG_(details_description)("a sampling cache simulator");
	VG_(details_copyright_author)("Licensed under the GNU GPL, as Valgrind is.");
	VG_(details_bug_reports_to)("the authors of memrec");
	VG_(details_avg_translation_sizeB)(300);
	VG_(basic_tool_funcs)(start, translate, finish);
	VG_(needs_syscall_wrapper)(before_syscall, after_syscall);
	options_register();
	requests_register();
	sites_register();
}

VG_DETERMINE_INTERFACE_VERSION(register_tool)
