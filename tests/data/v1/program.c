/* What the traces beside this file recorded: two threads that stride over the heap and share a
 * line. */
#include <pthread.h>
#include <stdlib.h>

enum { WORDS = 1 << 16, ROUNDS = 8 };

static volatile long counters[2];

__attribute__((noinline)) static long *make_table(void)
{
	long *table = malloc(WORDS * sizeof(*table));
	if (!table)
		abort();
	return table;
}

__attribute__((noinline)) static void walk(volatile long *table, volatile long *counter)
{
	for (int i = 0; i < WORDS; i += 8) {
		table[i] = i;
		++*counter;
	}
}

static void *work(void *counter)
{
	long *table = make_table();
	for (int round = 0; round < ROUNDS; round++)
		walk(table, counter);
	free(table);
	return NULL;
}

int main(void)
{
	pthread_t other;
	if (pthread_create(&other, NULL, work, (void *)&counters[1]) != 0)
		return 1;
	work((void *)&counters[0]);
	return pthread_join(other, NULL);
}
