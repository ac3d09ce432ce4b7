/* Five planted memory faults, of which -DFIXED mends the first three. churn only does arithmetic.
 * - sum_matrix walks down the columns of a row-major matrix.
 * - move uses 16 of each particle's 256 bytes, x and vx.
 * - count_hits and count_misses write neighbouring fields of `tally`: false sharing.
 * - take_tickets writes `ticket` from two threads: true sharing, which padding cannot mend.
 * - walk_list chases pointers through 256 MiB, which make_list gets from the wrapper xalloc.
 * Build: cc -O1 -g -pthread faults.c -o faults */
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define NOINLINE __attribute__((noipa))
enum { NODES = 1 << 22, SIDE = 4096, PARTICLES = 400000, ROUNDS = 10000000 };

struct node {
	struct node *next;
	char payload[56];
};

struct particle {
	double x;
#ifndef FIXED
	char name[112];
#endif
	double vx;
#ifndef FIXED
	char history[128];
#endif
};

struct tally {
	long hits;
#ifdef FIXED
	char padding[120];
#endif
	long misses;
} tally __attribute__((aligned(128)));

long ticket __attribute__((aligned(128)));

NOINLINE void *xalloc(size_t bytes)
{
	void *block = malloc(bytes);
	if (!block)
		abort();
	return memset(block, 1, bytes);
}

NOINLINE struct node *make_list(void)
{
	struct node *nodes = xalloc(NODES * sizeof(*nodes));
	for (uint64_t i = 0; i < NODES; i++)
		nodes[i].next = &nodes[(i * 6364136223846793005u + 1442695040888963407u) % NODES];
	return nodes;
}

NOINLINE double *make_matrix(void)
{
	double *matrix = xalloc(sizeof(double) * SIDE * SIDE);
	matrix[0] = 0;
	return matrix;
}

NOINLINE struct particle *make_particles(void)
{
	struct particle *particles = xalloc(PARTICLES * sizeof(*particles));
	particles[0].x = 0;
	return particles;
}

NOINLINE struct node *walk_list(struct node *node)
{
	for (long i = 0; i < NODES; i++)
		node = node->next;
	return node;
}

NOINLINE double sum_matrix(const double *matrix)
{
	double sum = 0;
	for (size_t i = 0; i < SIDE; i++)
		for (size_t j = 0; j < SIDE; j++)
#ifdef FIXED
			sum += matrix[i * SIDE + j];
#else
			sum += matrix[j * SIDE + i];
#endif
	return sum;
}

NOINLINE void move(struct particle *particles)
{
	for (int i = 0; i < PARTICLES; i++)
		particles[i].x += particles[i].vx;
}

// NOLINTBEGIN(bugprone-macro-parentheses): it defines a function
#define COUNTER(name, word)                                               \
	NOINLINE void *name(void *unused)                                 \
	{                                                                 \
		for (long i = 0; i < ROUNDS; i++)                         \
			__atomic_fetch_add(&(word), 1, __ATOMIC_RELAXED); \
		return unused;                                            \
	}
// NOLINTEND(bugprone-macro-parentheses)
COUNTER(count_hits, tally.hits)
COUNTER(count_misses, tally.misses)
COUNTER(take_tickets, ticket)

NOINLINE uint64_t churn(void)
{
	uint64_t x = 1;
	for (long i = 0; i < 200000000; i++)
		x = x * x + 12345;
	return x;
}

static void side_by_side(void *(*first)(void *), void *(*second)(void *))
{
	pthread_t threads[2];
	pthread_create(&threads[0], NULL, first, NULL);
	pthread_create(&threads[1], NULL, second, NULL);
	pthread_join(threads[0], NULL);
	pthread_join(threads[1], NULL);
}

int main(void)
{
	walk_list(make_list());
	sum_matrix(make_matrix());
	struct particle *particles = make_particles();
	for (int step = 0; step < 20; step++)
		move(particles);
	side_by_side(count_hits, count_misses);
	side_by_side(take_tickets, take_tickets);
	churn();
	printf("%ld %ld %ld\n", tally.hits, tally.misses, ticket);
}
