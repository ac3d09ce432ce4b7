/* A short pointer chase, for recordings that run it twice. With an argument, the second run in a
 * folder ends half-way at an AVX-512 instruction. */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>

#define NOINLINE __attribute__((noinline))

enum { NODES = 1 << 16, STEP = 40507, LOADS = 1500000 };

struct node {
	struct node *next;
	char pad[56];
};

static NOINLINE struct node *make_ring(void)
{
	struct node *nodes = malloc(NODES * sizeof(*nodes));
	for (size_t i = 0; i < NODES; i++)
		nodes[i].next = &nodes[(i * (4 * STEP + 1) + 1) % NODES];
	return nodes;
}

static NOINLINE struct node *chase(struct node *node)
{
	for (long i = 0; i < LOADS; i++)
		node = node->next;
	return node;
}

int main(int argc, char **argv)
{
	struct node *nodes = make_ring(), *node = chase(nodes);
	if (argc > 1 && open(argv[1], O_CREAT | O_EXCL | O_WRONLY, 0600) < 0) {
#ifdef __x86_64__
		__asm__ volatile("vpxord %zmm0, %zmm0, %zmm0");
#endif
	}
	fprintf(stderr, "chased to %td\n", chase(node) - nodes);
	free(nodes);
	return 0;
}
