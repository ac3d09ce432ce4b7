/* What the traces of release 0.2 recorded: after a warm-up, two threads chase through a pool's
 * nodes and a named table, and share a line. */
#include <memrec.h>
#include <pthread.h>
#include <stdlib.h>

enum { NODES = 1 << 14, ROUNDS = 400, ARENA_BYTES = 2 << 20 };

struct node {
	struct node *next;
	long value, spare[6];
};

static volatile long counters[2];
static char *arena;
static long *table;
static struct node *first;

__attribute__((noinline)) static void *arena_get(size_t size)
{
	void *block = arena;
	arena += size;
	MEMREC_ALLOC(block, size);
	return block;
}

__attribute__((noinline)) static void *make_table(void)
{
	return calloc(NODES, sizeof(*table));
}

__attribute__((noinline)) static void make_ring(void)
{
	first = arena_get(NODES * sizeof(*first));
	for (long i = 0; i < NODES; i++)
		first[i] = (struct node){ &first[(i * 4093 + 1) % NODES], .value = i };
}

__attribute__((noinline)) static void *chase(void *counter)
{
	const struct node *node = first;
	for (long step = 0; step < (long)ROUNDS * NODES; step++, node = node->next)
		if (table[node->value] == 0 && step % 16 == 0)
			++*(volatile long *)counter;
	return NULL;
}

int main(void)
{
	arena = malloc(ARENA_BYTES);
	table = make_table();
	if (!arena || !table)
		abort();
	MEMREC_NAME(table, NODES * sizeof(*table), "weights");
	make_ring();
	MEMREC_START();
	pthread_t other;
	if (pthread_create(&other, NULL, chase, (void *)&counters[1]) != 0)
		abort();
	chase((void *)&counters[0]);
	pthread_join(other, NULL);
	MEMREC_STOP();
	return 0;
}
