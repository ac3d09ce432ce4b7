/* Programs with a region of interest. Usage: windows SCENE [NUMBER] */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "memrec.h"

#ifdef CALLGRIND
#include <valgrind/callgrind.h>
#endif

#define APART __attribute__((noinline))
#define DEFINE_WALK(name)                                  \
	APART void name(volatile char *data, size_t size)  \
	{                                                  \
		for (size_t at = 0; at < size; at += LINE) \
			(void)data[at];                    \
		__asm__ volatile("" ::"r"(#name));         \
	}
#define DEFINE_TOUCH(name)                                 \
	APART void name(size_t pages)                      \
	{                                                  \
		size_t page = sysconf(_SC_PAGESIZE);       \
		volatile char *data = fresh(pages * page); \
		for (size_t i = 0; i < pages; i++)         \
			data[i * page] = 1;                \
		__asm__ volatile("" ::"r"(#name));         \
	}

enum { LINE = 64, K = 1024, M = K * K };

static char *fresh(size_t size)
{
	char *data = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	madvise(data, size, MADV_NOHUGEPAGE);
	return data;
}

DEFINE_WALK(in_l1)
DEFINE_WALK(in_l2)
DEFINE_WALK(in_l3)
DEFINE_WALK(in_ram)
DEFINE_WALK(untouched)
DEFINE_WALK(of_thread)
DEFINE_WALK(outside)
DEFINE_TOUCH(before)
DEFINE_TOUCH(inside)
DEFINE_TOUCH(between)
DEFINE_TOUCH(after)

static char *filled(size_t size)
{
	return memset(fresh(size), 1, size);
}

static pthread_barrier_t barrier;

static void *keep_own_data(void *unused)
{
	char *own = filled(64 * K);
	pthread_barrier_wait(&barrier);
	pthread_barrier_wait(&barrier);
	of_thread(own, 64 * K);
	return unused;
}

/* For caches of 32K, 256K and 4M. Each array is read once, from where its last use has left it. */
static void levels(void)
{
	pthread_t thread;
	char *ram = filled(256 * K), *l1 = filled(8 * K), *l2 = filled(96 * K), *l3 = filled(M);
	outside(filled(8 * M), 8 * M);
	pthread_barrier_init(&barrier, NULL, 2);
	pthread_create(&thread, NULL, keep_own_data, NULL);
	pthread_barrier_wait(&barrier);
	char *unused = fresh(64 * K);
	outside(l3, M);
	outside(filled(512 * K), 512 * K);
	outside(l2, 96 * K);
	outside(filled(48 * K), 48 * K);
	outside(l1, 8 * K);
	MEMREC_START();
	in_l1(l1, 8 * K);
	in_l2(l2, 96 * K);
	in_l3(l3, M);
	in_ram(ram, 256 * K);
	untouched(unused, 64 * K);
	pthread_barrier_wait(&barrier);
	pthread_join(thread, NULL);
	MEMREC_STOP();
}

/* `count` windows of 100 page faults, with `gap` passes over an array between them. */
static void pages(int count, int gap)
{
	char *data = filled(M);
	before(300);
	for (int i = 0; i < count; i++) {
		MEMREC_START();
		inside(100);
		MEMREC_STOP();
		between(10);
		for (int pass = 0; pass < gap; pass++)
			outside(data, M);
	}
	after(300);
}

/* A child that waits through the opening, one forked in the window, and a program run in it. */
static void family(char *self)
{
	int gate[2], ready[2];
	char byte;
	before(300);
	if (pipe(gate) || pipe(ready))
		exit(1);
	if (!fork()) {
		before(300);
		close(gate[1]);
		close(ready[1]);
		if (read(gate[0], &byte, 1) == 0)
			inside(100);
		_exit(0);
	}
	close(ready[1]);
	if (read(ready[0], &byte, 1) != 0)
		exit(1);
	MEMREC_START();
	close(gate[1]);
	if (!fork()) {
		inside(100);
		execl(self, self, "plain", NULL);
	}
	while (wait(NULL) > 0)
		continue;
	MEMREC_STOP();
	if (!fork())
		execl(self, self, "late", NULL);
	wait(NULL);
}

#define DEFINE_MAKER(name)                                     \
	APART char *name(void)                                 \
	{                                                      \
		char *block = malloc(LINE);                    \
		__asm__ volatile("" ::"r"(#name), "r"(block)); \
		return block;                                  \
	}
DEFINE_MAKER(make_kept)
DEFINE_MAKER(make_freed)

/* Blocks take over the addresses of others, which were freed at once or much later. */
static void blocks(void)
{
	enum { COUNT = 100 };
	char *kept[2 * COUNT], *old[COUNT];
	for (int i = 0; i < COUNT; i++)
		old[i] = make_freed();
	for (int i = 0; i < COUNT; i++) {
		free(old[i]);
		kept[i] = make_kept();
		char *brief = make_freed();
		kept[COUNT + i] = make_kept();
		free(brief);
	}
	MEMREC_START();
	for (int i = 0; i < 2 * COUNT; i++)
		in_l1(kept[i], 1);
	MEMREC_STOP();
}

/* Does the work that each byte of stdin names, and echoes the byte. */
static void serve(void)
{
	for (char byte; read(STDIN_FILENO, &byte, 1) == 1;) {
		(byte == 'i' ? inside : between)(100);
		if (write(STDOUT_FILENO, &byte, 1) != 1)
			return;
	}
}

#ifdef CALLGRIND
/* Each letter is a request or some work. */
static void callgrind(const char *script)
{
	for (; *script; script++) {
		if (*script == 'S')
			CALLGRIND_START_INSTRUMENTATION;
		else if (*script == 'P')
			CALLGRIND_STOP_INSTRUMENTATION;
		else if (*script == 'T')
			CALLGRIND_TOGGLE_COLLECT;
		else if (*script == 'Z')
			CALLGRIND_ZERO_STATS;
		else
			(*script == 'i' ? inside : between)(100);
	}
}
#endif

int main(int argc, char **argv)
{
	if (!strcmp(argv[1], "levels"))
		levels();
	else if (!strcmp(argv[1], "pages"))
		pages(atoi(argv[2]), argc > 3 ? atoi(argv[3]) : 0);
	else if (!strcmp(argv[1], "family"))
		family(argv[0]);
	else if (!strcmp(argv[1], "blocks"))
		blocks();
	else if (!strcmp(argv[1], "plain"))
		inside(100);
	else if (!strcmp(argv[1], "late"))
		after(300);
	else if (!strcmp(argv[1], "serve"))
		serve();
#ifdef CALLGRIND
	else
		callgrind(argv[1]);
#endif
}
