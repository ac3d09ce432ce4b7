/* Fetches random entries of a 64 MB table, and hashes each before it fetches the next. The hash is
 * too long for the CPU to see the next miss. The fix fetches 64 entries, then hashes them.
 * Pattern: random-access in digest */
#include "pattern.h"

enum { SLOTS = 1 << 23, FETCHES = 1 << 20 };
#ifdef FIXED
enum { BATCH = 64 };
#else
enum { BATCH = 1 };
#endif

SEPARATE uint64_t digest(const uint64_t *table)
{
	uint64_t state = 1, sum = 0;
	for (int done = 0; done < FETCHES; done += BATCH) {
		uint64_t entries[BATCH];
		for (int i = 0; i < BATCH; i++)
			entries[i] = table[random_below(&state, SLOTS)];
		for (int i = 0; i < BATCH; i++) {
			uint64_t hash = entries[i];
			for (int round = 0; round < 16; round++)
				hash = (hash ^ hash >> 29) * 0x9e3779b97f4a7c15;
			sum += hash;
		}
	}
	return sum;
}

int main(void)
{
	static uint64_t table[SLOTS];
	for (int i = 0; i < SLOTS; i++)
		table[i] = i;
	printf("%llx\n", (unsigned long long)digest(table));
}
