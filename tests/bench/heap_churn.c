/* heap_churn COUNT LIVE THREADS: each thread replaces one of its LIVE small blocks at random, COUNT
 * times, from call stacks of 4 to 19 frames. */
#include <pthread.h>
#include <stdint.h>
#include <stdlib.h>

enum { MAX_THREADS = 64 };

static size_t count, live;

static __attribute__((noinline)) char *descend(unsigned depth, size_t size)
{
	char *block = depth ? descend(depth - 1, size) : malloc(size);
	*(volatile char *)block = 1;
	return block;
}

static void *churn(void *unused)
{
	char **blocks = calloc(live, sizeof(*blocks));
	uint64_t random = 1;
	for (size_t i = 0; i < count; i++) {
		random = random * 6364136223846793005U + 1442695040888963407U;
		char **slot = &blocks[(random >> 32) % live];
		free(*slot);
		*slot = descend(random >> 28 & 15, 16 + (random >> 20 & 255));
	}
	for (size_t i = 0; i < live; i++)
		free(blocks[i]);
	free(blocks);
	return unused;
}

int main(int argc, char **argv)
{
	if (argc != 4)
		return 2;
	count = strtoul(argv[1], NULL, 0);
	live = strtoul(argv[2], NULL, 0);
	size_t threads = strtoul(argv[3], NULL, 0);
	if (!live || threads > MAX_THREADS)
		return 2;
	pthread_t ids[MAX_THREADS];
	for (size_t i = 0; i < threads; i++)
		pthread_create(&ids[i], NULL, churn, NULL);
	for (size_t i = 0; i < threads; i++)
		pthread_join(ids[i], NULL);
	return 0;
}
