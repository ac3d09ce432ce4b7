/* Uses <memrec.h> as argv[1] says. Each touch is of a new page, so that a page fault tells of it.
 */
#include <errno.h>
#include <memrec.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#define APART __attribute__((noinline))
#define TOUCHER(name)                                    \
	APART void name(volatile char *start, int pages) \
	{                                                \
		for (long i = 0; i < pages; i++)         \
			start[i * PAGE] = __LINE__;      \
	}

enum { PAGE = 4096 };

static int rounds = 50000; /* that fill the ring several times */

TOUCHER(before)
TOUCHER(during)
TOUCHER(after)
TOUCHER(in_child)
TOUCHER(in_thread)

static char table[16 * PAGE] __attribute__((aligned(PAGE)));
static _Thread_local char *next;

static char *map(size_t pages, int sharing)
{
	char *start =
		mmap(NULL, pages * PAGE, PROT_READ | PROT_WRITE, sharing | MAP_ANONYMOUS, -1, 0);
	madvise(start, pages * PAGE, MADV_NOHUGEPAGE);
	return start;
}

APART char *take(size_t size)
{
	char *block = next;
	next += size;
	MEMREC_ALLOC(block, size);
	return block;
}

APART void new_user(char **block)
{
	*block = take(3 * PAGE);
}

APART void new_order(char **block)
{
	*block = take(5 * PAGE);
}

static void *fill_ring(void *unused)
{
	char *order;
	next = map(5, MAP_PRIVATE);
	for (int i = 0; i < rounds; i++) {
		MEMREC_ALLOC(next, 8);
		MEMREC_FREE(next);
	}
	new_order(&order);
	in_thread(order, 5);
	return unused;
}

static void blocks(void)
{
	char *user, *order, *freed;
	next = map(32, MAP_PRIVATE);
	new_user(&user);
	new_order(&order);
	new_user(&freed);
	MEMREC_FREE(freed);
	during(user, 3);
	during(order, 2);
	after(freed, 3);
	if (!fork()) {
		in_child(order + 2 * PAGE, 3);
		new_user(&user);
		in_child(user, 3);
		_exit(0);
	}
	wait(NULL);
	pthread_t threads[2];
	for (int i = 0; i < 2; i++)
		pthread_create(&threads[i], NULL, fill_ring, NULL);
	for (int i = 0; i < 2; i++)
		pthread_join(threads[i], NULL);
}

static void names(void)
{
	char *shared = map(8, MAP_SHARED), *heap = malloc(64 * PAGE), text[200] = "";
	MEMREC_NAME(table, 8 * PAGE, "half");
	MEMREC_NAME(table, 2 * PAGE, "head");
	MEMREC_NAME(shared, 8 * PAGE, "\033[2Jshared");
	MEMREC_NAME(heap, 64 * PAGE, "cache");
	during(table, 1);
	MEMREC_NAME(table, 2 * PAGE, NULL);
	during(table + PAGE, 3);
	during(table + 8 * PAGE, 2);
	during(heap + PAGE, 6);
	if (!fork()) {
		in_child(shared, 4);
		_exit(0);
	}
	wait(NULL);
	free(heap);
	heap = malloc(64 * PAGE);
	after(heap + 16 * PAGE, 5);
	free(heap);
	for (int i = 0; i < 198; i++)
		text[i] = "\303\251"[i % 2];
	MEMREC_NAME(shared, 8 * PAGE, text);
	after(shared + 4 * PAGE, 4);
}

static void window(void)
{
	before(map(3, MAP_PRIVATE), 3);
	if (!fork()) {
		MEMREC_START();
		_exit(0);
	}
	wait(NULL);
	during(map(7, MAP_PRIVATE), 7);
	MEMREC_STOP();
	after(map(5, MAP_PRIVATE), 5);
}

static void arguments(void)
{
	int count = 0;
	errno = EDOM;
	MEMREC_START();
	MEMREC_ALLOC(table + count++, ++count);
	MEMREC_NAME(table + count++, ++count, &"a name"[count++ % 2]);
	MEMREC_FREE(table + count++);
	MEMREC_STOP();
	printf("%d %d\n", count, errno == EDOM);
}

int main(int argc, char **argv)
{
	for (int i = 1; i < argc; i++) {
		if (!strcmp(argv[i], "wait")) {
			puts(getenv("MEMREC_LINK") ?: "");
			fflush(stdout);
			getchar();
		} else if (!strcmp(argv[i], "few")) {
			rounds = 10;
		} else {
			(!strcmp(argv[i], "blocks")   ? blocks
			 : !strcmp(argv[i], "names")  ? names
			 : !strcmp(argv[i], "window") ? window
						      : arguments)();
		}
	}
	return 0;
}
