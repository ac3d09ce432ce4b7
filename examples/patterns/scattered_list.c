/* Sums a list whose nodes lie at random in 32 MB, so that each load waits for the one before. The
 * fix lays the nodes out in the list's order.
 * Pattern: pointer-chase in sum_list */
#include "pattern.h"

enum { NODES = 1 << 19, ROUNDS = 3 };

struct node {
	struct node *next;
	long values[7];
};

SEPARATE long sum_list(const struct node *node)
{
	long sum = 0;
	for (; node; node = node->next)
		for (int i = 0; i < 7; i++)
			sum += node->values[i];
	return sum;
}

int main(void)
{
	static struct node pool[NODES] __attribute__((aligned(64)));
	uint32_t *places = shuffled(NODES);
	struct node *head = NULL;
	for (int i = NODES - 1; i >= 0; i--) {
#ifdef FIXED
		struct node *node = &pool[i];
#else
		struct node *node = &pool[places[i]];
#endif
		*node = (struct node){ .next = head, .values = { i } };
		head = node;
	}
	long total = 0;
	for (int round = 0; round < ROUNDS; round++)
		total += sum_list(head);
	printf("%ld\n", total);
	free(places);
}
