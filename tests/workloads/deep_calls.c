/* Call chains of known shapes, for building without frame pointers. Each ends in touch(), which
 * faults in pages of its own, or with an argument spins for so many rounds.
 *
 * The stack holds a secret all the while, also where an unwinder may look for a return address. */
#include <alloca.h>
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#define FRAME __attribute__((noinline)) static void
/* After a call, so that it is no tail call. */
#define STAY() __asm__ volatile("" ::: "memory")

enum { PAGES = 10, SECRET_WORDS = 16 };

static long rounds, page_size;
static volatile uint64_t secret_half = 0x5ec2e75e;

static uint64_t secret(void)
{
	return secret_half << 32 | secret_half;
}

FRAME touch(volatile char *pages)
{
	for (int i = 0; i < PAGES; i++)
		pages[i * page_size] = 1;
	for (long i = 0; i < rounds; i++)
		pages[i & 63]++;
}

FRAME work(void)
{
	volatile uint64_t kept[SECRET_WORDS];
	for (int i = 0; i < SECRET_WORDS; i++)
		kept[i] = secret();
	// NOLINTNEXTLINE(bugprone-signal-handler): only a system call
	touch(mmap(NULL, PAGES * page_size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1,
		   0));
	(void)kept[0];
}

FRAME recurse(int depth)
{
	if (depth)
		recurse(depth - 1);
	else
		work();
	STAY();
}

/* Its table has DWARF expressions. */
FRAME realigned(size_t size)
{
	_Alignas(64) volatile char aligned[64] = { 0 };
	volatile char *more = alloca(size);
	more[0] = aligned[0];
	work();
	STAY();
}

FRAME large_frame(void)
{
	volatile char buffer[20 << 10];
	for (size_t i = 0; i < sizeof(buffer); i += 512)
		buffer[i] = 0;
	work();
	STAY();
}

FRAME on_signal(int number)
{
	(void)number;
	work();
	STAY();
}

FRAME signalled(void)
{
	signal(SIGUSR1, on_signal);
	kill(getpid(), SIGUSR1);
	STAY();
}

__attribute__((noinline)) static int compare(const void *left, const void *right)
{
	work();
	return *(const int *)left - *(const int *)right;
}

FRAME sorted(void)
{
	int numbers[] = { 2, 1 };
	qsort(numbers, 2, sizeof(int), compare);
	STAY();
}

/* Its time goes to a PLT and the vDSO. */
FRAME ask_the_time(void)
{
	struct timespec now;
	for (long i = 0; i < rounds / 16; i++)
		clock_gettime(CLOCK_MONOTONIC, &now);
	STAY();
}

__attribute__((noinline)) static void *in_thread(void *result)
{
	work();
	STAY();
	return result;
}

int main(int argc, char **argv)
{
	page_size = sysconf(_SC_PAGESIZE);
	rounds = argc > 1 ? atol(argv[1]) : 0;
	recurse(20);
	realigned(argc);
	large_frame();
	signalled();
	sorted();
	ask_the_time();
	pthread_t thread;
	return pthread_create(&thread, NULL, in_thread, NULL) || pthread_join(thread, NULL);
}
