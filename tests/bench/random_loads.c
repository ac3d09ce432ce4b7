/* random_loads COUNT: loads so many words at random from 8 GB. The pages are only read, so they
 * take no memory. Under `memrec --source sim -c 1`, nearly every sample has a line of its own. */
#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>

enum { WORD_BITS = 30 };

static __attribute__((noinline)) uint64_t probe(const uint64_t *table, long count)
{
	uint64_t sum = 0, state = 1;
	while (count--) {
		state = state * 6364136223846793005 + 1442695040888963407;
		sum += table[state >> (64 - WORD_BITS)];
	}
	return sum;
}

int main(int argc, char **argv)
{
	const uint64_t *table = mmap(NULL, sizeof(*table) << WORD_BITS, PROT_READ,
				     MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
	return argc != 2 || table == MAP_FAILED || probe(table, strtol(argv[1], NULL, 10));
}
