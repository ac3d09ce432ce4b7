/* Looks keys up in a balanced tree whose nodes lie at random in 12 MB. The fix keeps the keys in an
 * array, level by level, where a node's children are found by arithmetic.
 * Pattern: pointer-chase in contains */
#include <stdbool.h>

#include "pattern.h"

enum { LEVELS = 19, NODES = 1 << LEVELS, LOOKUPS = 300000 };

/* The root is node 1, and the children of node i are 2i and 2i + 1. The keys are the multiples
 * of 3. */
static uint32_t key_of(uint32_t i)
{
	int level = 31 - __builtin_clz(i);
	return 3 * ((2 * (i - (1U << level)) + 1) << (LEVELS - 1 - level));
}

#ifdef FIXED
static uint32_t keys[NODES];

static void build(void)
{
	for (uint32_t i = 1; i < NODES; i++)
		keys[i] = key_of(i);
}

SEPARATE bool contains(uint32_t key)
{
	for (size_t i = 1; i < NODES; i = 2 * i + (key > keys[i]))
		if (keys[i] == key)
			return true;
	return false;
}
#else
static struct node {
	struct node *children[2];
	uint32_t key;
} pool[NODES], *root;

static void build(void)
{
	uint32_t *places = shuffled(NODES);
	for (uint32_t i = 1; i < NODES; i++) {
		pool[places[i]].key = key_of(i);
		if (i > 1)
			pool[places[i / 2]].children[i % 2] = &pool[places[i]];
	}
	root = &pool[places[1]];
	free(places);
}

SEPARATE bool contains(uint32_t key)
{
	for (const struct node *node = root; node; node = node->children[key > node->key])
		if (node->key == key)
			return true;
	return false;
}
#endif

int main(void)
{
	build();
	uint64_t state = 1;
	int found = 0;
	for (int i = 0; i < LOOKUPS; i++)
		found += contains(random_below(&state, 3 * NODES));
	printf("%d\n", found);
}
