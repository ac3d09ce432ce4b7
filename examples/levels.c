/* Loads whose memory level is known in advance, on a machine with 32 KiB L1, 512 KiB L2 and 32 MiB
 * L3. Prints the nanoseconds that a load took, against which a model can be checked if the run was
 * native. Build: cc -O1 -g levels.c -o levels */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#define NOINLINE __attribute__((noipa))
#ifdef __powerpc64__
#define LINE 128
#else
#define LINE 64
#endif
enum { LOADS = 256000000 / LINE };

struct node {
	struct node *next;
	char pad[LINE - sizeof(void *)];
};

/* One cycle through every line, in an order that no prefetcher can follow. */
static NOINLINE struct node *make_ring(size_t bytes)
{
	size_t count = bytes / sizeof(struct node);
	struct node *nodes = aligned_alloc(LINE, bytes);
	uint64_t random = 1;
	for (size_t i = 0; i < count; i++)
		nodes[i].next = &nodes[i];
	for (size_t i = count - 1; i > 0; i--) {
		random = random * 6364136223846793005u + 1442695040888963407u;
		struct node *other = &nodes[(random >> 33) % i], *next = nodes[i].next;
		nodes[i].next = other->next;
		other->next = next;
	}
	return nodes;
}

#define CHASE(name)                                \
	NOINLINE uintptr_t name(struct node *node) \
	{                                          \
		for (long i = 0; i < LOADS; i++)   \
			node = node->next;         \
		return (uintptr_t)node;            \
	}
CHASE(chase_l1)
CHASE(chase_l2)
CHASE(chase_l3)
CHASE(chase_ram)

/* Sequential over 256 MiB: the prefetcher hides most of the latency. */
NOINLINE uintptr_t stream(struct node *nodes)
{
	uintptr_t sum = 0;
	for (long i = 0; i < LOADS; i++)
		sum += (uintptr_t)nodes[i].next;
	return sum;
}

static void run(const char *name, uintptr_t (*kernel)(struct node *), size_t bytes)
{
	struct node *nodes = make_ring(bytes);
	struct timespec start, end;
	clock_gettime(CLOCK_MONOTONIC, &start);
	kernel(nodes);
	clock_gettime(CLOCK_MONOTONIC, &end);
	printf("%-10s %6.1f ns/load\n", name,
	       ((end.tv_sec - start.tv_sec) * 1e9 + (end.tv_nsec - start.tv_nsec)) / LOADS);
	free(nodes);
}

int main(void)
{
	run("chase_l1", chase_l1, 16 << 10);
	run("chase_l2", chase_l2, 256 << 10);
	run("chase_l3", chase_l3, 8 << 20);
	run("chase_ram", chase_ram, 256 << 20);
	run("stream", stream, 256 << 20);
}
