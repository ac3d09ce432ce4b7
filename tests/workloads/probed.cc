// An allocator that throws, ends in a tail call to another library, and is used by threads and
// children. Each touch is of a new page.
#include <cstdio>
#include <cstdlib>
#include <sys/mman.h>
#include <sys/wait.h>
#include <thread>
#include <unistd.h>

#define APART extern "C" __attribute__((noinline))

enum { PAGE = 4096, LARGE = 64 * PAGE };
static char *next;

APART char *take(size_t size)
{
	if (!size)
		throw 1;
	if (size >= LARGE)
		return static_cast<char *>(malloc(size));
	next += size;
	return next - size;
}

APART void give(char *block)
{
	asm volatile("" : : "r"(block));
}

APART void touch(volatile char *block, long pages)
{
	for (long i = 1; i <= pages; i++)
		block[i * PAGE] = 1;
}

#define USER(name, size, pages)           \
	APART void name()                 \
	{                                 \
		touch(take(size), pages); \
	}

USER(in_main, 3 * PAGE, 2)
USER(in_thread, 4 * PAGE, 3)
USER(in_child, 5 * PAGE, 4)
USER(in_large, LARGE, 5)

// NOLINTNEXTLINE(bugprone-exception-escape): only the first call throws
int main(int argc, char **argv)
{
	// With MAP_NORESERVE the kernel cannot join it with a stack, and so record it anew.
	next = static_cast<char *>(mmap(nullptr, LARGE, PROT_READ | PROT_WRITE,
					MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0));
	madvise(next, LARGE, MADV_NOHUGEPAGE);
	if (argc > 1 && puts(argv[1]) && !fflush(stdout))
		getchar();
	try {
		take(0);
	} catch (int) {
		in_main();
	}
	std::thread(in_thread).join();
	if (!fork()) {
		in_child();
		_exit(0);
	}
	wait(nullptr);
	in_large();
	char *freed = take(7 * PAGE);
	give(freed);
	touch(freed, 6);
	return 0;
}
