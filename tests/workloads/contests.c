/* contests KIND THREADS STEPS BATCHES: each batch of new threads counts in `slots`.
 *
 * near: in neighbouring words, once all have started.  eager: the same without waiting.
 * padded: each in a line of its own.  lent: in one word, one thread after another, with main's
 * turns between.  read: they only read what main has counted.  late: as near, after much other
 * work.
 */
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_THREADS = 1024, LINE = 16, STACK = 1 << 18, OTHER_WORK = 1000000 };

static _Alignas(128) _Atomic long slots[MOST_THREADS * LINE];
static pthread_barrier_t barrier;
static const char *kind;
static long steps;

static int is(const char *name)
{
	return strcmp(kind, name) == 0;
}

__attribute__((noinline)) static void count(_Atomic long *slot)
{
	for (long left = steps; left; left--)
		++*slot;
}

static void *work(void *slot)
{
	for (volatile long left = is("late") ? OTHER_WORK : 0; left; left--)
		continue;
	if (!is("eager") && !is("lent"))
		pthread_barrier_wait(&barrier);
	if (!is("read"))
		count(slot);
	else
		for (long left = steps; left && *slots; left--)
			continue;
	return NULL;
}

int main(int argc, char **argv)
{
	static pthread_t threads[MOST_THREADS];
	if (argc != 5)
		return 2;
	kind = argv[1];
	steps = strtol(argv[3], NULL, 0);
	long size = strtol(argv[2], NULL, 0), apart = is("padded") ? LINE : !is("lent");
	pthread_attr_t small;
	pthread_attr_init(&small);
	pthread_attr_setstacksize(&small, STACK);
	pthread_barrier_init(&barrier, NULL, size);
	for (long batches = strtol(argv[4], NULL, 0); batches; batches--) {
		for (long i = 0; i < size; i++) {
			if (is("lent") || (is("read") && i == size - 1))
				count(slots);
			pthread_create(&threads[i], &small, work, (void *)&slots[i * apart]);
			if (is("lent"))
				pthread_join(threads[i], NULL);
		}
		for (long i = 0; i < size && !is("lent"); i++)
			pthread_join(threads[i], NULL);
	}
}
