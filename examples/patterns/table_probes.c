/* Reads a 64 MB table at random. An unpredictable loop after each read keeps the misses from
 * overlapping. The fix prefetches 16 reads ahead.
 * Pattern: random-access in probe */
#include "pattern.h"

enum { SLOTS = 1 << 23, PROBES = 1 << 19, AHEAD = 16, ROUNDS = 3 };

SEPARATE unsigned probe(const uint64_t *table, const uint32_t *keys)
{
	unsigned total = 0;
	for (int i = 0; i < PROBES; i++) {
#ifdef FIXED
		__builtin_prefetch(&table[keys[i + AHEAD]]);
#endif
		for (unsigned value = table[keys[i]] >> 54; value; value /= 3)
			total += value % 3;
	}
	return total;
}

int main(void)
{
	static uint64_t table[SLOTS];
	static uint32_t keys[PROBES + AHEAD];
	for (uint64_t i = 0; i < SLOTS; i++)
		table[i] = i * 0x9e3779b97f4a7c15;
	uint64_t state = 1;
	unsigned total = 0;
	for (int round = 0; round < ROUNDS; round++) {
		for (int i = 0; i < PROBES; i++)
			keys[i] = random_below(&state, SLOTS);
		total += probe(table, keys);
	}
	printf("%u\n", total);
}
