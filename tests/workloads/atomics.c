/* atomics ROUNDS: two threads add to one counter, in each of the ways that a compiler makes that
 * atomic. Then they add to a counter each, and two processes share one. Prints the counts. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#define FUNCTION __attribute__((noipa))

static struct {
	long value;
} __attribute__((aligned(256))) added, swapped, own[2];

static long rounds;
static pthread_barrier_t start;

static FUNCTION void *add(void *counter)
{
	pthread_barrier_wait(&start);
	for (long i = rounds; i; i--)
		__atomic_fetch_add((long *)counter, 1, __ATOMIC_SEQ_CST);
	return NULL;
}

/* This one has a branch between its load-linked and its store-conditional. */
static FUNCTION void *swap(void *counter)
{
	pthread_barrier_wait(&start);
	for (long i = rounds, seen = 0; i; i--, seen++)
		while (!__atomic_compare_exchange_n((long *)counter, &seen, seen + 1, 0,
						    __ATOMIC_SEQ_CST, __ATOMIC_RELAXED))
			;
	return NULL;
}

static void side_by_side(void *(*work)(void *), long *first, long *second)
{
	pthread_t thread;
	pthread_create(&thread, NULL, work, first);
	work(second);
	pthread_join(thread, NULL);
}

int main(int argc, char **argv)
{
	rounds = argc > 1 ? strtol(argv[1], NULL, 10) : 0;
	pthread_barrier_init(&start, NULL, 2);
	side_by_side(add, &added.value, &added.value);
	side_by_side(swap, &swapped.value, &swapped.value);
	side_by_side(add, &own[0].value, &own[1].value);

	long *shared =
		mmap(NULL, sizeof(long), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	pthread_barrier_init(&start, NULL, 1);
	pid_t child = fork();
	add(shared);
	if (!child)
		return 0;
	wait(NULL);
	printf("%ld %ld %ld %ld\n", added.value, swapped.value, own[0].value + own[1].value,
	       *shared);
}
