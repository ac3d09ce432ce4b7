/* The tool's entry point on x86-64, where scripts/place-simulator links it above 4 GiB. The core's
 * own has a 32-bit address in it, and so have its dispatcher's counters. */
#include "record/sources/sim/tool/tool.h"

#ifdef LOW_PAGE
void start_core(UWord *kernel_stack) __asm__("_start_in_C_linux");

__attribute__((used)) static void enter(UWord *kernel_stack)
{
	VG_(do_syscall)
	(__NR_mmap, LOW_PAGE, VKI_PAGE_SIZE, VKI_PROT_READ | VKI_PROT_WRITE,
	 VKI_MAP_PRIVATE | VKI_MAP_ANONYMOUS | VKI_MAP_FIXED, -1, 0, 0, 0);
	start_core(kernel_stack);
}

/* The core insists on starting on a stack of its own. */
/* clang-format off */
__asm__(".pushsection .text\n"
	".globl high_start\n"
	"high_start:\n"
	"	mov %rsp, %rdi\n"
	"	lea vgPlain_interim_stack + " VG_STRINGIFY(START_STACK_TOP) "(%rip), %rsp\n"
	"	and $-16, %rsp\n"
	"	call enter\n"
	"	ud2\n"
	".popsection");
/* clang-format on */
#endif
