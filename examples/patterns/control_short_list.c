/* No fault: a list in random order, but one that fits L1. FIXED lays it out in order, to no gain.
 * Pattern: none in sum_list */
#include "pattern.h"

enum { NODES = 512, ROUNDS = 80000 };

struct node {
	struct node *next;
	long value;
};

SEPARATE long sum_list(const struct node *node)
{
	long sum = 0;
	for (; node; node = node->next)
		sum += node->value;
	return sum;
}

int main(void)
{
	static struct node pool[NODES];
	uint32_t *places = shuffled(NODES);
	struct node *head = NULL;
	for (int i = NODES - 1; i >= 0; i--) {
#ifdef FIXED
		struct node *node = &pool[i];
#else
		struct node *node = &pool[places[i]];
#endif
		*node = (struct node){ .next = head, .value = i };
		head = node;
	}
	long total = 0;
	for (int round = 0; round < ROUNDS; round++)
		total += sum_list(head);
	printf("%ld\n", total);
	free(places);
}
