/* Two threads count in neighbouring ints. Once in 1,024 steps, one of them reads both at once. */
#include <pthread.h>

enum { STEPS = 2000000, BETWEEN_LOOKS = 1024 };

static volatile union {
	unsigned halves[2];
	unsigned long both;
} counts;

static void *count(void *half)
{
	for (int i = 0; i < STEPS; i++) {
		__atomic_fetch_add(&counts.halves[half != NULL], 1, __ATOMIC_RELAXED);
		if (!half && i % BETWEEN_LOOKS == 0)
			(void)counts.both;
	}
	return NULL;
}

int main(void)
{
	pthread_t thread;
	pthread_create(&thread, NULL, count, &thread);
	count(NULL);
	pthread_join(thread, NULL);
}
