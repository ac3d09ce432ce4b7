/* Does, by argv[1], what plain Valgrind cannot. Prints "done", or fails an assertion. */
#define _GNU_SOURCE
#undef NDEBUG
#include <assert.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/io_uring.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#ifndef STATIC_SIZE
#define STATIC_SIZE 1
#endif

enum { RW = PROT_READ | PROT_WRITE, ANON = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE };

static volatile char grid[STATIC_SIZE];
static int ends[2];
static size_t page;

static void *map(void *at, size_t size, int protection, int flags, int fd, off_t offset)
{
	void *area = mmap(at, size, protection, flags, fd, offset);
	assert(area != MAP_FAILED);
	return area;
}

static __attribute__((noinline)) void touch(volatile char *byte)
{
	for (int i = 0; i < 20000; i++)
		*byte = 1;
}

/* The other thread acts only once this file shows that the main one is in the system call. */
static void wait_for_call(long number)
{
	char path[64], line[32];
	sprintf(path, "/proc/self/task/%d/syscall", getpid());
	do {
		FILE *file = fopen(path, "r");
		assert(file && fgets(line, sizeof(line), file));
		fclose(file);
	} while (atol(line) != number);
}

static void *feed(void *unused)
{
	wait_for_call(SYS_io_uring_enter);
	assert(write(ends[1], "x", 1) == 1);
	return unused;
}

static void ring(void)
{
	struct io_uring_params params = { 0 };
	int fd = syscall(SYS_io_uring_setup, 4, &params);
	char byte = 0, *queue = map(NULL, page, RW, MAP_SHARED, fd, IORING_OFF_SQ_RING);
	struct io_uring_sqe *entry = map(NULL, page, RW, MAP_SHARED, fd, IORING_OFF_SQES);
	pthread_t thread;
	assert(!pipe(ends));
	*entry = (struct io_uring_sqe){
		.opcode = IORING_OP_READ, .fd = ends[0], .addr = (size_t)&byte, .len = 1
	};
	__atomic_store_n((unsigned *)(queue + params.sq_off.tail), 1, __ATOMIC_RELEASE);
	pthread_create(&thread, NULL, feed, NULL);
	assert(syscall(SYS_io_uring_enter, fd, 1, 1, IORING_ENTER_GETEVENTS, 0, 0) == 1);
	assert(byte == 'x');
}

static void *unlock(void *unused)
{
	wait_for_call(SYS_fcntl);
	close(ends[0]);
	return unused;
}

static void lock(void)
{
	struct flock all = { .l_type = F_WRLCK };
	pthread_t thread;
	for (int i = 0; i < 2; i++)
		ends[i] = open("lock", O_CREAT | O_RDWR, 0600);
	assert(!fcntl(ends[0], F_OFD_SETLK, &all));
	pthread_create(&thread, NULL, unlock, NULL);
	assert(!fcntl(ends[1], F_OFD_SETLKW, &all));
}

static void reserve(void)
{
	for (size_t size = 64UL << 30; size <= 4UL << 40; size *= 4) {
		char *last = (char *)map(NULL, size, PROT_NONE, ANON, -1, 0) + size - page;
		assert(!mprotect(last, page, RW));
		touch(last);
	}
	assert(mmap(NULL, 1UL << 60, PROT_NONE, ANON, -1, 0) == MAP_FAILED && errno == ENOMEM);
	char *grown = map(NULL, page, RW, ANON, -1, 0);
	*grown = 7;
	grown = mremap(grown, page, 1UL << 40, MREMAP_MAYMOVE);
	assert(grown != MAP_FAILED && *grown == 7);
}

/* 60,000 in all: guarded buffers, pieces of a reservation, and pages of a file between holes. */
static void many(void)
{
	enum { EACH = 12000 };
	int fd = memfd_create("pages", 0);
	char *whole = map(NULL, 2 * EACH * page, PROT_NONE, ANON, -1, 0), *of_file = NULL;
	assert(!ftruncate(fd, 2 * page));
	for (size_t i = 0; i < EACH; i++) {
		assert(!mprotect(map(NULL, 2 * page, PROT_NONE, ANON, -1, 0), page, RW));
		assert(!mprotect(whole + 2 * i * page, page, RW));
		of_file = map(NULL, 2 * page, RW, MAP_SHARED, fd, 0);
		assert(!munmap(of_file + page, page));
	}
	touch(of_file);
}

/* Random changes to a few pages. The simulator looks up a path before it passes it to exec, so both
 * it and the kernel must know which pages can be read. */
static void shuffle(void)
{
	enum { PAGES = 64 };
	char *area = map(NULL, PAGES * page, PROT_NONE, ANON, -1, 0), readable[PAGES] = { 0 };
	for (int round = 0; round < 100; round++) {
		size_t first = rand() % PAGES, count = 1 + rand() % (PAGES - first) % 9;
		int protection = rand() % 2 ? RW : PROT_NONE;
		char *at = area + first * page;
		if (rand() % 3 == 0)
			assert(!munmap(at, count * page));
		if (mprotect(at, count * page, protection))
			map(at, count * page, protection, ANON | MAP_FIXED, -1, 0);
		memset(readable + first, protection, count);
		for (size_t i = 0; i < PAGES; i++) {
			execv(area + i * page, (char *[]){ "", NULL });
			assert(errno == (readable[i] ? ENOENT : EFAULT));
		}
	}
}

static void statics(void)
{
	touch(&grid[STATIC_SIZE - 1]);
}

/* Over the addresses that the simulator keeps for itself. */
static void overlay(void)
{
	map((void *)(64UL << 30), 1UL << 30, PROT_NONE, ANON | MAP_FIXED, -1, 0);
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*run)(void);
	} feats[] = { { "ring", ring },	     { "lock", lock },	     { "reserve", reserve },
		      { "many", many },	     { "shuffle", shuffle }, { "statics", statics },
		      { "overlay", overlay } };
	page = sysconf(_SC_PAGESIZE);
	for (size_t i = 0; argc > 1 && i < sizeof(feats) / sizeof(*feats); i++) {
		if (!strcmp(argv[1], feats[i].name)) {
			feats[i].run();
			puts("done");
		}
	}
}
