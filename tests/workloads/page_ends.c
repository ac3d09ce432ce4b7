/* Loops for a timer on an emulated arm64. QEMU takes an interrupt only between the blocks that it
 * translates, and a block ends with its page. So each loop's access is the last instruction of a
 * page. Each loop accesses only the member `used` in its own array. */
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

enum { CELLS = 4096, ROUNDS = 1000 * 1000, PAGES = 256, LARGEST_PAGE = 1 << 16 };

struct cell {
	long before;
	void *used;
	long after[6];
} chased[CELLS], indexed[CELLS], walked[CELLS], stored[CELLS];
char fresh[PAGES][LARGEST_PAGE] __attribute__((aligned(LARGEST_PAGE)));

#ifdef __aarch64__
#define LOOP(array, start, access, rest)                                                    \
	__asm__ volatile("mov x9, %0; mov x10, 0; mov x11, %1;" start                       \
			 "; b 1f; .balign 4096; .rept 1023; nop; .endr; 1:" access ";" rest \
			 "; subs x11, x11, 1; b.ne 1b"                                      \
			 :                                                                  \
			 : "r"(array), "r"((long)ROUNDS)                                    \
			 : "x9", "x10", "x11", "x12", "cc", "memory")
#else /* for the linter */
#define LOOP(array, start, access, rest) (void)(array)
#endif
#define NEXT_INDEX "add x10, x10, 8; and x10, x10, 0x7fff"

__attribute__((noipa)) void chase(void)
{
	LOOP(chased, "", "ldr x9, [x9, 8]", "");
}

__attribute__((noipa)) void by_index(void)
{
	LOOP(indexed, "mov x10, 1", "ldr x12, [x9, x10, lsl 3]", NEXT_INDEX);
}

__attribute__((noipa)) void post_index(void)
{
	LOOP(walked, "add x9, x9, 8; mov x10, x9", "ldr x12, [x10], 32",
	     "add x10, x10, 32; tst x11, 0x7ff; csel x10, x9, x10, eq");
}

__attribute__((noipa)) void store(void)
{
	LOOP(stored, "mov x10, 1", "str x11, [x9, w10, uxtw 3]", NEXT_INDEX);
}

__attribute__((noipa)) void fault(void)
{
	for (int page = 0; page < PAGES; page++)
		fresh[page][0] = 1;
	madvise(fresh, sizeof(fresh), MADV_DONTNEED);
}

__attribute__((noipa)) void call(void)
{
	for (int i = 0; i < 1000; i++)
		getppid();
	for (int i = 0; i < 200; i++)
		clock(); /* makes its system call in the vDSO */
}

int main(void)
{
	void (*const loops[])(void) = { chase, by_index, post_index, store, fault, call };
	for (int i = 0; i < CELLS; i++)
		chased[i].used = &chased[(i * 5 + 1) % CELLS];
	for (size_t i = 0; i < sizeof(loops) / sizeof(*loops); i++)
		for (clock_t start = clock(); clock() - start < CLOCKS_PER_SEC / 2;)
			loops[i]();
}
