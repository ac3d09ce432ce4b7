/* Changes its address space in each way that a profiler must follow. It calls work() in each of the
 * libraries that it is given, unloading one before the next, and prints where each was. With
 * WAITS it ends only after a line on stdin. */
#include <dlfcn.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

enum { PAGE = 64 << 10, PAGES = 32, BYTES = PAGES * PAGE };

#define TOUCHER(name)                                            \
	__attribute__((noinline)) void name(volatile char *area) \
	{                                                        \
		for (int page = 0; page < PAGES; page++)         \
			area[(long)page * PAGE] = __LINE__;      \
	}

#ifdef LIBRARY
char VARIABLE[BYTES + PAGE];
TOUCHER(LIBRARY)

void work(void)
{
	LIBRARY(VARIABLE + PAGE);
}
#else
__attribute__((aligned(PAGE))) char split[2 * BYTES], inherited[BYTES];
TOUCHER(after_split)
TOUCHER(in_child)
TOUCHER(under)
TOUCHER(over)

int main(int argc, char **argv)
{
	for (int i = 1; i < argc; i++) {
		void *library = dlopen(argv[i], RTLD_NOW);
		if (!library)
			return 1;
		void (*work)(void) = (void (*)(void))dlsym(library, "work");
		printf("%p\n", (void *)work);
		work();
		dlclose(library);
	}
	fflush(stdout);

	mprotect(split + BYTES, BYTES, PROT_READ);
	mprotect(split + BYTES, BYTES, PROT_READ | PROT_WRITE);
	after_split(split + BYTES);

	if (!fork()) {
		in_child(inherited);
		_exit(0);
	}
	wait(NULL);

	int access = PROT_READ | PROT_WRITE, file = fileno(fopen("backing", "w+"));
	char *area = mmap(NULL, BYTES, access, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	under(area);
	if (ftruncate(file, BYTES) < 0)
		return 1;
	over(mmap(area, BYTES, access, MAP_PRIVATE | MAP_FIXED, file, 0));
#ifdef WAITS
	getchar();
#endif
	return 0;
}
#endif
