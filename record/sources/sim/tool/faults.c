/* Lets a program go on after a fault that it handles, as garbage collectors and pagers do.
 *
 * That needs every register up to date at each access, or the block runs again from its start. It
 * is slower, so code from files does without until the program has a handler. Code that is made at
 * run time never does. */
#include "record/sources/sim/tool/tool.h"

#include <pub_tool_options.h>

Bool faults_are_exact(void)
{
	return VG_(clo_px_file_backed) == VexRegUpdAllregsAtMemAccess;
}

void faults_after_syscall(UInt number, const UWord *args, SysRes result)
{
	const vki_sigaction_toK_t *action = (const vki_sigaction_toK_t *)args[1];
	if (number != __NR_rt_sigaction || sr_isError(result) || faults_are_exact() ||
	    ((Int)args[0] != VKI_SIGSEGV && (Int)args[0] != VKI_SIGBUS) || !action ||
	    action->ksa_handler == VKI_SIG_DFL || action->ksa_handler == VKI_SIG_IGN)
		return;
	VG_(clo_px_file_backed) = VexRegUpdAllregsAtMemAccess;
	VG_(discard_translations)(VKI_PAGE_SIZE, -(ULong)VKI_PAGE_SIZE, "memrec's exact faults");
}
