/* The core lets other threads run, and signals arrive, only during the system calls that it expects
 * to block. Any other call hangs if it waits for a thread of the same process. This adds the calls
 * that it overlooks; --sim-hints=fuse-compatible adds some more. */
#include "record/sources/sim/tool/tool.h"

#include "record/sources/sim/tool/stand_in.h"

LOCAL_STAND_IN(get_linux_syscall_entry, find_handlers);
LOCAL_ORIGINAL(get_linux_syscall_entry, core_find_handlers);

/* The core looks up a call's handlers just before it uses them. */
static SyscallTableEntry core_handlers;
static Bool may_block;

static Bool is_overlooked(UInt number, const UWord *args)
{
	switch (number) {
	case __NR_fcntl:
		return args[1] == VKI_F_OFD_SETLKW;
	/* These wait for requests to complete. */
	case __NR_io_uring_enter:
	case __NR_io_uring_register:
	case __NR_io_submit:
	case __NR_io_cancel:
	case __NR_io_destroy:
	/* These wait for a file system, which a thread may serve, or for a lease or a key. */
	case __NR_copy_file_range:
	case __NR_fadvise64:
	case __NR_faccessat:
	case __NR_faccessat2:
	case __NR_fchmodat:
	case __NR_fchownat:
	case __NR_mknodat:
	case __NR_name_to_handle_at:
	case __NR_renameat2:
	case __NR_utimensat:
	case __NR_request_key:
#ifdef __NR_access
	case __NR_access:
	case __NR_lstat:
	case __NR_renameat:
#endif
		return True;
	default:
		return False;
	}
}

void blocking_before_syscall(UInt number, const UWord *args)
{
	may_block = is_overlooked(number, args);
}

static void before_call(ThreadId id, SyscallArgLayout *layout, SyscallArgs *args,
			SyscallStatus *status, UWord *flags)
{
	core_handlers.before(id, layout, args, status, flags);
	/* With that hint, the core flags calls that it has answered itself, and then aborts. */
	if (status->what != SsHandToKernel)
		*flags &= ~(UWord)SYSCALL_MAY_BLOCK;
	else if (may_block)
		*flags |= SYSCALL_MAY_BLOCK;
}

SyscallTableEntry *find_handlers(UInt number)
{
	static SyscallTableEntry ours = { .before = before_call };
	const SyscallTableEntry *found = core_find_handlers(number);
	if (!found)
		return NULL;
	core_handlers = *found;
	ours.after = found->after;
	return &ours;
}
