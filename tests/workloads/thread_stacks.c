/* Two rounds of threads that use their stacks, between blocks of data that have a stack's size. */
#include <pthread.h>
#include <stdlib.h>

enum { THREADS = 8, STACK_BYTES = 8 << 20, USED_BYTES = 200000 };

static pthread_barrier_t all_started;

__attribute__((noinline)) void use_stack(volatile char *bytes)
{
	for (int i = 0; i < USED_BYTES; i += 64)
		bytes[i] = 1;
}

__attribute__((noinline)) void use_data(volatile char *bytes)
{
	for (int i = 0; i < USED_BYTES; i += 64)
		bytes[i] = 2;
}

static void *work(void *data)
{
	char local[USED_BYTES];
	use_stack(local);
	if (data)
		use_data(data);
	pthread_barrier_wait(&all_started);
	return NULL;
}

int main(void)
{
	pthread_attr_t sized;
	pthread_attr_init(&sized);
	pthread_attr_setstacksize(&sized, STACK_BYTES);
	pthread_barrier_init(&all_started, NULL, THREADS);
	for (int round = 0; round < 2; round++) {
		pthread_t threads[THREADS];
		for (int i = 0; i < THREADS; i++)
			pthread_create(&threads[i], &sized, work,
				       i % 3 ? NULL : malloc(STACK_BYTES));
		for (int i = 0; i < THREADS; i++)
			pthread_join(threads[i], NULL);
	}
}
