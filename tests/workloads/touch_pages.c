/* Touches each page of a global array once, and prints the array's address and the page size.
 * The first third is the main thread's, the second another thread's, the last a child process's.
 * With a number as its argument, it instead takes that many page faults as fast as it can. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

enum { PAGES_EACH = 16, LARGEST_PAGE = 1 << 16, OFFSET = 24 };

__attribute__((aligned(LARGEST_PAGE))) volatile char pages[3 * PAGES_EACH * LARGEST_PAGE];
static long page_size;

__attribute__((always_inline)) static inline void touch_third(long third)
{
	for (long i = 0; i < PAGES_EACH; i++)
		pages[(third * PAGES_EACH + i) * page_size + OFFSET] = 1;
}

__attribute__((noinline)) static void touch_in_main(void)
{
	touch_third(0);
}

static void *touch_in_thread(void *result)
{
	touch_third(1);
	return result;
}

__attribute__((noinline)) static void touch_in_child(void)
{
	touch_third(2);
}

__attribute__((noinline)) static void storm(long faults)
{
	for (long i = 0; i < faults; i++) {
		pages[0] = 1;
		madvise((void *)pages, page_size, MADV_DONTNEED);
	}
}

int main(int argc, char **argv)
{
	page_size = sysconf(_SC_PAGESIZE);
	madvise((void *)pages, sizeof(pages), MADV_NOHUGEPAGE);
	if (argc > 1) {
		storm(strtol(argv[1], NULL, 10));
		return 0;
	}
	touch_in_main();
	pthread_t thread;
	if (pthread_create(&thread, NULL, touch_in_thread, NULL) || pthread_join(thread, NULL))
		return 1;
	pid_t child = fork();
	if (child == 0) {
		touch_in_child();
		_exit(0);
	}
	printf("%p %ld\n", (void *)pages, page_size);
	return waitpid(child, NULL, 0) != child;
}
